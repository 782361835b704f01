/* Many ways to make an address, for single-stepping. It stops itself first, so that start-up can be skipped.
 */
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define APART __attribute__((noinline))

enum {
    COUNT = 24
};

struct node {
    struct node *next;
    long value;
    short marks[6];
};

struct record {
    char name[20];
    int score;
    double weight;
};

static struct node nodes[COUNT];
static struct record records[COUNT];
static atomic_long counters[4];
static long grid[COUNT][5];

static APART long walk(const struct node *node)
{
    long sum = 0;
    for (; node; node = node->next)
        sum += node->value + node->marks[node->value % 6];
    return sum;
}

static APART void scatter(long *to, const unsigned char *keys, int count)
{
    for (int i = 0; i < count; i++)
        to[(keys[i] * 2654435761U) >> 28] += i;
}

static APART void bump(atomic_long *counter, int times)
{
    for (int i = 0; i < times; i++) {
        long seen = atomic_fetch_add(counter, 2);
        while (!atomic_compare_exchange_weak(counter, &seen, seen + 1))
            continue;
    }
}

/* Cases that fall through are entered from the table and from above. */
static APART void interpret(const unsigned char *code, int count, volatile long *cells)
{
    for (int i = 0; i < count; i++) {
        switch (code[i] % 13) {
        case 0:
            cells[i % 5] += 3;
            /* fall through */
        case 1:
            cells[1] ^= i;
            /* fall through */
        case 2:
            cells[2] = cells[3];
            break;
        case 3:
            cells[cells[0] & 3]++;
            /* fall through */
        case 4:
            cells[4] -= 7;
            /* fall through */
        case 5:
            cells[3] |= 1;
            /* fall through */
        case 6:
            cells[2] *= 3;
            break;
        case 7:
            cells[0] = 9;
            /* fall through */
        case 8:
            cells[1] = 8;
            /* fall through */
        case 9:
            cells[4] &= 77;
            /* fall through */
        case 10:
            cells[3] += 5;
            /* fall through */
        case 11:
            cells[2] /= 2;
            /* fall through */
        default:
            cells[0]--;
        }
    }
}

/* A write through a pointer changes the local that the last address came from. */
static APART long retarget(long *first, long *second, int times)
{
    long *cursor = first, **volatile handle = &cursor, sum = 0;
    for (int i = 0; i < times; i++) {
        long **place = handle;
        long seen = *cursor;
        *place = i % 2 ? first : second;
        sum += seen + *cursor;
    }
    return sum;
}

static int by_score(const void *left, const void *right)
{
    return ((const struct record *)left)->score - ((const struct record *)right)->score;
}

static APART long depth_first(int level, long *row)
{
    if (!level)
        return *row;
    long left = depth_first(level - 1, row);
    row[level] += left & 7;
    return left + depth_first(level - 1, row + 1);
}

int main(void)
{
    unsigned char keys[2 * COUNT];
    long buckets[16] = { 0 };
    raise(SIGTRAP);
    for (int i = 0; i < COUNT; i++) {
        nodes[i] = (struct node){ i ? &nodes[i - 1] : NULL, i * 7 };
        keys[i] = keys[COUNT + i] = i * 37;
        records[i].score = i * 11 % COUNT;
        memcpy(records[i].name, "abcdefghijklmnopqrs", i % 20);
    }
    scatter(buckets, keys, 2 * COUNT);
    for (int i = 0; i < 4; i++)
        bump(&counters[i], 1 + i);
    interpret(keys, 2 * COUNT, grid[3]);
    qsort(records, COUNT / 2, sizeof *records, by_score);
    long sum = walk(&nodes[COUNT - 1]) + retarget(grid[0], grid[1], 6) + depth_first(4, grid[7]) + buckets[3];
    printf("%ld %s\n", sum, records[5].name);
}
