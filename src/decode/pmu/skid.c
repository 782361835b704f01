#include "decode/pmu/skid.h"

#include "isa/isa.h"

enum {
    MAX_CALLS_IN_SKID = 4, /* a deeper frame of the sampled function is an outer call of it */
    CHAIN_HEAD = 2,        /* a context's marker and the sampled instruction */
};

/* The function around a place, as offsets in its image. */
struct function_bounds {
    struct {
        uint64_t image, offset;
    } key;
    uint64_t start, size; /* the size is 0 if unknown */
};

/* Whether the code where an interrupt came can have called a function. */
struct sampled_call {
    struct {
        uint64_t callee_image, callee_start, image, offset;
    } key;
    bool exists;
    int64_t to_return; /* from the interrupt's place to the call's return address */
};

struct skids {
    struct table functions, call_sites;
    char apart[128]; /* from the next worker's */
};

struct skids *skids_new(unsigned jobs)
{
    return xcalloc(jobs, sizeof(struct skids));
}

void skids_free(struct skids *skids, unsigned jobs)
{
    for (unsigned i = 0; i < jobs; i++) {
        table_free(&skids[i].functions);
        table_free(&skids[i].call_sites);
    }
    free(skids);
}

static struct function_bounds bounds_at(struct skids *own, const struct trace *trace, struct place place)
{
    if (!place.image)
        return (struct function_bounds){ 0 };
    uint64_t key[] = { place.image->index, place.offset };
    size_t known = own->functions.count;
    struct function_bounds *bounds = TABLE_GET(&own->functions, struct function_bounds, key);
    struct symbol symbol;
    struct code code;
    if (own->functions.count == known)
        return *bounds;
    if (symbols_function(trace->symbols, place, &symbol)) {
        bounds->start = place.offset - symbol.offset;
        bounds->size = symbol.size;
    } else if (code_at(&trace->code, place, &code) && code.is_function) {
        bounds->start = place.offset - code.at;
        bounds->size = code.size;
    }
    return *bounds;
}

/* How well a call fits a callee. */
enum fit {
    FIT_NONE,
    FIT_POSSIBLE, /* through a register or the PLT */
    FIT_EXACT,
};

/* `origin` is the place of the code's first byte. */
static enum fit call_fit(struct symbols *symbols, const struct instruction *call, const struct code *code,
                         struct place origin, struct place callee)
{
    if (call->flow != FLOW_CALL)
        return FIT_NONE;
    struct place target = { origin.image, origin.offset + call->target - code->address };
    if (call->has_target && target.image == callee.image && target.offset == callee.offset)
        return FIT_EXACT;
    struct symbol symbol;
    bool is_other =
        call->has_target && symbols_function(symbols, target, &symbol) && !strstr(symbol.name, "@plt");
    return is_other ? FIT_NONE : FIT_POSSIBLE;
}

/* The call that fits best, and of those the last before the interrupt. Only an exact one counts after it,
 * where a loop must have led back. A function without any was itself called or jumped to in the meantime. */
static void find_call(const struct trace *trace, struct place interrupted, struct place callee,
                      struct sampled_call *site)
{
    const struct isa *isa = isa_for(target_arch(trace->target));
    struct code code;
    if (!isa || !code_at(&trace->code, interrupted, &code) || !code.is_function) {
        struct symbol symbol;
        site->exists = symbols_function(trace->symbols, interrupted, &symbol) && symbol.offset;
        return;
    }
    struct place origin = { interrupted.image, interrupted.offset - code.at };
    struct instruction call;
    enum fit best = FIT_NONE;
    for (size_t at = 0;
         at < code.size && isa->decode(code.bytes + at, code.size - at, code.address + at, &call);) {
        at += call.length;
        enum fit fit = call_fit(trace->symbols, &call, &code, origin, callee);
        if (at <= code.at ? fit != FIT_NONE && fit >= best : fit == FIT_EXACT && best != FIT_EXACT) {
            best = fit;
            site->exists = true;
            site->to_return = (int64_t)(at - code.at);
        }
    }
}

/* Replaces the address of an interrupt with the return address of its function's call of `callee`. */
static bool turn_into_caller(struct decode_worker *worker, struct skids *own, const struct access *access,
                             struct place callee, uint64_t *address)
{
    struct place place = resolver_place(worker->resolver, access->pid, *address, access->time);
    if (!place.image)
        return false;
    uint64_t key[] = { callee.image->index, callee.offset, place.image->index, place.offset };
    size_t known = own->call_sites.count;
    struct sampled_call *site = TABLE_GET(&own->call_sites, struct sampled_call, key);
    if (own->call_sites.count != known)
        find_call(worker->trace, place, callee, site);
    *address += (uint64_t)site->to_return;
    return site->exists;
}

static bool is_marker(uint64_t word)
{
    return word >= (uint64_t)PERF_CONTEXT_MAX;
}

/* How many of the frames from the interrupt's on are not callers of the sampled function. */
static size_t later_frames(struct decode_worker *worker, const struct access *access, uint64_t *frames,
                           size_t count)
{
    struct skids *own = (struct skids *)worker->trace->decoder_state + worker->index;
    struct place place = resolver_place(worker->resolver, access->pid, access->ip, access->time);
    struct function_bounds sampled = bounds_at(own, worker->trace, place);
    if (!sampled.size)
        return 1;
    uint64_t start = access->ip - (place.offset - sampled.start);
    /* A return address may lie just past the end of its function. */
    for (size_t i = 0; i < count && i <= MAX_CALLS_IN_SKID && !is_marker(frames[i]); i++)
        if (frames[i] - (i > 0) - start < sampled.size)
            return i + 1;
    return !turn_into_caller(worker, own, access, (struct place){ place.image, sampled.start }, frames);
}

void skid_mend_chain(struct decode_worker *worker, struct access *access)
{
    size_t length = access->chain_length, first = 0;
    uint64_t *chain = worker->chain_words + worker->chain_used - length;
    bool in_kernel = access->cpumode == PERF_RECORD_MISC_KERNEL;
    uint64_t context = in_kernel ? (uint64_t)PERF_CONTEXT_KERNEL : (uint64_t)PERF_CONTEXT_USER;
    if ((!in_kernel && access->cpumode != PERF_RECORD_MISC_USER) ||
        (length > 1 && is_marker(chain[0]) && chain[1] == access->ip))
        return;

    /* The kernel's frames come first. All of them are later than a user's sample. */
    if (!in_kernel && chain[0] == (uint64_t)PERF_CONTEXT_KERNEL)
        while (first < length && chain[first] != context)
            first++;
    first += first < length && chain[first] == context;
    if (first < length && !is_marker(chain[first]))
        first += later_frames(worker, access, chain + first, length - first);

    size_t callers = length - first;
    memmove(chain + CHAIN_HEAD, chain + first, callers * sizeof *chain);
    chain[0] = context;
    chain[1] = access->ip;
    access->chain_length = (uint32_t)(CHAIN_HEAD + callers);
    worker->chain_used += access->chain_length - length;
}
