// Two threads count keys in one of TBB's concurrent_hash_map.
#include <tbb/concurrent_hash_map.h>

#include <thread>

int main()
{
    using Map = tbb::concurrent_hash_map<unsigned long, long>;
    Map counts;
    auto count = [&counts](unsigned long state) {
        for (long i = 0; i < 20000000; i++) {
            state ^= state << 13, state ^= state >> 7, state ^= state << 17;
            Map::accessor entry;
            counts.insert(entry, state % 5000);
            entry->second++;
        }
    };
    std::thread other(count, 1);
    count(2);
    other.join();
}
