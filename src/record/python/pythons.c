#include "record/python/pythons.h"

#include "base/file.h"
#include "symbols/elf/file.h"
#include "symbols/ownership.h"

#include <limits.h>

enum {
    /* The pause grows with the number of rounds, since the functions and objects that matter are soon known.
     */
    SHORTEST_PAUSE_MS = 8,
    LONGEST_PAUSE_MS = 100,
    ROUNDS_PER_MS = 3,
    MOST_ATTEMPTS = 8,
};

struct python_slot {
    uint64_t key;         /* the pid */
    uint64_t address;     /* of its `_PyRuntime` */
    uint64_t fresh_until; /* the turn up to which the record of its fork may still come */
    bool has_ended;
    unsigned attempts;
    bool is_sampled; /* in this round, before it was opened */
    struct process_memory *memory;
    struct python_process *process;
};

static struct python_slot *slot_of(const struct pythons *pythons, int32_t pid)
{
    return TABLE_FIND(&pythons->processes, struct python_slot, &(uint64_t){ (uint32_t)pid });
}

static struct python_slot *add_slot(struct pythons *pythons, int32_t pid)
{
    return TABLE_GET(&pythons->processes, struct python_slot, &(uint64_t){ (uint32_t)pid });
}

static void restart(struct python_slot *slot, uint64_t address)
{
    python_process_close(slot->process);
    if (slot->memory)
        memory_free(slot->memory);
    free(slot->memory);
    *slot = (struct python_slot){ slot->key, address, slot->fresh_until };
}

void pythons_free(struct pythons *pythons)
{
    TABLE_EACH(struct python_slot, slot, &pythons->processes)
        restart(slot, 0);
    table_free(&pythons->processes);
    table_free(&pythons->frames);
}

/* The section keeps its name in a stripped file. */
void pythons_see_mapping(struct pythons *pythons, const struct mmap2_body *mapping, const char *path,
                         int64_t since)
{
    if (!ownership_is_interpreter(path))
        return;
    AUTO_CLOSE int fd = mapped_file_open(mapping, path, since);
    AUTO_FREE char *own_path = file_descriptor_path(fd);
    struct elf_file *file = fd < 0 ? NULL : elf_file_open(own_path);
    GElf_Shdr section;
    uint64_t linked;
    if (file && elf_file_section(file, ".PyRuntime", &section) &&
        elf_file_address(file, mapping->offset, &linked)) {
        struct python_slot *slot = add_slot(pythons, mapping->pid);
        restart(slot, mapping->start - linked + section.sh_addr);
        slot->fresh_until = pythons->turns + 2;
    }
    elf_file_close(file);
}

/* The rings are read one after the other, so what a child did next may have been seen already. */
void pythons_see_fork(struct pythons *pythons, int32_t pid, int32_t parent_pid)
{
    const struct python_slot *parent = slot_of(pythons, parent_pid), *child = slot_of(pythons, pid);
    uint64_t address = parent ? parent->address : 0;
    if (pid != parent_pid && (child ? child->fresh_until <= pythons->turns : address != 0))
        restart(add_slot(pythons, pid), address);
}

void pythons_see_exit(struct pythons *pythons, int32_t pid)
{
    struct python_slot *slot = slot_of(pythons, pid);
    if (slot)
        slot->has_ended = true;
}

/* The address stays, since the record of the new mapping may have come first. */
void pythons_see_exec(struct pythons *pythons, int32_t pid)
{
    struct python_slot *slot = slot_of(pythons, pid);
    if (slot)
        restart(slot, slot->address);
}

struct python_process *pythons_find(struct pythons *pythons, int32_t pid)
{
    struct python_slot *slot = slot_of(pythons, pid);
    if (!slot || slot->process || !slot->address || slot->attempts == MOST_ATTEMPTS)
        return slot ? slot->process : NULL;
    if (!slot->attempts++) {
        slot->memory = xmalloc(sizeof *slot->memory);
        *slot->memory = memory_of_process(pid);
    }
    uint32_t version = 0;
    slot->process =
        python_process_open(slot->memory, slot->address, pythons->log, &pythons->frames, &version);
    pythons->unknown_version = version ?: pythons->unknown_version;
    pythons->refused = slot->memory->refused ? pid : pythons->refused;
    return slot->process;
}

void pythons_see_sample(struct pythons *pythons, const struct sample *sample, uint64_t register_mask)
{
    struct python_slot *slot = pythons->processes.count ? slot_of(pythons, sample->pid) : NULL;
    if (slot && slot->process)
        python_process_see_sample(slot->process, sample, register_mask);
    else if (slot)
        slot->is_sampled = slot->address && slot->attempts < MOST_ATTEMPTS;
}

int pythons_end_round(struct pythons *pythons)
{
    bool is_busy = false, is_threaded = false;
    TABLE_EACH(struct python_slot, slot, &pythons->processes) {
        is_busy |= slot->is_sampled || (slot->process && slot->process->pending.count);
        if (slot->is_sampled)
            pythons_find(pythons, (int32_t)slot->key);
        slot->is_sampled = false;
        is_threaded |= slot->process && python_process_end_round(slot->process);
        if (slot->has_ended)
            restart(slot, 0);
    }
    pythons->turns++;
    pythons->rounds += is_busy;
    uint64_t pause = SHORTEST_PAUSE_MS + pythons->rounds / ROUNDS_PER_MS;
    return is_busy ? (int)MIN(is_threaded ? pause : 4 * pause, LONGEST_PAUSE_MS) : INT_MAX;
}

void pythons_report(const struct pythons *pythons, const char *remedy, struct notes *notes)
{
    if (pythons->unknown_version)
        notes_add(notes, NOTE_WARNING,
                  "c2c does not know the tables of Python %u.%u, so its objects and functions have no names",
                  pythons->unknown_version >> 24, pythons->unknown_version >> 16 & 0xff);
    if (pythons->refused)
        notes_add(notes, NOTE_WARNING,
                  "the kernel does not let c2c read the Python objects and functions of process %d: %s",
                  pythons->refused, remedy);
}
