// expect: true-sharing guard Restock
// link: -labsl_synchronization
// Abseil's mutex puts each waiter to sleep on a word of the waiter's own.
#include "../chores.h"
#include <absl/synchronization/mutex.h>
#include <thread>
#include <vector>

struct Shelf {
    absl::Mutex guard;
    alignas(64) uint64_t stock = 1;

    __attribute__((noinline)) void Restock()
    {
        absl::MutexLock hold(&guard);
        stock = chore(stock, 30000);
    }
};

int main()
{
    auto *shelf = new Shelf;
    std::vector<std::thread> threads;
    threads.reserve(4);
    for (int i = 0; i < 4; i++)
        threads.emplace_back([shelf] {
            for (int round = 0; round < 5000; round++)
                shelf->Restock();
        });
    for (auto &thread : threads)
        thread.join();
}
