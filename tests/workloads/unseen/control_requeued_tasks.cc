// expect: none
// Three workers run tasks for a slice of about 200 us each, and put them back. A task is cancelled by an
// atomic flag, which its worker keeps looking at, beside its progress.
#include "../chores.h"

#include <atomic>
#include <deque>
#include <mutex>
#include <thread>
#include <vector>

struct alignas(128) Task {
    std::atomic<bool> cancelled{ false };
    std::atomic<long> progress{ 0 };
    uint64_t state = 1;

    void run_slice()
    {
        for (int i = 0; i < 20000 && !cancelled; i++) {
            state = chore(state, 4);
            progress++;
        }
    }
};

int main()
{
    std::vector<Task> tasks(7);
    std::deque<Task *> ready;
    std::mutex lock;
    for (Task &task : tasks)
        ready.push_back(&task);
    std::vector<std::thread> workers(3);
    for (std::thread &worker : workers) {
        worker = std::thread([&] {
            Task *task = nullptr;
            for (int slice = 0; slice < 3500; slice++) {
                {
                    std::lock_guard<std::mutex> guard(lock);
                    if (task)
                        ready.push_back(task);
                    task = ready.front();
                    ready.pop_front();
                }
                task->run_slice();
            }
        });
    }
    for (std::thread &worker : workers)
        worker.join();
}
