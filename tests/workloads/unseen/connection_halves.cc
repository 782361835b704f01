// expect: false-sharing Connection bytes_in bytes_out
// One thread receives on all connections, and another sends. Each keeps its half of every connection.
#include "../chores.h"

#include <atomic>
#include <cstdlib>
#include <memory>
#include <thread>
#include <vector>

#ifdef FIXED
#define HALF alignas(128)
#else
#define HALF
#endif

struct alignas(64) Connection {
    std::atomic<long> bytes_in{ 0 };
    long packets_in = 0;
    HALF std::atomic<long> bytes_out{ 0 };
    long packets_out = 0;

    __attribute__((noinline)) void received(long size)
    {
        bytes_in += size;
        packets_in++;
    }
    __attribute__((noinline)) void sent(long size)
    {
        bytes_out += size;
        packets_out++;
    }
};

static long scaled(int argc, char **argv, long rounds)
{
    return argc > 1 ? (long)(atof(argv[1]) * (double)rounds) : rounds;
}

int main(int argc, char **argv)
{
    std::vector<std::unique_ptr<Connection>> connections(128);
    for (auto &connection : connections)
        connection = std::make_unique<Connection>();
    auto serve = [&, rounds = scaled(argc, argv, 20000000)](uint64_t state, auto note) {
        const auto *all = connections.data();
        for (long i = 0; i < rounds; i++) {
            state = chore(state, 16);
            note(*all[state % 128], (long)(state >> 54));
        }
    };
    std::thread receiver(serve, 1, [](Connection &connection, long size) { connection.received(size); });
    std::thread sender(serve, 2, [](Connection &connection, long size) { connection.sent(size); });
    receiver.join();
    sender.join();
}
