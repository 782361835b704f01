#include "record/jit/jit.h"

#include "base/file.h"
#include "perfdata/inner_log.h"
#include "record/host/sysfs.h"
#include "record/jit/generator.h"
#include "record/jit/jitdump.h"
#include "record/python/pythons.h"
#include "target/mapping.h"

#include <errno.h>
#include <limits.h>
#include <sys/mman.h>
#include <time.h>

enum {
    PAUSE_MS = 50,
    /* When a collection has spoilt a round, short ones follow, in the hope that one fits between two. */
    SHORT_PAUSE_MS = 1,
    MAX_SHORT_ROUNDS = 4,
};

struct generator_slot {
    uint64_t key; /* the pid */
    struct generator *generator;
};

struct jit_recorder {
    struct destination *destination;
    struct writer *writer;
    struct notes *notes;
    struct table generators;
    struct jit_log log;
    struct pythons pythons;
    uint64_t written;
    bool has_stopped;
    int64_t since; /* in seconds since the epoch */
    uint64_t round, last_time;
    int64_t clock_lead; /* of CLOCK_MONOTONIC over the samples' clock, or a little more */
    unsigned short_rounds;
};

struct jit_recorder *jit_recorder_new(struct destination *destination, struct writer *writer,
                                      struct notes *notes)
{
    struct jit_recorder *recorder = xmalloc(sizeof *recorder);
    *recorder = (struct jit_recorder){ destination,
                                       writer,
                                       notes,
                                       .has_stopped =
                                           destination && !destination->target && !destination->is_nameless,
                                       .since = time(NULL),
                                       .clock_lead = INT64_MAX };
    recorder->pythons.log = &recorder->log;
    return recorder;
}

void jit_recorder_forget(struct jit_recorder *recorder)
{
    TABLE_EACH(struct generator_slot, slot, &recorder->generators)
        generator_free(slot->generator);
    table_free(&recorder->generators);
    pythons_free(&recorder->pythons);
    jit_log_free(&recorder->log);
    recorder->log = (struct jit_log){ 0 };
}

void jit_recorder_free(struct jit_recorder *recorder)
{
    if (recorder)
        jit_recorder_forget(recorder);
    free(recorder);
}

struct generator *jit_recorder_generator(const struct jit_recorder *recorder, int32_t pid)
{
    uint64_t key = (uint32_t)pid;
    const struct generator_slot *slot = TABLE_FIND(&recorder->generators, struct generator_slot, &key);
    return slot ? slot->generator : NULL;
}

struct pythons *jit_recorder_pythons(struct jit_recorder *recorder)
{
    return &recorder->pythons;
}

static struct generator *get_generator(struct jit_recorder *recorder, int32_t pid)
{
    uint64_t key = (uint32_t)pid;
    struct generator_slot *slot = TABLE_GET(&recorder->generators, struct generator_slot, &key);
    if (!slot->generator)
        slot->generator = generator_new(pid, &recorder->log);
    return slot->generator;
}

static void add_jitdump(struct jit_recorder *recorder, struct generator *generator)
{
    struct jitdump_source source = { generator->jitdump, generator->memory.pid, &generator->sampled,
                                     recorder->clock_lead, generator->copies.pid_is_reused };
    /* HotSpot's tables tell more than an agent's file. */
    if (source.fd >= 0 && generator->sampled.list.count && !generator->hotspot &&
        !jitdump_convert(&source, &recorder->log))
        notes_add(
            recorder->notes, NOTE_WARNING,
            "the jitdump file of process %d is damaged or not yet written, so some of its code has no names",
            source.pid);
    spans_free(&generator->sampled);
}

static void see_mapping(struct jit_recorder *recorder, struct cursor body)
{
    struct mmap2_body mapping;
    const uint8_t *fixed = cursor_take(&body, 1, sizeof mapping);
    if (!fixed || !memchr(body.at, '\0', cursor_left(&body)))
        return;
    memcpy(&mapping, fixed, sizeof mapping);
    const char *path = (const char *)body.at;
    if (!(mapping.protection & PROT_EXEC) || !mapping.size)
        return;
    if (mapping_holds_generated_code(path, mapping.flags & MAP_SHARED)) {
        generator_see_mapping(get_generator(recorder, mapping.pid), &mapping, path);
    } else if (text_starts_with(text_basename(path), "libjvm.so")) {
        struct generator *generator = get_generator(recorder, mapping.pid);
        file_close(&generator->libjvm);
        generator->libjvm = mapped_file_open(&mapping, path, recorder->since);
        generator->libjvm_mapping = mapping;
    } else if (jitdump_is_name(path)) {
        struct generator *generator = get_generator(recorder, mapping.pid);
        add_jitdump(recorder, generator);
        file_close(&generator->jitdump);
        generator->jitdump = mapped_file_open(&mapping, path, recorder->since);
    } else {
        pythons_see_mapping(&recorder->pythons, &mapping, path, recorder->since);
    }
}

static void see_fork(struct jit_recorder *recorder, struct cursor body)
{
    int32_t pid = (int32_t)cursor_u32(&body), parent_pid = (int32_t)cursor_u32(&body);
    pythons_see_fork(&recorder->pythons, pid, parent_pid);
    const struct generator *parent = jit_recorder_generator(recorder, parent_pid);
    if (pid == parent_pid || !(parent || jit_recorder_generator(recorder, pid)))
        return;
    struct generator *child = get_generator(recorder, pid);
    generator_restart(child);
    if (parent)
        generator_inherit(child, parent);
}

void jit_recorder_see_record(struct jit_recorder *recorder, struct record record)
{
    if (recorder->has_stopped)
        return;
    if (record.type == PERF_RECORD_MMAP2) {
        see_mapping(recorder, record.body);
    } else if (record.type == PERF_RECORD_FORK) {
        see_fork(recorder, record.body);
    } else if (record.type == PERF_RECORD_EXIT) {
        int32_t pid = (int32_t)cursor_u32(&record.body);
        cursor_u32(&record.body); /* the parent */
        if (pid == (int32_t)cursor_u32(&record.body))
            pythons_see_exit(&recorder->pythons, pid);
    } else if (record.type == PERF_RECORD_COMM && record.misc & PERF_RECORD_MISC_COMM_EXEC) {
        int32_t pid = (int32_t)cursor_u32(&record.body);
        pythons_see_exec(&recorder->pythons, pid);
        struct generator *generator = jit_recorder_generator(recorder, pid);
        if (generator)
            generator_restart(generator);
    }
}

static void show_sample(struct generator *generator, const struct sample *sample, uint64_t register_mask)
{
    if (spans_hold(&generator->code, sample->ip))
        generator_see_sample(generator, sample, register_mask);
    for (uint32_t i = 0; i < sample->chain_length; i++) {
        uint64_t pc = load_u64(sample->chain + i * sizeof pc, false);
        if (pc != sample->ip)
            generator_see_return(generator, pc, sample->time);
    }
}

void jit_recorder_see_sample(struct jit_recorder *recorder, const struct sample *sample,
                             uint64_t register_mask)
{
    if (recorder->has_stopped)
        return;
    pythons_see_sample(&recorder->pythons, sample, register_mask);
    if (!recorder->generators.count)
        return;
    recorder->last_time = MAX(recorder->last_time, sample->time);
    struct generator *generator = jit_recorder_generator(recorder, sample->pid);
    if (generator)
        show_sample(generator, sample, register_mask);
    if (sample->pid == -1)
        TABLE_EACH(struct generator_slot, slot, &recorder->generators)
            show_sample(slot->generator, sample, register_mask);
}

static void write_token(struct writer *writer, uint64_t token)
{
    struct build_id id = { .size = sizeof token };
    memcpy(id.bytes, &token, sizeof token);
    writer_build_id(writer, JIT_TOKEN_NAME, &id, false);
}

static bool create_file(struct jit_recorder *recorder, struct error *error)
{
    struct destination *destination = recorder->destination;
    if (!destination_add(destination, SIDE_FILE_JIT, error))
        return false;
    struct jit_header header = { JIT_MAGIC, JIT_VERSION, destination->token };
    write_token(recorder->writer, header.token);
    return file_write(destination->sides[SIDE_FILE_JIT].fd, &header, sizeof header) ||
           error_set(error, "%s" JIT_SUFFIX ": cannot write: %s", destination->name, strerror(errno));
}

static bool write_pending(struct jit_recorder *recorder, struct error *error)
{
    const struct output_file *file = &recorder->destination->sides[SIDE_FILE_JIT];
    const struct text *pending = &recorder->log.pending;
    const char *name = recorder->destination->name;
    if (!file->is_open && !create_file(recorder, error))
        return false;
    recorder->written += pending->length;
    if (recorder->written >= JIT_MAX_LOG_BYTES)
        return error_set(error, "%s" JIT_SUFFIX ": it has reached its limit of 1 GiB", name);
    return file_write(file->fd, pending->chars, pending->length) ||
           error_set(error, "%s" JIT_SUFFIX ": cannot write: %s", name, strerror(errno));
}

static void flush(struct jit_recorder *recorder)
{
    struct error error = { 0 };
    if (!recorder->destination)
        return;
    if (recorder->log.pending.length && !recorder->has_stopped && !write_pending(recorder, &error)) {
        recorder->has_stopped = true;
        notes_add(recorder->notes, NOTE_WARNING, "%s; generated code is not kept from here on%s%s",
                  error.cause, *error.next_step ? ": " : "", error.next_step);
    }
    text_cut(&recorder->log.pending, 0);
}

void jit_recorder_begin_round(struct jit_recorder *recorder)
{
    TABLE_EACH(struct generator_slot, slot, &recorder->generators)
        generator_begin_round(slot->generator);
}

int jit_recorder_end_round(struct jit_recorder *recorder)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    if (recorder->last_time)
        recorder->clock_lead = MIN(recorder->clock_lead, now.tv_sec * INT64_C(1000000000) + now.tv_nsec -
                                                             (int64_t)recorder->last_time);
    bool is_awake = false, is_spoilt = false;
    recorder->round++;
    TABLE_EACH(struct generator_slot, slot, &recorder->generators) {
        is_spoilt |= !generator_end_round(slot->generator, recorder->round);
        is_awake |= slot->generator->is_awake && !slot->generator->memory.refused;
    }
    int pause_ms = pythons_end_round(&recorder->pythons);
    flush(recorder);
    recorder->short_rounds =
        is_spoilt && recorder->short_rounds < MAX_SHORT_ROUNDS ? recorder->short_rounds + 1 : 0;
    return recorder->short_rounds ? SHORT_PAUSE_MS : is_awake ? MIN(pause_ms, PAUSE_MS) : pause_ms;
}

static const char *remedy_for_refusal(void)
{
    int64_t scope = sysctl_number("yama/ptrace_scope", 0);
    return scope == 1
               ? "start the program with c2c, record as root, or run `sysctl kernel.yama.ptrace_scope=0`"
           : scope == 2 ? "record as root, or run `sysctl kernel.yama.ptrace_scope=1`"
           : scope == 3 ? "kernel.yama.ptrace_scope is 3, which forbids it to everyone until a reboot"
                        : "record as the same user or as root; in a container, add --cap-add SYS_PTRACE";
}

static void copy_into_recording(const struct jit_recorder *recorder, int fd)
{
    CLEANUP(text_free) struct text record = { 0 };
    AUTO_FREE char *piece = xmalloc(INNER_LOG_PIECE_BYTES);
    uint64_t offset = sizeof(struct jit_header);
    for (ssize_t size; (size = file_read_at(fd, piece, INNER_LOG_PIECE_BYTES, offset) / 8 * 8) > 0;
         offset += (uint64_t)size) {
        text_cut(&record, 0);
        inner_log_pack(&record, INNER_LOG_CODE, piece, (size_t)size);
        writer_kernel_records(recorder->writer, record.chars, record.length);
    }
}

static void complete_log(struct jit_recorder *recorder)
{
    TABLE_EACH(struct generator_slot, slot, &recorder->generators) {
        struct generator *generator = slot->generator;
        add_jitdump(recorder, generator);
        flush(recorder);
        if (generator->memory.refused)
            notes_add(recorder->notes, NOTE_WARNING,
                      "the kernel does not let c2c read the generated code of process %d: %s",
                      generator->memory.pid, remedy_for_refusal());
        else if (generator->attempts && !generator->hotspot && generator->copies.kept.count)
            notes_add(recorder->notes, NOTE_WARNING,
                      "the JVM of process %d does not describe itself in the tables that c2c knows, so its "
                      "methods and fields have no names",
                      generator->memory.pid);
    }
    pythons_report(&recorder->pythons, remedy_for_refusal(), recorder->notes);
}

void jit_recorder_finish(struct jit_recorder *recorder)
{
    complete_log(recorder);
    flush(recorder);
    if (recorder->written)
        jit_log_add(&recorder->log, JIT_END, NULL, 0, NULL, 0);
    flush(recorder);
    const struct output_file *file = &recorder->destination->sides[SIDE_FILE_JIT];
    if (recorder->destination->holds_code_log && file->is_open)
        copy_into_recording(recorder, file->fd);
}

void jit_recorder_copy_log(struct jit_recorder *recorder, struct writer *writer)
{
    complete_log(recorder);
    struct text *log = &recorder->log.pending;
    size_t length = log->length;
    if (!length)
        return;
    CLEANUP(text_free) struct text records = { 0 };
    jit_log_add(&recorder->log, JIT_END, NULL, 0, NULL, 0);
    inner_log_pack(&records, INNER_LOG_CODE, log->chars, log->length);
    text_cut(log, length);
    write_token(writer, 1);
    writer_kernel_records(writer, records.chars, records.length);
}

size_t jit_recorder_log_size(const struct jit_recorder *recorder)
{
    return recorder->log.pending.length;
}
