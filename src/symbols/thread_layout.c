#include "symbols/thread_layout.h"

#include "base/cursor.h"
#include "symbols/binary.h"

enum {
    DESCRIPTOR_ALIGNMENT = 64
};

struct thread_layout symbols_thread_layout(struct symbols *symbols, const struct image *image)
{
    SYMBOLS_LOCK(symbols);
    struct thread_layout layout = { .alignment = DESCRIPTOR_ALIGNMENT };
    struct binary *binary = binary_of(symbols, image);
    if (!binary || !binary->file)
        return layout;
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(binary->file->elf, i, &segment); i++) {
        if (segment.p_type != PT_TLS)
            continue;
        layout.alignment = MAX(layout.alignment, segment.p_align);
        layout.storage_size = segment.p_memsz;
    }
    /* glibc states it for debuggers. */
    const struct symtab_entry *stated = symtab_find_name(binary_symtab(binary), "_thread_db_sizeof_pthread");
    size_t size;
    const uint8_t *bytes = stated ? symbols_constants(symbols, image, stated->start, &size) : NULL;
    if (bytes && size >= sizeof(uint32_t))
        layout.descriptor_size = load_u32(bytes, elf_file_is_swapped(binary->file));
    return layout;
}
