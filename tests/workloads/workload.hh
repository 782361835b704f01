// Common to the C++ workloads: see workload.h.
#pragma once

#include <cstdlib>
#include <thread>
#include <vector>

#ifdef FIXED
#define APART alignas(128)
#else
#define APART
#endif

inline long scaled(int argc, char **argv, long rounds)
{
    return argc > 1 ? static_cast<long>(std::atof(argv[1]) * static_cast<double>(rounds)) : rounds;
}

// Calls work(0) to work(count - 1), each on a thread that the scheduler is free to place.
template <typename Work> void run_threads(int count, Work work)
{
    std::vector<std::thread> threads;
    threads.reserve(count);
    for (int id = 0; id < count; id++)
        threads.emplace_back(work, id);
    for (std::thread &thread : threads)
        thread.join();
}
