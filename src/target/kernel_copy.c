#include "target/kernel_copy.h"

static const uint8_t *take_padded(struct cursor *rest, uint32_t size)
{
    return cursor_take(rest, (size + UINT64_C(7)) / 8, 8);
}

static bool read_function(struct kernel_copy *copy, struct cursor *rest, uint64_t *end)
{
    const struct kernel_function_head *head = (const void *)cursor_take(rest, 1, sizeof *head);
    if (!head)
        return false;
    const char *name = (const char *)take_padded(rest, head->name_size);
    const uint8_t *code = take_padded(rest, head->code_size);
    if (rest->overrun || !head->name_size || name[head->name_size - 1] || head->address < *end ||
        (head->code_size && head->code_size != head->size) ||
        __builtin_add_overflow(head->address, head->size, end))
        return false;
    VEC_PUSH(&copy->functions, (struct kernel_function){ head->address, head->size, name,
                                                         head->code_size ? code : NULL, head->prototype });
    return true;
}

void kernel_copy_read(struct kernel_copy *copy, const struct recording *recording, struct notes *notes)
{
    const struct text *bytes = &recording->kernel_copy;
    if (!bytes->length)
        return;
    struct cursor rest = cursor_over(bytes->chars, bytes->length, false);
    const struct kernel_copy_head *head = (const void *)cursor_take(&rest, 1, sizeof *head);
    uint64_t end = 0;
    while (head && copy->functions.count < head->function_count && read_function(copy, &rest, &end))
        continue;
    if (head && copy->functions.count == head->function_count) {
        copy->head = *head;
        copy->types = rest;
    } else if (!recording->incomplete) {
        notes_add(notes, NOTE_WARNING,
                  "%s: its copy of the kernel's code is damaged, so some of that is not examined; copy the "
                  "file again",
                  recording->name);
    }
}

const struct kernel_function *kernel_copy_find(const struct kernel_copy *copy, uint64_t address)
{
    const struct kernel_function *functions = copy->functions.items;
    size_t low = 0;
    for (size_t high = copy->functions.count; low < high;) {
        size_t middle = (low + high) / 2;
        if (functions[middle].address <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low && address - functions[low - 1].address < functions[low - 1].size ? &functions[low - 1] : NULL;
}
