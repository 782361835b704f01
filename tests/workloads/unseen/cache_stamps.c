/* expect: mixed entries last_used */
/* Each hit in a small cache stamps its entry, beside the key that every search reads. The twin keeps the
 * stamps apart, which both threads still write. */
#include "../workload.h"

#include "../chores.h"

enum {
    ENTRIES = 8
};

static struct entry {
    LINE_ALIGNED volatile uint64_t key;
    uint64_t value;
    APART volatile long last_used;
} entries[ENTRIES];
static LINE_ALIGNED volatile uint64_t sinks[2][16];

static void search(int id, long rounds)
{
    uint64_t state = id + 1;
    for (long i = 0; i < rounds; i++) {
        state = chore(state, 20);
        struct entry *entry = entries;
        while (entry->key != state % ENTRIES)
            entry++;
        entry->last_used = i;
        state += entry->value;
    }
    sinks[id][0] = state;
}

int main(int argc, char **argv)
{
    for (int i = 0; i < ENTRIES; i++)
        entries[i] = (struct entry){ i, 2 * i + 1 };
    run_pair(search, search, scaled(argc, argv, 8000000));
}
