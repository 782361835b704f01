/* Checks the timer sampler against the truth, on a recording that has a sample before every instruction.
 *
 * Samples whose times are consecutive numbers are consecutive instructions. An instruction's true addresses
 * come from the registers just before it, and the true callers from the calls and returns so far. On the way
 * this checks what isa/ says of each instruction against the registers just after it.
 *
 * Usage: check_steps RECORDING. Prints counts as JSON, and each fault on stderr. Once it has read the truth,
 * it redacts the file as the recorder would, so the decoder sees no more than it does in use. */
#include "base/cursor.h"
#include "base/file.h"
#include "decode/trace.h"
#include "isa/isa.h"
#include "record/privacy/redact.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

enum {
    STACK_BYTES = 256,
    NO_STEP = -1,
    MAX_DETOUR = 256, /* instructions on the arms of branches, which a distance does not count */
};

struct step {
    uint64_t time, ip, registers[ISA_REGISTER_LIMIT];
    uint8_t stack[STACK_BYTES];
    uint32_t stack_size;
    uint64_t thread_pointer;
    struct place place;
    bool decoded;
    struct instruction instruction;
    long call; /* the step that called this one's function, or NO_STEP */
};

struct checker {
    struct trace *trace;
    const struct isa *isa;
    VEC(struct step) steps;
    long current;
    uint64_t uses_memory, sampled_right, nearby_right, inferred_right, inferred_early, inferred_wrong, wrong;
    uint64_t effects_right, effects_wrong, callers_right, callers_wrong;
};

static void fault(const struct step *step, const char *what, uint64_t value)
{
    fprintf(stderr, "step %" PRIu64 " at %s+0x%" PRIx64 ": %s 0x%" PRIx64 "\n", step->time,
            step->place.image ? step->place.image->name : "?", step->place.offset, what, value);
}

static void add_step(struct checker *checker, struct resolver *resolver, const struct event *event,
                     const struct sample *sample)
{
    const struct isa *isa = checker->isa;
    struct step step = { sample->time, sample->ip, .stack_size = MIN(sample->user_stack_size, STACK_BYTES) };
    for (unsigned i = 0; i < isa->register_count; i++) {
        uint64_t below = event->attr.sample_regs_user & ((UINT64_C(1) << isa->perf_registers[i]) - 1);
        step.registers[i] = load_u64(sample->user_regs + 8 * __builtin_popcountll(below), false);
    }
    if (step.stack_size)
        memcpy(step.stack, sample->user_stack, step.stack_size);
    step.place = resolver_place(resolver, sample->pid, sample->ip, sample->time);
    struct code code;
    step.decoded = step.place.image && symbols_code(checker->trace->symbols, step.place, &code) &&
                   isa->decode(code.bytes + code.at, code.size - code.at, step.ip, &step.instruction);
    VEC_PUSH(&checker->steps, step);
}

static bool read_steps(struct checker *checker, const char *path, struct error *error)
{
    const struct recording *recording = checker->trace->recording;
    const struct event *event = recording->events.items;
    CLEANUP(process_maps_free) struct process_maps maps = { 0 };
    VEC_EACH(side, &recording->side_records)
        if (side->record.type == PERF_RECORD_MMAP2)
            process_maps_see_mapping(&maps, side->record.body);
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CLOEXEC);
    struct resolver *resolver = resolver_new(checker->trace->target);
    struct read_buffer buffer = { 0 };
    struct cursor chunk = { 0 };
    struct record record;
    struct sample sample;
    bool done = true;
    VEC_EACH(extent, &recording->chunks) {
        done = done && recording_read(recording, *extent, &buffer, &chunk, error);
        const uint8_t *bytes = chunk.at;
        while (done && record_next(&chunk, &record)) {
            if (record.type == PERF_RECORD_SAMPLE && event_read_sample(event, record.body, &sample)) {
                add_step(checker, resolver, event, &sample);
                redact_sample(process_maps_find(&maps, sample.pid, sample.time), event, &sample);
            }
        }
        if (done && pwrite(fd, bytes, extent->size, (off_t)extent->offset) != extent->size)
            done = error_set(error, "%s: cannot be written", path);
    }
    free(buffer.bytes);
    resolver_free(resolver);
    return done;
}

/* qemu's single step runs a system call together with the next instruction. */
static bool is_one_step(const struct instruction *instruction)
{
    return !instruction->repeats && instruction->flow != FLOW_SYSTEM;
}

/* The step `distance` instructions from another, if all between are known. */
static const struct step *step_from(const struct checker *checker, long index, long distance)
{
    const struct step *steps = checker->steps.items;
    long other = index + distance;
    if (other < 0 || other >= (long)checker->steps.count ||
        steps[other].time - steps[index].time != (uint64_t)distance)
        return NULL;
    for (long i = MIN(index, other); i <= MAX(index, other); i++)
        if (!steps[i].decoded || (distance && !is_one_step(&steps[i].instruction)))
            return NULL;
    return &steps[other];
}

static uint64_t shaped(struct term term, uint64_t value)
{
    value = isa_extend(value, term.size, term.is_signed);
    return term.shift < 0 ? value >> -term.shift : value << term.shift;
}

static uint64_t true_address(const struct step *step, unsigned operand)
{
    const struct memory_operand *memory = &step->instruction.memory[operand];
    return (memory->thread_relative ? step->thread_pointer : 0) +
           (memory->base == ISA_NO_REGISTER ? 0 : step->registers[memory->base]) + memory->displacement +
           (memory->index.kind ? shaped(memory->index, step->registers[memory->index.number]) : 0);
}

/* Memory is read from the stack of `state`. */
static bool term_value(const struct checker *checker, const struct step *step, const struct step *state,
                       struct term term, uint64_t *value)
{
    *value = term.kind == TERM_REGISTER ? shaped(term, state->registers[term.number]) : (uint64_t)term.value;
    if (term.kind != TERM_MEMORY)
        return true;
    uint64_t at =
        true_address(step, term.number) + term.value - state->registers[checker->isa->stack_pointer];
    if (step->instruction.memory[term.number].unknowable || at > state->stack_size ||
        at + 8 > state->stack_size)
        return false;
    *value = shaped(term, load_u64(state->stack + at, false));
    return true;
}

static void check_effect(struct checker *checker, const struct step *step, const struct effect *effect)
{
    uint64_t left, right, addend, actual;
    struct term target = effect->target;
    target.size = target.kind == TERM_REGISTER ? 8 : target.size;
    if (!term_value(checker, step, step, effect->left, &left) ||
        !term_value(checker, step, step, effect->right, &right) ||
        !term_value(checker, step, step, effect->addend, &addend) ||
        !term_value(checker, step, step + 1, target, &actual))
        return;
    unsigned size = effect->target.size;
    if (isa_extend(isa_operate(effect->operation, left, right, size) + addend, size, false) == actual) {
        checker->effects_right++;
        return;
    }
    checker->effects_wrong++;
    fault(step, "the effect does not give", actual);
}

static bool flows_to(const struct instruction *instruction, uint64_t ip)
{
    bool may_go_on = instruction->flow == FLOW_NEXT || instruction->flow == FLOW_BRANCH;
    if (may_go_on && ip == instruction->address + instruction->length)
        return true;
    return instruction->flow != FLOW_NEXT && (!instruction->has_target || ip == instruction->target);
}

static void check_instruction(struct checker *checker, const struct step *step)
{
    const struct instruction *instruction = &step->instruction;
    for (unsigned i = 0; i < instruction->effect_count; i++)
        check_effect(checker, step, &instruction->effects[i]);
    for (unsigned i = 0; i < checker->isa->register_count; i++) {
        if (step->registers[i] != step[1].registers[i] && !(instruction->written & register_bit(i))) {
            checker->effects_wrong++;
            fault(step, "the instruction also writes register", i);
        }
    }
    if (!flows_to(instruction, step[1].ip)) {
        checker->effects_wrong++;
        fault(step, "the instruction also leads to", step[1].ip);
    }
}

/* From `mov %fs:0, REGISTER` or `add %fs:0, REGISTER`. */
static uint64_t find_thread_pointer(const struct checker *checker)
{
    for (long i = 1; i < (long)checker->steps.count; i++) {
        const struct step *step = step_from(checker, i, -1);
        const struct memory_operand *memory = step ? step->instruction.memory : NULL;
        if (!memory || !memory->thread_relative || memory->displacement || memory_registers(memory))
            continue;
        const struct effect *effect = step->instruction.effects;
        unsigned number = effect->target.number;
        return step[1].registers[number] - (effect->operation == OPERATION_ADD ? step->registers[number] : 0);
    }
    return 0;
}

static void follow_steps(struct checker *checker)
{
    struct step *steps = checker->steps.items;
    uint64_t thread_pointer = find_thread_pointer(checker);
    for (long i = 0; i < (long)checker->steps.count; i++) {
        const struct step *before = step_from(checker, i, -1);
        if (before)
            check_instruction(checker, before);
        steps[i].thread_pointer = thread_pointer;
        steps[i].call = before ? before->call : NO_STEP;
        if (before && before->instruction.flow == FLOW_CALL)
            steps[i].call = i - 1;
        else if (before && before->instruction.flow == FLOW_RETURN && before->call != NO_STEP)
            steps[i].call = steps[before->call].call;
    }
}

static bool made(const struct step *step, const struct access *access)
{
    for (unsigned i = 0; step && step->ip == access->ip && i < step->instruction.memory_count; i++)
        if (true_address(step, i) == access->addr && step->instruction.memory[i].use == access->op)
            return true;
    return false;
}

static bool made_at_any_time(const struct checker *checker, const struct access *access)
{
    VEC_EACH(step, &checker->steps)
        if (made(step, access))
            return true;
    return false;
}

static void check_address(struct checker *checker, const struct access *access)
{
    const struct step *sample = &checker->steps.items[checker->current];
    bool under_way = sample->instruction.repeats && sample->registers[checker->isa->repeat_counter];
    const struct step *step = step_from(checker, checker->current, access->distance - !under_way);
    for (long distance = 0; step && step->ip != access->ip && access->distance > 1 && distance < MAX_DETOUR;
         distance++)
        step = step_from(checker, checker->current, distance);
    bool may_cross_gap = access->may_stall && access->distance < -1;
    for (long distance = -1; step && step->ip != access->ip && may_cross_gap; distance--)
        step = step_from(checker, checker->current, distance);
    if (!step || access->conditional)
        return;
    if (!access->nearby)
        checker->uses_memory += step->instruction.memory_count != 0;
    if (!access_has_address(access)) {
        if (access->origin == ORIGIN_NO_ACCESS && step->instruction.memory_count) {
            checker->wrong++;
            fault(sample, "said to follow no access, but follows", step->ip);
        }
    } else if (made(step, access)) {
        checker->inferred_right += access->origin == ORIGIN_INFERRED;
        ++*(access->nearby ? &checker->nearby_right : &checker->sampled_right);
    } else if (access->origin != ORIGIN_INFERRED) {
        checker->wrong++;
        fault(sample, "wrong address for the instruction at", access->ip - sample->ip + sample->place.offset);
    } else {
        ++*(made_at_any_time(checker, access) ? &checker->inferred_early : &checker->inferred_wrong);
    }
}

static void check_callers(struct checker *checker, const struct access *access)
{
    const struct step *steps = checker->steps.items, *step = &steps[checker->current];
    for (uint32_t i = 2; i < access->chain_length && step->call != NO_STEP; i++) {
        step = &steps[step->call];
        if (access->chain[i] != step->ip + step->instruction.length) {
            checker->callers_wrong++;
            fault(&steps[checker->current], "wrong caller", access->chain[i]);
            return;
        }
        checker->callers_right++;
    }
}

static bool check_batch(void *context, unsigned worker, struct resolver *resolver,
                        const struct access *accesses, size_t count)
{
    struct checker *checker = context;
    for (const struct access *access = accesses; access < accesses + count; access++) {
        if (!access->nearby) {
            checker->current++;
            check_callers(checker, access);
        }
        check_address(checker, access);
    }
    return true;
}

static void print_counts(const struct checker *checker)
{
    const struct {
        const char *key;
        uint64_t count;
    } rows[] = {
        { "steps", checker->steps.count },
        { "uses_memory", checker->uses_memory },
        { "sampled_right", checker->sampled_right },
        { "nearby_right", checker->nearby_right },
        { "wrong", checker->wrong },
        { "inferred_right", checker->inferred_right },
        { "inferred_at_another_time", checker->inferred_early },
        { "inferred_wrong", checker->inferred_wrong },
        { "effects_right", checker->effects_right },
        { "effects_wrong", checker->effects_wrong },
        { "callers_right", checker->callers_right },
        { "callers_wrong", checker->callers_wrong },
    };
    for (size_t i = 0; i < ARRAY_SIZE(rows); i++)
        printf("%s\"%s\": %" PRIu64, i ? ", " : "{", rows[i].key, rows[i].count);
    puts("}");
}

static bool check(const char *path, struct notes *notes, struct error *error)
{
    struct trace_options options = { .path = path };
    AUTO_TRACE struct trace *trace = trace_open(&options, notes, error);
    if (!trace)
        return false;
    struct checker checker = { trace, isa_for(target_arch(trace->target)), .current = -1 };
    struct scan scan = { "checking", check_batch, &checker, .in_order = true, .chains = true };
    bool done = read_steps(&checker, path, error);
    follow_steps(&checker);
    AUTO_TRACE struct trace *redacted = done ? trace_open(&options, notes, error) : NULL;
    done = redacted && trace_scan(redacted, &scan, error);
    print_counts(&checker);
    VEC_FREE(&checker.steps);
    return done;
}

int main(int argc, char **argv)
{
    CLEANUP(notes_free) struct notes notes = { 0 };
    struct error error = { "usage: check_steps RECORDING" };
    if (argc == 2 && check(argv[1], &notes, &error))
        return 0;
    fprintf(stderr, "%s\n", error.cause);
    return 1;
}
