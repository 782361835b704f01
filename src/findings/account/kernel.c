#include "findings/account/kernel.h"

#include "base/text.h"
#include "findings/frames.h"
#include "names/names.h"
#include "symbols/ownership.h"
#include "target/scripts.h"

enum {
    NAMED_GROUPS = 16 /* naming code opens debug information, so only the hottest are named */
};

/* Calls that are listed as one, by the code of the hottest. */
struct call_group {
    uint64_t key;
    const struct call_time *hottest;
    double time;
};

static bool is_system_code(struct place place)
{
    return place.image && ownership_is_system_image(place.image);
}

/* The first frame that is not in one of the system's libraries, or else the stack's length. */
static size_t first_caller(struct call_stack stack)
{
    size_t frame = 0;
    while (frame < stack.count && is_system_code(stack.frames[frame]))
        frame++;
    return frame;
}

/* The innermost function that is more than a way of making any system call. Returns its frame, or the length.
 */
static size_t find_system_call(struct symbols *symbols, struct call_stack stack, const char **name)
{
    size_t frame = 0;
    for (struct symbol symbol; frame < MIN(stack.count, first_caller(stack) ?: stack.count); frame++) {
        struct place place = { stack.frames[frame].image, stack.frames[frame].offset - 1 };
        if (!place.image || !symbols_function(symbols, place, &symbol))
            continue;
        *name = symbol.name;
        if (!strcasestr(symbol.name, "syscall"))
            break;
    }
    return frame;
}

static const char *system_call_name(struct symbols *symbols, const struct call_time *call)
{
    const char *name = "system calls";
    if (image_is_kernels(call->stack.frames->image))
        return "the kernel's own work";
    if (call->key.kind == CALL_FAULT)
        return "page faults and interrupts";
    find_system_call(symbols, call->stack, &name);
    return name;
}

/* Without the marks that the C library gives its inner names and Go its assembly, or a symbol's version. */
static const char *plain_call(const char *name, struct arena *arena)
{
    static const char *const prefixes[] = { "__GI_", "__libc_" };
    for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
        name += text_starts_with(name, prefixes[i]) ? strlen(prefixes[i]) : 0;
    name += strspn(name, "_");
    return arena_strndup(arena, name,
                         text_ends_with(name, ".abi0") ? strlen(name) - strlen(".abi0") : strcspn(name, "@"));
}

/* A sleep is named as the library's caller knows it, and so is a system call that this makes directly. */
static const char *public_name(struct symbols *symbols, const struct call_time *call)
{
    size_t caller = call_stack_leave_binary(call->stack);
    struct callee callee = { 0 };
    if (caller < call->stack.count && call->key.kind != CALL_FAULT && first_caller(call->stack) &&
        (call->key.kind == CALL_SLEEP ||
         find_system_call(symbols, call->stack, &(const char *){ 0 }) + 1 >= caller))
        names_callee(symbols, call->stack.frames[caller], &callee);
    return callee.imported ?: system_call_name(symbols, call);
}

/* Zeroed if the stack does not reach the user's code. */
static struct location own_code(struct symbols *symbols, const struct call_time *call, struct arena *arena)
{
    struct call_stack stack = call->stack;
    size_t first = first_caller(stack);
    if (first == stack.count || image_is_kernels(stack.frames[first].image))
        return (struct location){ 0 };
    size_t end = first + 1;
    while (end < stack.count && !is_system_code(stack.frames[end]))
        end++;
    bool at_fault = !first && call->key.kind == CALL_FAULT;
    struct location *frames;
    size_t count = frames_unfold(symbols, at_fault ? stack.frames : NULL, stack.frames + first + at_fault,
                                 end - first - at_fault, arena, &frames);
    size_t own = frames_first_own(frames, count);
    if (own == count && place_is_script(stack.frames[stack.count - 1])) {
        count = frames_unfold(symbols, NULL, &stack.frames[stack.count - 1], 1, arena, &frames);
        own = frames_first_own(frames, count);
    }
    return own < count ? frames[own] : (struct location){ 0 };
}

static void add_to_group(struct table *groups, uint64_t key, const struct call_time *call, double time)
{
    struct call_group *group = TABLE_GET(groups, struct call_group, &key);
    group->time += time;
    if (!group->hottest || call->time > group->hottest->time)
        group->hottest = call;
}

static int compare_groups(const void *left, const void *right)
{
    const struct call_group *a = left, *b = right;
    return COMPARE(b->time, a->time) ?: COMPARE(a->hottest, b->hottest);
}

/* Frees the groups. */
static void list_groups(struct account_draft *draft, enum account_kind kind, struct table *groups,
                        struct symbols *symbols, bool measured, struct arena *arena)
{
    sort(groups->entries, groups->count, sizeof(struct call_group), compare_groups);
    for (size_t i = 0; i < MIN(groups->count, NAMED_GROUPS); i++) {
        const struct call_group *group = TABLE_AT(groups, struct call_group, i);
        struct account_place place = { own_code(symbols, group->hottest, arena),
                                       plain_call(public_name(symbols, group->hottest), arena),
                                       measured ? (uint64_t)group->time : 0 };
        if (group->time >= 1)
            account_add_place(draft, kind, place);
    }
    table_free(groups);
}

/* Where a lock's time in the kernel is looked for, in turn. */
enum call_purpose {
    PURPOSE_LOCK,
    PURPOSE_WAIT, /* it may be for a lock that has no known functions */
    PURPOSE_YIELD,
    PURPOSE_WORK,
    PURPOSE_COUNT,
};

static enum call_purpose purpose_of(const struct call_time *call, const char *name)
{
    if (call->for_lock)
        return PURPOSE_LOCK;
    if (strstr(name, "yield"))
        return PURPOSE_YIELD;
    return strstr(name, "futex") || strstr(name, "sem_") || strcmp(name, "syscall") == 0 ? PURPOSE_WAIT
                                                                                         : PURPOSE_WORK;
}

void kernel_add_running(struct account_draft *draft, const struct calls *calls, const struct trace *trace,
                        double lock_time, struct arena *arena)
{
    double times[PURPOSE_COUNT] = { 0 }, kept[PURPOSE_COUNT];
    TABLE_EACH(struct call_time, call, &calls->times)
        if (call->key.kind != CALL_SLEEP)
            times[purpose_of(call, system_call_name(trace->symbols, call))] += (double)call->time;
    for (enum call_purpose purpose = 0; purpose < PURPOSE_COUNT; purpose++) {
        double taken = purpose == PURPOSE_WORK ? 0 : MIN(times[purpose], MAX(lock_time, 0));
        lock_time -= taken;
        draft->times[ACCOUNT_KERNEL] -= taken;
        kept[purpose] = 1 - taken / MAX(times[purpose], 1);
    }
    /* Where the kernel was not sampled, the returns from it say which calls there were, but not how long. */
    bool measured = !trace->sampler.omits_kernel;
    struct table by_call = { 0 }, yields = { 0 };
    TABLE_EACH(struct call_time, call, &calls->times) {
        if (call->key.kind == CALL_SLEEP)
            continue;
        const char *name = system_call_name(trace->symbols, call);
        enum call_purpose purpose = purpose_of(call, name);
        if (measured && purpose == PURPOSE_YIELD)
            add_to_group(&yields, call->key.stack, call, kept[purpose] * (double)call->time);
        else
            add_to_group(&by_call, hash_text(0, name), call, kept[purpose] * (double)call->time);
    }
    double yielding = measured * kept[PURPOSE_YIELD] * times[PURPOSE_YIELD];
    draft->times[ACCOUNT_KERNEL] -= yielding;
    draft->times[ACCOUNT_SPINNING] += yielding;
    list_groups(draft, ACCOUNT_KERNEL, &by_call, trace->symbols, measured, arena);
    list_groups(draft, ACCOUNT_SPINNING, &yields, trace->symbols, true, arena);
}

void kernel_add_sleeps(struct account_draft *draft, const struct calls *calls, const struct trace *trace,
                       struct arena *arena)
{
    struct table by_stack = { 0 };
    TABLE_EACH(struct call_time, call, &calls->times)
        if (call->key.kind == CALL_SLEEP && !call->for_lock)
            add_to_group(&by_stack, call->key.stack, call, (double)call->time);
    list_groups(draft, ACCOUNT_OTHER, &by_stack, trace->symbols, true, arena);
}
