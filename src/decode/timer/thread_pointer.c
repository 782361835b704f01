#include "decode/timer/thread_pointer.h"

#include "base/text.h"

#define CONTRADICTED UINT64_MAX

/* Each is 0 until a sample tells. */
struct thread_clues {
    uint64_t key; /* the tid */
    uint64_t loaded, stack_top;
};

static uint64_t agree(uint64_t a, uint64_t b)
{
    return !a ? b : !b || a == b ? a : CONTRADICTED;
}

static void add_clues(struct thread_pointers *pointers, struct thread_clues more)
{
    struct thread_clues *clues = TABLE_GET(&pointers->threads, struct thread_clues, &more.key);
    clues->loaded = agree(clues->loaded, more.loaded);
    clues->stack_top = agree(clues->stack_top, more.stack_top);
}

void thread_pointers_add(struct thread_pointers *pointers, struct resolver *resolver,
                         const struct access *sample, const struct timer_reading *reading,
                         uint64_t stack_pointer)
{
    struct thread_clues clues = { (uint64_t)sample->tid, reading->thread_pointer };
    for (const struct use *use = reading->uses; use < reading->uses + reading->count && !clues.stack_top;
         use++) {
        if (!use->thread_relative)
            continue;
        const struct mapping *stack =
            resolver_thread_stack(resolver, sample->pid, stack_pointer, sample->time);
        const struct image *image = resolver_place(resolver, sample->pid, use->ip, sample->time).image;
        clues.stack_top = stack && image ? stack->end : CONTRADICTED;
        if (stack && image)
            table_add_word(&pointers->images, image->index);
    }
    if (clues.loaded || clues.stack_top)
        add_clues(pointers, clues);
}

void thread_pointers_merge(struct thread_pointers *pointers, const struct thread_pointers *other)
{
    TABLE_EACH(const struct thread_clues, clues, &other->threads)
        add_clues(pointers, *clues);
    TABLE_EACH(const struct table_word, image, &other->images)
        table_add_word(&pointers->images, image->key);
}

void thread_pointers_finish(struct thread_pointers *pointers, const struct trace *trace)
{
    for (uint64_t i = 0; pointers->images.count && i < target_image_count(trace->target); i++) {
        const struct image *image = target_image(trace->target, i);
        if (TABLE_FIND(&pointers->images, struct table_word, &i) ||
            text_starts_with(image->name, "libc.so") || text_starts_with(image->name, "libpthread")) {
            struct thread_layout layout = symbols_thread_layout(trace->symbols, image);
            pointers->layout.descriptor_size =
                agree(pointers->layout.descriptor_size, layout.descriptor_size);
            pointers->layout.alignment = MAX(pointers->layout.alignment, layout.alignment);
        }
    }
}

void thread_pointers_free(struct thread_pointers *pointers)
{
    table_free(&pointers->threads);
    table_free(&pointers->images);
}

static bool is_known(uint64_t clue)
{
    return clue && clue != CONTRADICTED;
}

uint64_t thread_pointers_find(const struct thread_pointers *pointers, int32_t tid)
{
    const struct thread_clues *clues =
        TABLE_FIND(&pointers->threads, struct thread_clues, &(uint64_t){ tid });
    if (!clues || clues->loaded)
        return clues && is_known(clues->loaded) ? clues->loaded : 0;
    if (!is_known(clues->stack_top) || !is_known(pointers->layout.descriptor_size))
        return 0;
    return (clues->stack_top - pointers->layout.descriptor_size) & -pointers->layout.alignment;
}
