// See pointers.c.
#include <array>
#include <atomic>
#include <memory>
#include <vector>

namespace app
{
struct Base {
    long serial;
    char mark;
};

struct Slot {
    std::atomic<long> hits;
    long misses;
};

struct Queue : Base {
    std::atomic<unsigned long> head, tail;
    std::array<Slot, 4> slots;
    std::vector<Slot> more;
    std::unique_ptr<Slot> owned;
    void push();
};

// clang describes a class only where it is constructed.
std::unique_ptr<Queue> make()
{
    return std::make_unique<Queue>();
}

void Queue::push()
{
    tail.fetch_add(1, std::memory_order_relaxed); // want: app::Queue, tail, this
}

void inherited(Queue &queue)
{
    queue.serial++; // want: app::Queue, serial, queue
}

// Unoptimised code calls the library, and knows only what that returns.

void in_array(Queue *queue, int i)
{
    queue->slots[i].misses++; // want: app::Queue, slots[].misses, queue | app::Slot, misses, *
}

void in_vector(Queue *queue, int i)
{
    queue->more[i].misses++; // want: app::Queue, more, queue; app::Slot[], misses, * | app::Slot, misses, *
}

void in_unique_ptr(Queue *queue)
{
    queue->owned->misses++; // want: app::Queue, owned, queue; app::Slot, misses, * | app::Slot, misses, *
}
} // namespace app
