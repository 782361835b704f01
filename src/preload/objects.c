#include "preload/objects.h"

#include "preload/next.h"
#include "preload/system.h"

#include <dlfcn.h>
#include <link.h>

enum {
    MAX_INITIAL_OBJECTS = 1024,
};

struct object_range {
    uintptr_t start, end;
    const uint8_t *unwind_index;
};

struct object_search {
    uintptr_t address;
    const uint8_t *unwind_index;
};

/* Written only by objects_start. */
static _Alignas(128) struct {
    int (*find_object)(void *address, void *result);
    long pid;
    size_t initial_count;
    struct object_range initial[MAX_INITIAL_OBJECTS]; /* these are never unloaded */
} objects;

static struct object_range range_of(const struct dl_phdr_info *object)
{
    struct object_range range = { .start = UINTPTR_MAX };
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        uintptr_t start = object->dlpi_addr + segment->p_vaddr, end = start + segment->p_memsz;
        if (segment->p_type == PT_GNU_EH_FRAME)
            range.unwind_index = (const uint8_t *)start;
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X) {
            range.start = start < range.start ? start : range.start;
            range.end = end > range.end ? end : range.end;
        }
    }
    return range;
}

static bool holds(struct object_range range, uintptr_t address)
{
    return address >= range.start && address < range.end;
}

static int remember(struct dl_phdr_info *object, size_t size, void *context)
{
    objects.initial[objects.initial_count++] = range_of(object);
    return objects.initial_count == MAX_INITIAL_OBJECTS;
}

static int match(struct dl_phdr_info *object, size_t size, void *context)
{
    struct object_search *search = context;
    struct object_range range = range_of(object);
    if (!holds(range, search->address))
        return false;
    search->unwind_index = range.unwind_index;
    return true;
}

void objects_start(void)
{
#ifdef DLFO_EH_SEGMENT_TYPE
    objects.find_object = next_definition("_dl_find_object");
#endif
    if (objects.find_object)
        return;
    objects.pid = SYSTEM_CALL(SYS_getpid);
    dl_iterate_phdr(remember, NULL);
}

const uint8_t *objects_unwind_index(uintptr_t address)
{
#ifdef DLFO_EH_SEGMENT_TYPE
    struct dl_find_object object;
    if (objects.find_object)
        return objects.find_object((void *)address, &object) == 0 ? object.dlfo_eh_frame : NULL;
#endif
    for (size_t i = 0; i < objects.initial_count; i++)
        if (holds(objects.initial[i], address))
            return objects.initial[i].unwind_index;
    /* dl_iterate_phdr takes a lock, and after a fork the thread that held it may be gone. */
    struct object_search search = { address };
    if (SYSTEM_CALL(SYS_getpid) == objects.pid)
        dl_iterate_phdr(match, &search);
    return search.unwind_index;
}
