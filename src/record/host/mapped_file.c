#include "record/host/mapped_file.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/table.h"
#include "symbols/elf/file.h"

#include <elfutils/libdwelf.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

/* Devices are not compared: btrfs and overlayfs show others than the kernel records. overlayfs may also show
 * another inode, so there a file at the recorded path counts if it has not changed lately. */
static bool is_the_file(int fd, const struct mmap2_body *mapping, bool by_path, int64_t since)
{
    struct stat status;
    struct statfs system;
    if (fstat(fd, &status) != 0)
        return false;
    if (status.st_ino == mapping->file.inode)
        return true;
    return by_path && fstatfs(fd, &system) == 0 && system.f_type == OVERLAYFS_SUPER_MAGIC &&
           status.st_ctime <= since;
}

int mapped_file_open(const struct mmap2_body *mapping, const char *path, int64_t since)
{
    AUTO_FREE char *in_its_root = xasprintf("/proc/%d/root%s", mapping->tid, path);
    AUTO_FREE char *program = xasprintf("/proc/%d/exe", mapping->tid);
    AUTO_FREE char *by_address = xasprintf("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, mapping->pid,
                                           mapping->start, mapping->start + mapping->size);
    const char *const candidates[] = { in_its_root, path, program, by_address };
    for (size_t i = 0; i < ARRAY_SIZE(candidates); i++) {
        int fd = file_open_regular(candidates[i]);
        if (fd >= 0 && is_the_file(fd, mapping, candidates[i] == in_its_root || candidates[i] == path, since))
            return fd;
        file_close(&fd);
    }
    return -1;
}

struct build_id mapped_file_made_up_id(const void *bytes, size_t size)
{
    uint64_t words[2] = { hash_bytes(bytes, size) };
    words[1] = hash_mix(words[0], size);
    struct build_id id = { .size = sizeof words };
    memcpy(id.bytes, words, sizeof words);
    return id;
}

static bool is_program(Elf *elf)
{
    GElf_Ehdr header;
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
        if (segment.p_type == PT_INTERP)
            return true;
    return gelf_getehdr(elf, &header) && header.e_type == ET_EXEC;
}

struct file_identity mapped_file_identify(int fd)
{
    struct stat status = { 0 };
    fstat(fd, &status);
    uint64_t facts[] = { status.st_dev, status.st_ino, status.st_size, status.st_mtim.tv_sec,
                         status.st_mtim.tv_nsec };
    struct file_identity identity = { .id = mapped_file_made_up_id(facts, sizeof facts),
                                      .written = clock_ns_of(status.st_mtim) };

    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
    identity.is_elf = elf && elf_kind(elf) == ELF_K_ELF;
    identity.is_program = identity.is_elf && is_program(elf);
    const void *bytes;
    ssize_t size = identity.is_elf ? dwelf_elf_gnu_build_id(elf, &bytes) : 0;
    if (size > 0) {
        identity.has_build_id = true;
        identity.id = (struct build_id){ .size = (uint8_t)MIN(size, BUILD_ID_MAX) };
        memcpy(identity.id.bytes, bytes, identity.id.size);
    }
    elf_end(elf);
    return identity;
}

int mapped_file_open_debug(int32_t pid, const struct build_id *id)
{
    struct build_id_text text = build_id_text(id);
    AUTO_FREE char *here = xasprintf("/usr/lib/debug/.build-id/%.2s/%s.debug", text.digits, text.digits + 2);
    AUTO_FREE char *there = xasprintf("/proc/%d/root%s", pid, here);
    struct stat status;
    int fd = stat(here, &status) == 0 ? -1 : file_open_regular(there);
    if (fd >= 0) {
        struct file_identity identity = mapped_file_identify(fd);
        if (!build_id_matches(id, &identity.id))
            file_close(&fd);
    }
    return fd;
}
