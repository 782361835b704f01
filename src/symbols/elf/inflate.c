#include "symbols/elf/inflate.h"

#include "base/bounds.h"
#include "base/parallel.h"
#include "base/text.h"

#include <libdeflate.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <zstd.h>

enum {
    COMPRESSION_ZSTD = 2, /* ELFCOMPRESS_ZSTD, which older headers lack */
    HUGE_PAGE_BYTES = 2 << 20,
};

struct job {
    Elf_Scn *section;
    GElf_Chdr header;
    const uint8_t *packed;
    size_t packed_size;
    void *bytes; /* NULL if it failed */
};

struct jobs {
    VEC(struct job) list;
    atomic_size_t next;
};

static void *allocate(size_t size)
{
    void *bytes;
    if (size < HUGE_PAGE_BYTES)
        return malloc(size);
    if (posix_memalign(&bytes, HUGE_PAGE_BYTES, size) != 0)
        return NULL;
    madvise(bytes, size, MADV_HUGEPAGE);
    return bytes;
}

static bool inflate(const struct job *job)
{
    size_t size = job->header.ch_size;
    if (job->header.ch_type == COMPRESSION_ZSTD)
        return ZSTD_decompress(job->bytes, size, job->packed, job->packed_size) == size;
    struct libdeflate_decompressor *decompressor = libdeflate_alloc_decompressor();
    bool done = decompressor && job->header.ch_type == ELFCOMPRESS_ZLIB &&
                libdeflate_zlib_decompress(decompressor, job->packed, job->packed_size, job->bytes, size,
                                           NULL) == LIBDEFLATE_SUCCESS;
    libdeflate_free_decompressor(decompressor);
    return done;
}

static void work(void *context, unsigned worker)
{
    struct jobs *jobs = context;
    for (size_t i; (i = jobs->next++) < jobs->list.count;) {
        struct job *job = &jobs->list.items[i];
        job->bytes = allocate(job->header.ch_size);
        if (job->bytes && !inflate(job)) {
            free(job->bytes);
            job->bytes = NULL;
        }
    }
}

static bool prepare(Elf *elf, Elf_Scn *section, struct job *job)
{
    GElf_Shdr header;
    size_t names;
    if (!gelf_getshdr(section, &header) || elf_getshdrstrndx(elf, &names) != 0)
        return false;
    const char *name = elf_strptr(elf, names, header.sh_name);
    if (!name || !text_starts_with(name, ".debug_") || !gelf_getchdr(section, &job->header))
        return false;
    const Elf_Data *data = elf_getdata(section, NULL);
    size_t skipped = gelf_fsize(elf, ELF_T_CHDR, 1, EV_CURRENT);
    job->section = section;
    job->packed = (const uint8_t *)data->d_buf + skipped;
    job->packed_size = data->d_size - skipped;
    return job->header.ch_size && job->header.ch_size / MAX_DECOMPRESSION_RATIO <= job->packed_size;
}

static void replace(elf_buffers *buffers, const struct job *job)
{
    GElf_Shdr header;
    Elf_Data *data = elf_getdata(job->section, NULL);
    VEC_PUSH(buffers, job->bytes);
    gelf_getshdr(job->section, &header);
    header.sh_flags &= ~(uint64_t)SHF_COMPRESSED;
    /* Older versions of libdw read a section's converted data, and newer ones its raw data. */
    Elf_Data *raw = elf_rawdata(job->section, NULL);
    if (raw && gelf_update_shdr(job->section, &header))
        *raw = *data =
            (Elf_Data){ job->bytes, ELF_T_BYTE, data->d_version, job->header.ch_size, .d_align = 1 };
}

static int largest_first(const void *left, const void *right)
{
    return COMPARE(((const struct job *)right)->packed_size, ((const struct job *)left)->packed_size);
}

void inflate_debug_sections(Elf *elf, elf_buffers *buffers)
{
    struct jobs jobs = { 0 };
    struct job job = { 0 };
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
        if (prepare(elf, section, &job))
            VEC_PUSH(&jobs.list, job);
    VEC_SORT(&jobs.list, largest_first);
    if (jobs.list.count)
        parallel_run((unsigned)MIN(jobs.list.count, MIN(parallel_cpu_count(), 4)), work, &jobs);
    VEC_EACH(done, &jobs.list)
        if (done->bytes)
            replace(buffers, done);
    VEC_FREE(&jobs.list);
}
