// expect: none
// Six workers wait on a condition variable for jobs that seldom come, while two threads compute apart.
#include "../chores.h"
#include <condition_variable>
#include <mutex>
#include <thread>
#include <vector>

static std::mutex guard;
static std::condition_variable has_news;
static int jobs;
static bool is_closed;

static void serve()
{
    std::unique_lock<std::mutex> hold(guard);
    while (has_news.wait(hold, [] { return jobs || is_closed; }), jobs) {
        jobs--;
        hold.unlock();
        chore(1, 20000);
        hold.lock();
    }
}

int main()
{
    std::vector<std::thread> threads;
    threads.reserve(8);
    for (int i = 0; i < 6; i++)
        threads.emplace_back(serve);
    threads.emplace_back([] { chore(1, 500'000'000); });
    for (int i = 0; i < 100; i++) {
        chore(1, 5'000'000);
        std::lock_guard<std::mutex>{ guard }, jobs++; // NOLINT(*unused-value): held to the semicolon
        has_news.notify_one();
    }
    std::lock_guard<std::mutex>{ guard }, is_closed = true; // NOLINT(*unused-value)
    has_news.notify_all();
    for (auto &thread : threads)
        thread.join();
}
