// expect: false-sharing flushes
// A counter lies beside the pointer to the virtual table, through which another thread calls.
#include "../chores.h"

#include <atomic>
#include <cstdio>
#include <thread>

struct alignas(128) Sink {
    virtual ~Sink() = default;
    virtual uint64_t accept(uint64_t value) = 0;
#ifdef FIXED
    alignas(128)
#endif
        std::atomic<long> flushes{ 0 };
};

struct HashingSink : Sink {
    uint64_t accept(uint64_t value) override
    {
        return chore(value, 50);
    }
};

int main()
{
    constexpr long ROUNDS = 8000000;
    Sink *volatile sink = new HashingSink;
    Sink *flushed = sink;
    std::thread flusher([flushed] {
        uint64_t state = 1;
        for (long i = 0; i < ROUNDS / 2; i++) {
            state = chore(state, 100);
            flushed->flushes++;
        }
    });
    uint64_t state = 2;
    for (long i = 0; i < ROUNDS; i++)
        state = sink->accept(state);
    flusher.join();
    std::printf("%lu\n", state);
    delete flushed;
}
