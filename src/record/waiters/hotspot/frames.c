#include "record/waiters/hotspot/frames.h"

#include "decode/locks/functions.h"
#include "isa/isa.h"
#include "record/jit/hotspot/metadata.h"

enum {
    MOST_STEPS = 24,
    KEPT_FRAMES = 8,
    MOST_KNOWN = 1 << 16,
    MOST_CHUNKS = 4,
    MONITOR_ENTER = 0xc2,
    /* In words from an interpreted frame's pointer. Where the bytecode pointer is depends on CPU and release.
     */
    SENDER_SP = -1,
    METHOD = -3,
    FIRST_BYTECODE_POINTER = -7,
    LAST_BYTECODE_POINTER = -11,
};

/* The JDK's own way from a lock to the sleep. */
static const char *const plumbing[] = { "java.util.concurrent.locks.",       "jdk.internal.misc.Unsafe.",
                                        "jdk.internal.misc.VirtualThreads.", "jdk.internal.vm.Continuation.",
                                        "java.lang.VirtualThread.",          "java.lang.System$" };

struct walked_method {
    struct {
        uint64_t method, code;
    } key;
    uint64_t klass, bytecodes, size;
    bool is_plumbing, awaits_condition;
};

struct walked_bytecode {
    struct {
        uint64_t method, pointer;
    } key;
    uint32_t number;
};

struct java_frame {
    uint64_t sp, fp, pc;
    /* In a virtual thread's chunk of stack, which may move, frame pointers are relative. */
    uint64_t chunk_end;
};

void java_walker_free(struct java_walker *walker)
{
    table_free(&walker->methods);
    table_free(&walker->bytecodes);
}

static uint64_t word_at(const struct java_walker *walker, uint64_t base, int64_t index)
{
    return memory_word(java_heap_memory(walker->heap), base + 8 * (uint64_t)index);
}

static struct walked_method find_method(struct java_walker *walker, uint64_t method)
{
    const struct hotspot *hotspot = walker->heap->hotspot;
    const struct vm_tables *tables = &hotspot->tables;
    uint64_t code = vm_get(tables, method, "Method::_constMethod");
    struct walked_method found = { { method, code } };
    const struct walked_method *known = TABLE_FIND(&walker->methods, struct walked_method, &found.key);
    AUTO_FREE char *name = known || !code ? NULL : metadata_method_name(hotspot, code, &found.klass);
    if (!name)
        return known ? *known : (struct walked_method){ 0 };
    found.bytecodes = code + vm_size_of(tables, "ConstMethod");
    found.size = vm_get(tables, code, "ConstMethod::_code_size");
    found.awaits_condition = lock_function_awaits_condition(name);
    for (size_t i = 0; i < ARRAY_SIZE(plumbing); i++)
        found.is_plumbing |= text_starts_with(name, plumbing[i]);
    if (walker->methods.count < MOST_KNOWN)
        *TABLE_GET(&walker->methods, struct walked_method, &found.key) = found;
    return found;
}

static bool is_interpreted(const struct vm_tables *tables, uint64_t pc)
{
    uint64_t queue = vm_static(tables, "AbstractInterpreter::_code");
    return pc - vm_get(tables, queue, "StubQueue::_stub_buffer") <
           vm_get(tables, queue, "StubQueue::_buffer_limit");
}

static uint64_t bytecode_frame(struct java_walker *walker, const struct java_frame *frame,
                               const struct walked_method *method, bool is_first)
{
    uint64_t key[] = { method->key.method, method->bytecodes };
    for (int slot = LAST_BYTECODE_POINTER; slot <= FIRST_BYTECODE_POINTER; slot++)
        if (word_at(walker, frame->fp, slot) - method->bytecodes < method->size)
            key[1] = word_at(walker, frame->fp, slot);
    /* The interpreter steps past a monitorenter before it waits. */
    key[1] -= is_first && key[1] > method->bytecodes &&
              memory_number(java_heap_memory(walker->heap), key[1] - 1, 1) == MONITOR_ENTER;
    struct walked_bytecode *known = walker->bytecodes.count < MOST_KNOWN
                                        ? TABLE_GET(&walker->bytecodes, struct walked_bytecode, key)
                                        : TABLE_FIND(&walker->bytecodes, struct walked_bytecode, key);
    if (known && !known->number)
        known->number = hotspot_log_bytecode(walker->heap->hotspot, method->key.method,
                                             (uint32_t)(key[1] - method->bytecodes), frame->pc, walker->time);
    return ANSWER_BYTECODE | (known ? known->number : 0);
}

/* The frame whose stack pointer, without what the interpreter may have added, is `sp`, and whose return
 * address and frame pointer lie below `link`. */
static void enter(const struct java_walker *walker, struct java_frame *frame, uint64_t sp, uint64_t link)
{
    const struct isa *isa = isa_for(HOST_ARCH);
    frame->sp = sp;
    frame->pc = word_at(walker, link, -1) & (isa ? isa->code_address_mask : 0);
    frame->fp = word_at(walker, link, -2);
    frame->fp = frame->chunk_end ? link - 16 + 8 * frame->fp : frame->fp;
}

/* Takes the frame, and goes on to its caller. False at one that is not Java's. */
static bool step(struct java_walker *walker, struct java_frame *frame, struct java_stack *stack)
{
    const struct hotspot *hotspot = walker->heap->hotspot;
    bool interpreted = is_interpreted(&hotspot->tables, frame->pc);
    struct code_blob blob = { 0 };
    if (!interpreted && !hotspot_find_blob(hotspot, frame->pc - 1, &blob))
        return false;
    struct walked_method method = find_method(walker, interpreted ? word_at(walker, frame->fp, METHOD)
                                                                  : hotspot_blob_method(hotspot, &blob));
    stack->awaits_condition |= method.awaits_condition;
    if (method.klass && (stack->frame_count || !method.is_plumbing)) {
        stack->classes[stack->frame_count] = method.klass;
        bool is_first = !stack->frame_count;
        stack->frames[stack->frame_count++] =
            interpreted ? bytecode_frame(walker, frame, &method, is_first) : frame->pc;
        if (!interpreted)
            generator_see_return(walker->generator, frame->pc, walker->time);
    }
    uint64_t from = frame->sp;
    if (interpreted) {
        uint64_t sender = word_at(walker, frame->fp, SENDER_SP);
        enter(walker, frame, frame->chunk_end ? frame->fp + 8 * sender : sender, frame->fp + 16);
    } else {
        uint64_t sp = frame->sp + 8 * vm_get(&hotspot->tables, blob.address, "CodeBlob::_frame_size");
        enter(walker, frame, sp, sp);
    }
    return frame->sp > from && (!frame->chunk_end || frame->sp < frame->chunk_end);
}

static void walk(struct java_walker *walker, struct java_frame frame, struct java_stack *stack)
{
    bool is_first = !stack->frame_count;
    stack->start = is_first ? frame.sp : stack->start;
    for (unsigned steps = 0;
         steps < MOST_STEPS && stack->frame_count < KEPT_FRAMES && step(walker, &frame, stack);)
        steps++;
    stack->end = is_first ? frame.sp : stack->end;
}

bool java_walk_thread(struct java_walker *walker, uint64_t thread, struct java_stack *stack)
{
    const struct vm_tables *tables = &walker->heap->hotspot->tables;
    uint64_t anchor = thread + vm_offset(tables, "JavaThread::_anchor");
    struct java_frame frame = { vm_get(tables, anchor, "JavaFrameAnchor::_last_Java_sp"),
                                vm_get(tables, anchor, "JavaFrameAnchor::_last_Java_fp"),
                                vm_get(tables, anchor, "JavaFrameAnchor::_last_Java_pc") };
    *stack = (struct java_stack){ 0 };
    frame.pc = frame.pc ?: word_at(walker, frame.sp, -1);
    if (frame.sp)
        walk(walker, frame, stack);
    return frame.sp;
}

void java_walk_virtual_thread(struct java_walker *walker, uint64_t thread, struct java_stack *stack)
{
    struct java_heap *heap = walker->heap;
    uint64_t chunk = java_heap_get(heap, java_heap_get(heap, thread, "cont"), "tail");
    *stack = (struct java_stack){ 0 };
    for (unsigned i = 0; chunk && i < MOST_CHUNKS; i++, chunk = java_heap_get(heap, chunk, "parent")) {
        uint64_t layout =
            vm_get(&heap->hotspot->tables, java_heap_class_of(heap, chunk)->klass, "Klass::_layout_helper");
        uint64_t words = chunk + (layout & ~UINT64_C(7)), sp = words + 8 * java_heap_get(heap, chunk, "sp");
        struct java_frame frame = { .chunk_end = words + 8 * java_heap_get(heap, chunk, "bottom") };
        enter(walker, &frame, sp, sp);
        if (sp < frame.chunk_end)
            walk(walker, frame, stack);
    }
}
