#include "record/jit/hotspot/hotspot.h"

/* ZGC does not state its bounds. It puts its heap in here, where Linux maps nothing unasked. */
#define ZGC_START (UINT64_C(1) << 40)
#define ZGC_END (UINT64_C(5) << 44)

enum option {
    COMPRESSED_OOPS,
    COMPRESSED_CLASSES,
    COMPACT_HEADERS,
    DEBUG_NON_SAFEPOINTS,
    USE_ZGC,
    GENERATIONAL_ZGC,
    OPTION_COUNT,
};

static const char *const option_names[OPTION_COUNT] = {
    [COMPRESSED_OOPS] = "UseCompressedOops",
    [COMPRESSED_CLASSES] = "UseCompressedClassPointers",
    [COMPACT_HEADERS] = "UseCompactObjectHeaders",
    [DEBUG_NON_SAFEPOINTS] = "DebugNonSafepoints",
    [USE_ZGC] = "UseZGC",
    [GENERATIONAL_ZGC] = "ZGenerational",
};

static void read_heap(struct hotspot *hotspot, uint64_t heap, bool is_zgc)
{
    const struct vm_tables *tables = &hotspot->tables;
    struct jit_jvm *facts = &hotspot->facts;
    uint64_t region = heap + vm_offset(tables, "CollectedHeap::_reserved");
    facts->heap_start = is_zgc ? ZGC_START : vm_get(tables, region, "MemRegion::_start");
    facts->heap_end =
        is_zgc ? ZGC_END : facts->heap_start + 8 * vm_get(tables, region, "MemRegion::_word_size");
    facts->reference_base = vm_static(
        tables, "CompressedOops::_base|CompressedOops::_narrow_oop._base|Universe::_narrow_oop._base");
    facts->reference_shift = (uint32_t)vm_static(
        tables, "CompressedOops::_shift|CompressedOops::_narrow_oop._shift|Universe::_narrow_oop._shift");
    hotspot->class_base = vm_static(tables, "CompressedKlassPointers::_base|"
                                            "CompressedKlassPointers::_narrow_klass._base|"
                                            "Universe::_narrow_klass._base");
    hotspot->class_shift = 63 & vm_static(tables, "CompressedKlassPointers::_shift|"
                                                  "CompressedKlassPointers::_narrow_klass._shift|"
                                                  "Universe::_narrow_klass._shift");
}

static void read_cards(struct hotspot *hotspot)
{
    const struct vm_tables *tables = &hotspot->tables;
    uint64_t barriers = vm_static(tables, "BarrierSet::_barrier_set");
    uint64_t kind = vm_get(tables, barriers + vm_offset(tables, "BarrierSet::_fake_rtti"),
                           "BarrierSet::FakeRtti::_concrete_tag");
    if (kind != vm_constant(tables, "BarrierSet::CardTableBarrierSet") &&
        kind != vm_constant(tables, "BarrierSet::G1BarrierSet"))
        return;
    uint64_t cards = vm_get(tables, barriers, "CardTableBarrierSet::_card_table");
    hotspot->facts.cards_start = vm_get(tables, cards, "CardTable::_byte_map");
    hotspot->facts.cards_end =
        hotspot->facts.cards_start + vm_get(tables, cards, "CardTable::_byte_map_size");
}

struct hotspot *hotspot_open(struct process_memory *memory, struct jit_log *log, vm_symbol_finder *find,
                             void *context)
{
    struct hotspot *hotspot = xcalloc(1, sizeof *hotspot);
    hotspot->log = log;
    const struct vm_tables *tables = &hotspot->tables;
    uint64_t heap = vm_tables_read(&hotspot->tables, memory, find, context)
                        ? vm_static(tables, "Universe::_collectedHeap")
                        : 0;
    /* The JVM runs generated code before it has placed its classes, too. */
    bool is_starting = vm_has(tables, "java_lang_Class::_klass_offset") &&
                       !vm_static(tables, "java_lang_Class::_klass_offset");
    if (!heap || is_starting) {
        hotspot_close(hotspot);
        return NULL;
    }
    bool options[OPTION_COUNT] = { [COMPRESSED_CLASSES] = true,
                                   [GENERATIONAL_ZGC] =
                                       vm_has(tables, "ZGlobalsForVMStructs::_ZPointerLoadShift") };
    vm_options(tables, option_names, options, OPTION_COUNT);
    hotspot->compresses_classes = options[COMPRESSED_CLASSES];
    hotspot->has_compact_headers = options[COMPACT_HEADERS];
    hotspot->colours_pointers = options[USE_ZGC] && options[GENERATIONAL_ZGC];
    hotspot->facts.flags = (options[COMPRESSED_OOPS] ? JIT_JVM_COMPRESSED : 0) |
                           (options[DEBUG_NON_SAFEPOINTS] ? JIT_JVM_EXACT_LINES : 0);
    hotspot->facts.version = (uint32_t)vm_static(tables, "Abstract_VM_Version::_vm_major_version");
    read_heap(hotspot, heap, options[USE_ZGC]);
    read_cards(hotspot);
    return hotspot;
}

void hotspot_close(struct hotspot *hotspot)
{
    if (!hotspot)
        return;
    vm_tables_free(&hotspot->tables);
    table_free(&hotspot->methods);
    table_free(&hotspot->classes);
    table_free(&hotspot->method_classes);
    free(hotspot);
}

uint32_t hotspot_collections(const struct hotspot *hotspot)
{
    const struct vm_tables *tables = &hotspot->tables;
    memory_refresh(tables->memory);
    return (uint32_t)vm_get(tables, vm_static(tables, "Universe::_collectedHeap"),
                            "CollectedHeap::_total_collections");
}
