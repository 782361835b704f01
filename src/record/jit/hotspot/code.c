/* The code cache: from a program counter to its compiled method, and that method's inlined frames and lines.
 */
#include "record/jit/hotspot/metadata.h"

enum {
    MAX_CODE_HEAPS = 8,
    MAX_SEGMENT_HOPS = 4096,
    FREE_SEGMENT = 0xff,
    MAX_HEADER_BYTES = 512, /* of an nmethod or a ConstMethod */
    MAX_DEBUG_BYTES = 1 << 22,
    MAX_LINE_TABLE_BYTES = 1 << 16,
    TIER_LIMITED_PROFILE = 2,
    TIER_FULL_PROFILE = 3,
    HAS_LINE_TABLE = 1,
    LONG_LINE_ENTRY = 0xff,
};

#define METHOD_FIELD "nmethod::_method|CompiledMethod::_method"

struct header {
    uint8_t bytes[MAX_HEADER_BYTES];
    size_t size;
};

/* A class may be unloaded, and another's method take its place: so the key has more than the address. */
struct known_method {
    struct {
        uint64_t address, pool, name_index, size;
    } key;
    uint32_t name, file;
};

/* A method that a compiled method holds, or has inlined. */
struct held_method {
    uint64_t key; /* its index in the compiled method's metadata */
    uint32_t name, file;
    uint8_t *lines;
    size_t line_bytes;
};

struct known_scope {
    uint64_t key; /* its offset in the stream */
    uint32_t number;
};

/* The debug information of one compiled method. */
struct debug_reader {
    struct hotspot *hotspot;
    struct code_draft *draft;
    uint64_t metadata;
    uint8_t *stream;
    size_t stream_size;
    struct table methods, scopes;
};

static bool read_header(const struct vm_tables *tables, uint64_t address, const char *type,
                        struct header *header)
{
    header->size = MIN(vm_size_of(tables, type), sizeof header->bytes);
    return memory_read(tables->memory, address, header->bytes, header->size) && header->size;
}

static uint64_t pick(const struct vm_tables *tables, const struct header *header, const char *names)
{
    return vm_pick(tables, header->bytes, header->size, names);
}

/* A heap has a byte for each of its segments, which says how many to go back towards the block's first. */
static uint64_t blob_in_heap(const struct vm_tables *tables, uint64_t heap, uint64_t pc)
{
    uint64_t space = heap + vm_offset(tables, "CodeHeap::_memory");
    uint64_t low = vm_get(tables, space, "VirtualSpace::_low");
    if (pc < low || pc >= vm_get(tables, space, "VirtualSpace::_high"))
        return 0;
    uint64_t map = vm_get(tables, heap + vm_offset(tables, "CodeHeap::_segmap"), "VirtualSpace::_low");
    unsigned shift = vm_get(tables, heap, "CodeHeap::_log2_segment_size") & 63;
    uint64_t segment = (pc - low) >> shift;
    for (unsigned hops = 0; hops < MAX_SEGMENT_HOPS; hops++) {
        uint64_t back = memory_number(tables->memory, map + segment, 1);
        if (back == FREE_SEGMENT || back > segment)
            break;
        if (!back)
            return low + (segment << shift) + vm_size_of(tables, "HeapBlock");
        segment -= back;
    }
    return 0;
}

bool hotspot_find_blob(const struct hotspot *hotspot, uint64_t pc, struct code_blob *blob)
{
    const struct vm_tables *tables = &hotspot->tables;
    uint64_t heaps = vm_static(tables, "CodeCache::_heaps"), address = 0;
    uint64_t count = vm_get(tables, heaps, "GrowableArrayBase::_len|GenericGrowableArray::_len");
    uint64_t list = vm_get(tables, heaps, "GrowableArray<int>::_data");
    for (uint64_t i = 0; !address && i < MIN(count, (uint64_t)MAX_CODE_HEAPS); i++)
        address = blob_in_heap(tables, memory_word(tables->memory, list + 8 * i), pc);
    struct header header;
    if (!address || !read_header(tables, address, "nmethod", &header))
        return false;
    char name[MEMORY_STRING_SIZE];
    bool is_method = text_ends_with(
        memory_string(tables->memory, pick(tables, &header, "CodeBlob::_name"), name), "nmethod");
    *blob = (struct code_blob){
        address,
        pick(tables, &header, "CodeBlob::_code_begin")
            ?: address + pick(tables, &header, "CodeBlob::_code_offset"),
        address + pick(tables, &header, "CodeBlob::_data_offset"),
        is_method ? (uint32_t)pick(tables, &header, "nmethod::_compile_id") : 0,
    };
    return blob->start > address && pc >= blob->start && pc < blob->end;
}

bool hotspot_has_blob(const struct hotspot *hotspot, const struct code_blob *blob)
{
    return vm_get(&hotspot->tables, blob->address, "nmethod::_compile_id") == blob->compile_id;
}

static struct held_method read_method(struct hotspot *hotspot, uint64_t method)
{
    const struct vm_tables *tables = &hotspot->tables;
    uint64_t address = vm_get(tables, method, "Method::_constMethod");
    struct header header;
    if (!read_header(tables, address, "ConstMethod", &header))
        return (struct held_method){ 0 };
    uint64_t pool = pick(tables, &header, "ConstMethod::_constants");
    uint64_t index = pick(tables, &header, "ConstMethod::_name_index");
    uint64_t size = 8 * pick(tables, &header, "ConstMethod::_constMethod_size");
    uint64_t key[] = { address, pool, index, size };
    struct known_method *known = TABLE_GET(&hotspot->methods, struct known_method, key);
    if (!known->name) {
        uint64_t klass;
        AUTO_FREE char *name = metadata_method_name(hotspot, address, &klass);
        if (name)
            table_add_word(&hotspot->method_classes, klass);
        AUTO_FREE char *file = name ? metadata_source_file(hotspot, klass) : NULL;
        known->name = jit_log_name(hotspot->log, name);
        known->file = jit_log_name(hotspot->log, file);
    }
    struct held_method held = { .name = known->name, .file = known->file };
    uint64_t lines = header.size + pick(tables, &header, "ConstMethod::_code_size");
    if (pick(tables, &header, "ConstMethod::_flags._flags|ConstMethod::_flags") & HAS_LINE_TABLE &&
        lines < size) {
        held.line_bytes = MIN(size - lines, (uint64_t)MAX_LINE_TABLE_BYTES);
        held.lines = memory_copy(tables->memory, address + lines, held.line_bytes, SIZE_MAX);
    }
    return held;
}

static uint32_t signed_number(const struct hotspot *hotspot, struct cursor *stream)
{
    uint32_t number = metadata_number(hotspot, stream);
    return number >> 1 ^ -(number & 1);
}

/* Each entry steps the bytecode index and the line, in no certain order. */
static uint32_t line_at(const struct hotspot *hotspot, const struct held_method *method, uint32_t wanted)
{
    if (!method->lines)
        return 0;
    struct cursor table = cursor_over(method->lines, method->line_bytes, false);
    uint32_t index = 0, line = 0, best_index = 0, best_line = 0;
    for (uint8_t entry; (entry = cursor_u8(&table));) {
        index += entry == LONG_LINE_ENTRY ? signed_number(hotspot, &table) : (uint32_t)entry >> 3;
        line += entry == LONG_LINE_ENTRY ? signed_number(hotspot, &table) : (uint32_t)entry & 7;
        if (index <= wanted && (!best_line || index > best_index)) {
            best_index = index;
            best_line = line;
        }
    }
    return best_line;
}

static const struct held_method *method_at(struct debug_reader *reader, uint64_t index)
{
    struct held_method *held = TABLE_FIND(&reader->methods, struct held_method, &index);
    if (held)
        return held;
    held = TABLE_GET(&reader->methods, struct held_method, &index);
    *held = read_method(reader->hotspot,
                        memory_word(reader->hotspot->tables.memory, reader->metadata + 8 * (index - 1)));
    held->key = index;
    return held;
}

/* A scope is three numbers: its parent's offset, its method's index, and its bytecode index plus one. Returns
 * its number in the draft, or 0. */
static uint32_t read_scope(struct debug_reader *reader, uint64_t offset, unsigned depth)
{
    struct process_memory *memory = reader->hotspot->tables.memory;
    const struct known_scope *known = TABLE_FIND(&reader->scopes, struct known_scope, &offset);
    if (known || !offset || offset >= reader->stream_size || depth == JIT_MAX_INLINING || !memory->allowance)
        return known ? known->number : 0;
    memory->allowance--; /* for the walk through the line table */
    struct cursor stream = cursor_over(reader->stream + offset, reader->stream_size - offset, false);
    uint32_t parent = metadata_number(reader->hotspot, &stream);
    uint32_t index = metadata_number(reader->hotspot, &stream);
    uint32_t bytecode = metadata_number(reader->hotspot, &stream);
    struct jit_scope scope = { read_scope(reader, parent, depth + 1) };
    const struct held_method *method = method_at(reader, index);
    if (!method->name || (parent && !scope.parent))
        return 0;
    scope.function = method->name;
    scope.file = method->file;
    scope.line = line_at(reader->hotspot, method, bytecode - (bytecode > 0));
    VEC_PUSH(&reader->draft->scopes, scope);
    return TABLE_GET(&reader->scopes, struct known_scope, &offset)->number =
               (uint32_t)reader->draft->scopes.count;
}

/* Where the parts of the debug information lie. */
struct debug_parts {
    uint64_t positions, positions_end, stream, stream_end, metadata;
};

/* Up to JDK 22 they follow the code. Then the positions and scopes moved out, and in 25 the metadata too. */
static struct debug_parts find_parts(const struct vm_tables *tables, uint64_t blob,
                                     const struct header *header)
{
    uint64_t outside = pick(tables, header, "nmethod::_immutable_data");
    uint64_t positions = pick(tables, header, "nmethod::_scopes_pcs_offset");
    uint64_t metadata = pick(tables, header, "nmethod::_metadata_offset");
    if (!outside)
        return (struct debug_parts){ blob + positions,
                                     blob + pick(tables, header, "nmethod::_dependencies_offset"),
                                     pick(tables, header, "CompiledMethod::_scopes_data_begin"),
                                     blob + positions, blob + metadata };
    uint64_t stream = outside + pick(tables, header, "nmethod::_scopes_data_offset");
    uint64_t mutable = pick(tables, header, "CodeBlob::_mutable_data");
    return (struct debug_parts){ outside + positions, stream, stream,
                                 outside + pick(tables, header, "nmethod::_immutable_data_size"),
                                 mutable ? mutable + pick(tables, header, "CodeBlob::_relocation_size")
                                         : blob + pick(tables, header, "CodeBlob::_data_offset") + metadata };
}

static void read_positions(struct hotspot *hotspot, struct debug_parts parts, struct code_draft *draft)
{
    const struct vm_tables *tables = &hotspot->tables;
    uint64_t size = parts.positions_end - parts.positions, stride = vm_size_of(tables, "PcDesc");
    AUTO_FREE uint8_t *entries = memory_copy(tables->memory, parts.positions, size, MAX_DEBUG_BYTES);
    struct debug_reader reader = { hotspot, draft, parts.metadata,
                                   .stream_size = parts.stream_end - parts.stream };
    reader.stream = memory_copy(tables->memory, parts.stream, reader.stream_size, MAX_DEBUG_BYTES);
    for (uint64_t at = 0, last = 0; entries && reader.stream && stride && stride <= size - at; at += stride) {
        uint64_t end = vm_pick(tables, entries + at, stride, "PcDesc::_pc_offset");
        if (end <= last || end > draft->head.size)
            continue;
        last = end;
        uint32_t scope =
            read_scope(&reader, vm_pick(tables, entries + at, stride, "PcDesc::_scope_decode_offset"), 0);
        VEC_PUSH(&draft->positions, (struct jit_position){ (uint32_t)end, scope });
    }
    TABLE_EACH(struct held_method, method, &reader.methods)
        free(method->lines);
    table_free(&reader.methods);
    table_free(&reader.scopes);
    free(reader.stream);
}

void hotspot_describe_blob(struct hotspot *hotspot, const struct code_blob *blob, struct code_draft *draft)
{
    const struct vm_tables *tables = &hotspot->tables;
    struct header header;
    if (!read_header(tables, blob->address, "nmethod", &header))
        return;
    if (!(draft->head.flags & JIT_CODE_FUNCTION)) {
        char name[MEMORY_STRING_SIZE];
        memory_string(tables->memory, pick(tables, &header, "CodeBlob::_name"), name);
        AUTO_FREE char *marked = xasprintf("[%s]", name);
        draft->head.flags |= strcmp(name, "Interpreter") == 0 ? JIT_CODE_PROFILES : 0;
        draft->head.name = jit_log_name(hotspot->log, *name ? marked : NULL);
        return;
    }
    struct held_method method = read_method(hotspot, pick(tables, &header, METHOD_FIELD));
    free(method.lines);
    draft->head.name = method.name;
    draft->head.file = method.file;
    uint64_t tier = pick(tables, &header, "nmethod::_comp_level");
    draft->head.flags |= tier == TIER_LIMITED_PROFILE || tier == TIER_FULL_PROFILE ? JIT_CODE_PROFILES : 0;
    uint64_t entry = pick(tables, &header, "nmethod::_verified_entry_offset")
                         ?: pick(tables, &header, "nmethod::_verified_entry_point") - blob->start;
    draft->head.entry = entry < draft->head.size ? (uint32_t)entry : 0;
    draft->head.frame_from = (uint32_t)pick(tables, &header, "CodeBlob::_frame_complete_offset");
    draft->head.frame_size = 8 * (uint32_t)pick(tables, &header, "CodeBlob::_frame_size");
    read_positions(hotspot, find_parts(tables, blob->address, &header), draft);
}

uint64_t hotspot_blob_method(const struct hotspot *hotspot, const struct code_blob *blob)
{
    return blob->compile_id ? vm_get(&hotspot->tables, blob->address, METHOD_FIELD) : 0;
}

uint32_t hotspot_log_bytecode(struct hotspot *hotspot, uint64_t method, uint32_t index, uint64_t pc,
                              uint64_t time)
{
    struct held_method held = read_method(hotspot, method);
    CLEANUP(code_draft_free)
    struct code_draft draft = { { hotspot->tables.memory->pid, JIT_CODE_BYTECODE, time, pc - 1, .size = 1,
                                  .name = held.name, .file = held.file },
                                xcalloc(1, 1) };
    VEC_PUSH(&draft.scopes, (struct jit_scope){ 0, held.name, held.file, line_at(hotspot, &held, index) });
    VEC_PUSH(&draft.positions, (struct jit_position){ 1, 1 });
    free(held.lines);
    jit_log_code(hotspot->log, &draft);
    return ++hotspot->log->bytecode_count;
}
