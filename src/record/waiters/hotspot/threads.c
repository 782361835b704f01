#include "record/waiters/hotspot/threads.h"

#include "record/jit/hotspot/metadata.h"

enum {
    MOST_THREADS = 1 << 16,
    MOST_LOADED_CLASSES = 20000,
    MOST_CLASS_SEARCHES = 8,
    ANONYMOUS_OWNER = 1, /* of a monitor that a waiter has made while another thread held the object */
    LOCK_STACK_SLOTS = 8,
    /* The buckets of a hash set that are drawn. */
    CONTAINER_BUCKETS = 16,
    THREAD_BUCKETS = 128,
    MOST_IN_BUCKET = 8,
};

struct listed_thread {
    uint64_t key; /* the tid */
    uint64_t thread;
};

struct thread_list {
    uint64_t items, count;
};

void java_threads_free(struct java_threads *threads)
{
    table_free(&threads->by_tid);
}

static const struct vm_tables *tables_of(const struct java_threads *threads)
{
    return &threads->heap->hotspot->tables;
}

static struct thread_list list_of(const struct vm_tables *tables)
{
    uint64_t list = vm_static(tables, "ThreadsSMRSupport::_java_thread_list");
    uint64_t count = vm_get(tables, list, "ThreadsList::_length");
    return (struct thread_list){ vm_get(tables, list, "ThreadsList::_threads"),
                                 MIN(count, (uint64_t)MOST_THREADS) };
}

int32_t java_thread_id(const struct java_threads *threads, uint64_t thread)
{
    const struct vm_tables *tables = tables_of(threads);
    return (int32_t)vm_get(tables, vm_get(tables, thread, "Thread::_osthread|JavaThread::_osthread"),
                           "OSThread::_thread_id");
}

uint64_t java_thread_object(const struct java_threads *threads, uint64_t thread)
{
    return java_heap_handle(
        threads->heap, thread + vm_offset(tables_of(threads), "JavaThread::_vthread|JavaThread::_threadObj"));
}

/* The list is in the order of their starts. */
void java_threads_update(struct java_threads *threads)
{
    const struct vm_tables *tables = tables_of(threads);
    struct thread_list list = list_of(tables);
    if (threads->by_tid.count > 2 * list.count + 1024)
        table_free(&threads->by_tid);
    uint64_t first = list.count;
    for (; first; first--) {
        uint64_t thread = memory_word(tables->memory, list.items + 8 * (first - 1));
        uint64_t tid = (uint32_t)java_thread_id(threads, thread);
        const struct listed_thread *known = TABLE_FIND(&threads->by_tid, struct listed_thread, &tid);
        if (known && known->thread == thread)
            break;
    }
    for (uint64_t i = first; i < list.count && tables->memory->allowance; i++) {
        uint64_t thread = memory_word(tables->memory, list.items + 8 * i);
        uint64_t tid = (uint32_t)java_thread_id(threads, thread);
        uint64_t object =
            java_heap_handle(threads->heap, thread + vm_offset(tables, "JavaThread::_threadObj"));
        const struct heap_class *class = java_heap_class_of(threads->heap, object);
        if (tid)
            TABLE_GET(&threads->by_tid, struct listed_thread, &tid)->thread = thread;
        if (strcmp(class->name, "jdk.internal.misc.CarrierThread") == 0)
            threads->carrier_class = class->klass;
    }
}

uint64_t java_threads_find(struct java_threads *threads, int32_t tid)
{
    for (int attempt = 0; attempt < 2; attempt++) {
        const struct listed_thread *known =
            TABLE_FIND(&threads->by_tid, struct listed_thread, &(uint64_t){ (uint32_t)tid });
        if (known && java_thread_id(threads, known->thread) == tid)
            return known->thread;
        if (!attempt)
            java_threads_update(threads);
    }
    return 0;
}

static bool has_locked(const struct java_threads *threads, uint64_t thread, uint64_t object)
{
    const struct vm_tables *tables = tables_of(threads);
    uint64_t stack = thread + vm_offset(tables, "JavaThread::_lock_stack");
    uint64_t base = stack + vm_offset(tables, "LockStack::_base[0]"),
             top = thread + vm_get(tables, stack, "LockStack::_top");
    for (uint64_t at = base; at < MIN(top, base + 8 * (uint64_t)LOCK_STACK_SLOTS); at += 8)
        if (memory_word(tables->memory, at) == object)
            return true;
    return false;
}

/* The owner is a JavaThread or a place on its stack; from JDK 24, a thread's number. */
uint64_t java_threads_monitor_holder(const struct java_threads *threads, uint64_t monitor, uint64_t object)
{
    const struct vm_tables *tables = tables_of(threads);
    uint64_t owner = memory_word(tables->memory, monitor + vm_offset(tables, "ObjectMonitor::_owner"));
    uint64_t place =
        owner == ANONYMOUS_OWNER ? vm_get(tables, monitor, "ObjectMonitor::_stack_locker") : owner;
    struct thread_list list = list_of(tables);
    for (uint64_t i = list.count; owner && i-- > 0;) {
        uint64_t thread = memory_word(tables->memory, list.items + 8 * i);
        uint64_t base = vm_get(tables, thread, "JavaThread::_stack_base|Thread::_stack_base");
        if (thread == owner ||
            base - place - 1 < vm_get(tables, thread, "JavaThread::_stack_size|Thread::_stack_size") ||
            (owner == ANONYMOUS_OWNER ? has_locked(threads, thread, object)
                                      : vm_get(tables, thread, "JavaThread::_monitor_owner_id") == owner))
            return thread;
    }
    return 0;
}

/* The carriers' class has the same loader as those that list the virtual threads. */
static void find_containers(struct java_threads *threads)
{
    const struct hotspot *hotspot = threads->heap->hotspot;
    const struct vm_tables *tables = &hotspot->tables;
    uint64_t loader = vm_get(tables, threads->carrier_class, "Klass::_class_loader_data");
    uint64_t klass = vm_get(tables, loader, "ClassLoaderData::_klasses");
    for (unsigned i = 0;
         klass && i < MOST_LOADED_CLASSES && !(threads->containers && threads->root_container);
         i++, klass = vm_get(tables, klass, "Klass::_next_link")) {
        AUTO_FREE char *name = metadata_raw_class_name(hotspot, klass);
        if (name && strcmp(name, "jdk/internal/vm/ThreadContainers") == 0)
            threads->containers = java_heap_class(threads->heap, klass);
        else if (name && text_ends_with(name, "$RootContainer$TrackingRootContainer"))
            threads->root_container = java_heap_class(threads->heap, klass);
    }
}

/* From the key set of a ConcurrentHashMap: the keys in some neighbouring buckets. */
static void draw_keys(struct java_heap *heap, struct drawn_thread set, uint32_t most, uint64_t random,
                      drawn_threads *keys)
{
    uint64_t table = java_heap_get(heap, java_heap_get(heap, set.object, "map"), "table");
    uint32_t length = java_heap_length(heap, table), count = MIN(length, most);
    for (uint32_t i = 0; i < count; i++) {
        uint64_t node = java_heap_element(heap, table, (uint32_t)((random / 2 + i) % length));
        for (unsigned depth = 0; node && depth < MOST_IN_BUCKET;
             depth++, node = java_heap_get(heap, node, "next"))
            VEC_PUSH(keys,
                     (struct drawn_thread){ java_heap_get(heap, node, "key"), set.weight * length / count });
    }
}

drawn_threads java_threads_draw_virtual(struct java_threads *threads, uint64_t random)
{
    struct java_heap *heap = threads->heap;
    drawn_threads containers = { 0 }, drawn = { 0 };
    if (threads->carrier_class && !threads->containers && threads->class_searches++ < MOST_CLASS_SEARCHES)
        find_containers(threads);
    if (!threads->containers)
        return drawn;
    if (threads->root_container)
        draw_keys(heap,
                  (struct drawn_thread){ java_heap_static(heap, threads->root_container, "VTHREADS"), 1 },
                  THREAD_BUCKETS, random, &drawn);
    draw_keys(heap,
              (struct drawn_thread){ java_heap_static(heap, threads->containers, "CONTAINER_REGISTRY"), 1 },
              CONTAINER_BUCKETS, random, &containers);
    VEC_EACH(weak, &containers) {
        uint64_t container = java_heap_get(heap, weak->object, "referent");
        uint64_t set =
            java_heap_get(heap, container, "threads") ?: java_heap_get(heap, container, "virtualThreads");
        draw_keys(heap, (struct drawn_thread){ set, weak->weight }, THREAD_BUCKETS, hash_mix(random, 1),
                  &drawn);
    }
    VEC_FREE(&containers);
    return drawn;
}
