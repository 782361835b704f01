#include "record/kernel/text.h"

#include "base/file.h"

#include <linux/bpf.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    PAGE_BYTES = 4096
};

struct text_page {
    uint64_t key;
    bool is_read;
    uint8_t bytes[PAGE_BYTES];
};

static int call_bpf(enum bpf_cmd command, union bpf_attr *attr)
{
    return (int)syscall(SYS_bpf, command, attr, sizeof *attr);
}

/* The kernel refuses a request in which a byte that it does not use is set. */
static union bpf_attr *cleared(union bpf_attr *attr)
{
    return memset(attr, 0, sizeof *attr);
}

/* It is never attached to anything: c2c runs it itself, with the page's address as its argument. */
static void load_program(struct kernel_text *text)
{
    union bpf_attr attr;
    cleared(&attr)->map_type = BPF_MAP_TYPE_ARRAY;
    attr.key_size = sizeof(uint32_t);
    attr.value_size = PAGE_BYTES;
    attr.max_entries = 1;
    text->map = call_bpf(BPF_MAP_CREATE, &attr);
    const struct bpf_insn copy[] = {
        { BPF_LDX | BPF_MEM | BPF_DW, BPF_REG_3, BPF_REG_1 },
        { BPF_LD | BPF_DW, BPF_REG_1, BPF_PSEUDO_MAP_VALUE, .imm = text->map },
        { 0 },
        { BPF_ALU64 | BPF_MOV, BPF_REG_2, .imm = PAGE_BYTES },
        { BPF_JMP | BPF_CALL, .imm = BPF_FUNC_probe_read_kernel },
        { BPF_JMP | BPF_EXIT },
    };
    cleared(&attr)->prog_type = BPF_PROG_TYPE_RAW_TRACEPOINT;
    attr.insns = (uintptr_t)copy;
    attr.insn_cnt = ARRAY_SIZE(copy);
    attr.license = (uintptr_t)"GPL";
    text->program = text->map < 0 ? -1 : call_bpf(BPF_PROG_LOAD, &attr);
}

bool kernel_text_open(struct kernel_text *text)
{
    *text = (struct kernel_text){ file_open_regular("/proc/kcore"), .program = -1, .map = -1 };
    elf_version(EV_CURRENT);
    if (text->core < 0)
        load_program(text);
    else
        text->segments = elf_begin(text->core, ELF_C_READ, NULL);
    return text->segments || text->program >= 0;
}

void kernel_text_close(struct kernel_text *text)
{
    elf_end(text->segments);
    file_close(&text->core);
    file_close(&text->program);
    file_close(&text->map);
    table_free(&text->pages);
}

static bool read_from_core(const struct kernel_text *text, struct text_page *page)
{
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(text->segments, i, &segment); i++)
        if (segment.p_type == PT_LOAD && page->key - segment.p_vaddr < segment.p_filesz)
            return file_read_at(text->core, page->bytes, PAGE_BYTES,
                                segment.p_offset + (page->key - segment.p_vaddr)) == PAGE_BYTES;
    return false;
}

static bool read_by_program(const struct kernel_text *text, struct text_page *page)
{
    union bpf_attr attr;
    cleared(&attr)->test.prog_fd = (uint32_t)text->program;
    attr.test.ctx_in = (uintptr_t)&page->key;
    attr.test.ctx_size_in = sizeof page->key;
    if (call_bpf(BPF_PROG_TEST_RUN, &attr) != 0 || attr.test.retval)
        return false;
    uint32_t index = 0;
    cleared(&attr)->map_fd = (uint32_t)text->map;
    attr.key = (uintptr_t)&index;
    attr.value = (uintptr_t)page->bytes;
    return call_bpf(BPF_MAP_LOOKUP_ELEM, &attr) == 0;
}

bool kernel_text_read(struct kernel_text *text, uint64_t address, uint8_t *bytes, size_t size)
{
    for (size_t done = 0, part; done < size; done += part) {
        uint64_t offset = (address + done) % PAGE_BYTES, start = address + done - offset;
        struct text_page *page = TABLE_GET(&text->pages, struct text_page, &start);
        page->is_read = page->is_read || (text->segments ? read_from_core : read_by_program)(text, page);
        if (!page->is_read)
            return false;
        part = MIN(size - done, PAGE_BYTES - offset);
        memcpy(bytes + done, page->bytes + offset, part);
    }
    return true;
}
