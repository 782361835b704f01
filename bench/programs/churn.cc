// Allocation-heavy work: `churn THREADS` replaces the strings of a map, 2,000,000 allocations a thread.
#include <cstdlib>
#include <map>
#include <string>
#include <thread>
#include <vector>

static void churn()
{
    std::map<unsigned, std::string> names;
    for (unsigned i = 0; i < 1000000; i++) {
        unsigned key = i * 2654435761U % 1000;
        names.erase(key);
        names.emplace(key, std::string(20 + i % 100, 'x'));
    }
}

int main(int argc, char **argv)
{
    std::vector<std::thread> threads(std::strtoul(argv[1], nullptr, 10));
    for (std::thread &thread : threads)
        thread = std::thread(churn);
    for (std::thread &thread : threads)
        thread.join();
}
