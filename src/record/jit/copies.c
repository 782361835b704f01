#include "record/jit/copies.h"

#include "record/jit/reach.h"
#include "target/jit.h"

enum {
    GRANULE_SHIFT = 5, /* no two of HotSpot's methods are closer */
    /* Code of unknown bounds is copied by windows, with enough on each side to find its instructions. */
    WINDOW_BYTES = 1024,
    MARGIN_BYTES = 1024,
};

struct granule {
    uint64_t key;
    size_t index; /* of the copy */
};

static void forget(struct kept_code *kept)
{
    free(kept->bytes);
    free(kept->marks);
    *kept = (struct kept_code){ 0 };
}

void copies_free(struct copies *copies)
{
    VEC_EACH(kept, &copies->kept)
        forget(kept);
    VEC_FREE(&copies->kept);
    VEC_FREE(&copies->grown);
    table_free(&copies->granules);
}

static struct kept_code *find_kept(const struct copies *copies, uint64_t pc)
{
    uint64_t key = pc >> GRANULE_SHIFT;
    const struct granule *granule = TABLE_FIND(&copies->granules, struct granule, &key);
    struct kept_code *kept = granule ? &copies->kept.items[granule->index] : NULL;
    return kept && pc - kept->head.address < kept->head.size ? kept : NULL;
}

const struct kept_code *copies_find(const struct copies *copies, uint64_t pc)
{
    return find_kept(copies, pc);
}

static bool both_may_move(const struct jit_jvm *jvm, const uint8_t *a, const uint8_t *b, unsigned size)
{
    return size == 8 ? jvm_heap_holds(jvm, load_u64(a, false)) && jvm_heap_holds(jvm, load_u64(b, false))
                     : jvm_decompress(jvm, load_u32(a, false)) && jvm_decompress(jvm, load_u32(b, false));
}

/* Whether the byte at `at` lies in a reference to an object, in both copies. */
static bool is_in_reference(const struct jit_jvm *jvm, const uint8_t *old, const uint8_t *new, size_t size,
                            size_t at)
{
    for (unsigned width = 8; width >= 4; width -= 4)
        for (size_t start = at - MIN(at, width - 1); start <= at && start + width <= size; start++)
            if (both_may_move(jvm, old + start, new + start, width))
                return true;
    return false;
}

/* Whether it lies in what a JVM patches to bind a call:
 *
 *     48 b8 ........   movabs rax, the class that was last seen here
 *     e8 ....          call   the method                                */
static bool is_in_x86_call(const uint8_t *old, const uint8_t *new, size_t at)
{
    for (size_t back = 1; back <= MIN(at, 8U); back++) {
        uint8_t opcode = old[at - back] == new[at - back] ? old[at - back] : 0;
        if ((opcode == 0xe8 && back <= 4) || (opcode == 0xb8 && back < at && old[at - back - 1] == 0x48))
            return true;
    }
    return false;
}

/* Each collection rewrites the references in a JVM's code, and its calls are bound as they run. The decoder
 * depends on neither, so that makes no new version. */
static bool is_same_code(const struct hotspot *hotspot, const uint8_t *old, const uint8_t *new, size_t size)
{
    const bool is_x86 = isa_for(HOST_ARCH) == &isa_x86_64;
    if (memcmp(old, new, size) == 0)
        return true;
    for (size_t at = 0; hotspot && at < size; at++)
        if (old[at] != new[at] && !is_in_reference(&hotspot->facts, old, new, size, at) &&
            !(is_x86 && is_in_x86_call(old, new, at)))
            return false;
    return hotspot;
}

static struct reach reach_of(const struct copies *copies, const struct kept_code *kept)
{
    return (struct reach){ isa_for(HOST_ARCH), copies->executable, kept->head.address,
                           kept->head.size,    kept->bytes,        kept->marks };
}

/* Takes over the changes beside the code. */
static bool is_current(const struct copies *copies, const struct hotspot *hotspot, struct kept_code *kept)
{
    AUTO_FREE uint8_t *now = memory_copy(copies->memory, kept->head.address, kept->head.size, SIZE_MAX);
    if (!now)
        return true; /* there is nothing better to be had */
    const struct reach reach = reach_of(copies, kept);
    for (size_t at = 0; kept->marks && at < kept->head.size; at++)
        if (kept->bytes[at] != now[at] && !reach_is_code(&reach, at))
            kept->bytes[at] = now[at];
    return (!kept->blob.address || !hotspot || hotspot_has_blob(hotspot, &kept->blob)) &&
           is_same_code(hotspot, kept->bytes, now, kept->head.size);
}

static bool draft_method(const struct copies *copies, const struct code_blob *blob, struct code_draft *draft)
{
    draft->bytes = memory_copy(copies->memory, blob->start, blob->end - blob->start, JIT_MAX_CODE_BYTES);
    draft->head.address = blob->start;
    draft->head.size = (uint32_t)(blob->end - blob->start);
    draft->head.flags = JIT_CODE_FUNCTION;
    return draft->bytes;
}

/* The window around `pc`, within `start` and `end`. A margin that cannot be read is left out. */
static bool draft_window(const struct copies *copies, uint64_t pc, uint64_t start, uint64_t end,
                         struct code_draft *draft)
{
    uint64_t first = MAX(pc & -(uint64_t)WINDOW_BYTES, start), last = MIN((pc | (WINDOW_BYTES - 1)) + 1, end);
    uint32_t before = MIN(first - start, (uint64_t)MARGIN_BYTES),
             after = MIN(end - last, (uint64_t)MARGIN_BYTES);
    uint8_t bytes[WINDOW_BYTES + 2 * MARGIN_BYTES], *middle = bytes + MARGIN_BYTES;
    if (last <= first || !memory_read(copies->memory, first, middle, last - first))
        return false;
    if (!memory_read(copies->memory, first - before, middle - before, before))
        before = 0;
    if (!memory_read(copies->memory, last, middle + (last - first), after))
        after = 0;
    draft->head = (struct jit_code){ .address = first - before,
                                     .size = before + (uint32_t)(last - first) + after,
                                     .margin_before = before,
                                     .margin_after = after };
    draft->bytes = memcpy(xmalloc(draft->head.size), middle - before, draft->head.size);
    return true;
}

/* The result shares the draft's bytes. */
static struct kept_code *keep(struct copies *copies, struct code_draft *draft, const struct code_blob *blob,
                              uint64_t round)
{
    struct jit_code *head = &draft->head;
    bool is_first = !copies->pid_is_reused;
    uint64_t last = (head->address + head->size - head->margin_after - 1) >> GRANULE_SHIFT;
    for (uint64_t key = (head->address + head->margin_before) >> GRANULE_SHIFT; key <= last; key++) {
        size_t count = copies->granules.count;
        TABLE_GET(&copies->granules, struct granule, &key)->index = copies->kept.count;
        is_first &= copies->granules.count > count;
    }
    head->flags |= is_first ? JIT_CODE_FIRST : 0;
    VEC_PUSH(&copies->kept, (struct kept_code){ *head, draft->bytes, .blob = *blob, .checked = round });
    return &copies->kept.items[copies->kept.count - 1];
}

static struct kept_code *copy_anew(struct copies *copies, struct hotspot *hotspot,
                                   const struct sampled_pc *sampled, uint64_t round)
{
    CLEANUP(code_draft_free) struct code_draft draft = { 0 };
    struct code_blob blob = { 0, 0, UINT64_MAX }, found;
    if (hotspot && hotspot_find_blob(hotspot, sampled->pc, &found))
        blob = found;
    else if (sampled->may_be_stack)
        return NULL;
    if (!(blob.compile_id && draft_method(copies, &blob, &draft)) &&
        !draft_window(copies, sampled->pc, blob.start, blob.end, &draft))
        return NULL;
    if (blob.address)
        hotspot_describe_blob(hotspot, &blob, &draft);
    if (!copies->memory->allowance)
        return NULL; /* the names may be incomplete */
    struct kept_code *kept = find_kept(copies, sampled->pc);
    if (kept)
        forget(kept);
    draft.head.pid = copies->memory->pid;
    draft.head.time = sampled->time;
    kept =
        keep(copies, &draft, draft.head.flags & JIT_CODE_FUNCTION ? &blob : &(struct code_blob){ 0 }, round);
    if (blob.address)
        jit_log_code(copies->log, &draft);
    else
        kept->marks = xcalloc(kept->head.size, 1);
    draft.bytes = NULL;
    return kept;
}

void copies_update(struct copies *copies, struct hotspot *hotspot, const struct sampled_pc *sampled,
                   uint64_t round)
{
    struct kept_code *kept = find_kept(copies, sampled->pc);
    if (kept && (kept->checked == round || is_current(copies, hotspot, kept)))
        kept->checked = round;
    else
        kept = copy_anew(copies, hotspot, sampled, round);
    if (!kept || !kept->marks || sampled->may_be_stack)
        return;
    const struct reach reach = reach_of(copies, kept);
    if (!reach_mark(&reach, sampled->pc + sampled->is_call) || kept->has_grown)
        return;
    kept->has_grown = true;
    VEC_PUSH(&copies->grown, (size_t)(kept - copies->kept.items));
}

/* From its first byte of code to its last. With the time of the window's first copy, it takes that one's
 * place. */
static void log_window(const struct copies *copies, const struct kept_code *kept)
{
    const struct reach reach = reach_of(copies, kept);
    uint32_t first = kept->head.margin_before, end = kept->head.size - kept->head.margin_after;
    uint32_t low = 0, high = kept->head.size;
    while (low < end - 1 && !reach_is_code(&reach, low))
        low++;
    while (high > MAX(low, first) + 1 && !reach_is_code(&reach, high - 1))
        high--;
    uint8_t code[WINDOW_BYTES + 2 * MARGIN_BYTES];
    reach_copy_code(&reach, code);
    struct code_draft draft = { kept->head, code + low };
    draft.head.address += low;
    draft.head.size = high - low;
    draft.head.margin_before = first - MIN(low, first);
    draft.head.margin_after = high - MIN(high, end);
    jit_log_code(copies->log, &draft);
}

void copies_end_round(struct copies *copies)
{
    VEC_EACH(index, &copies->grown) {
        struct kept_code *kept = &copies->kept.items[*index];
        if (kept->has_grown)
            log_window(copies, kept);
        kept->has_grown = false;
    }
    copies->grown.count = 0;
}
