#include "decode/time_order.h"

enum {
    WINDOW_PER_CPU = 1 << 16, /* events: those in a few rings */
    MOST_WINDOW = 1 << 22,
};

static int compare_events(const void *left, const void *right)
{
    const struct task_event *a = left, *b = right;
    return COMPARE(a->time, b->time) ?: COMPARE((int32_t)(a->serial - b->serial), 0);
}

static void pass_earliest(struct time_order *order, size_t count)
{
    if (!count)
        return;
    VEC_SORT(&order->window, compare_events);
    for (size_t i = 0; i < count; i++)
        order->take(order->context, &order->window.items[i]);
    order->window.count -= count;
    memmove(order->window.items, order->window.items + count,
            order->window.count * sizeof *order->window.items);
}

void time_order_add(struct time_order *order, struct task_event event)
{
    event.serial = (uint32_t)order->count++;
    VEC_PUSH(&order->window, event);
    size_t kept = MIN(WINDOW_PER_CPU * MAX(order->cpu_count, 1), MOST_WINDOW);
    if (order->window.count == 2 * kept)
        pass_earliest(order, kept);
}

void time_order_finish(struct time_order *order)
{
    pass_earliest(order, order->window.count);
}

void time_order_free(struct time_order *order)
{
    VEC_FREE(&order->window);
}
