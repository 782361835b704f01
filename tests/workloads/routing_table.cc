// expect: false-sharing shift_ seed_ logged_
#include "workload.hh"

#include <atomic>
#include <cstdio>
#include <memory>

// One thread only reads the settings of a base class. Another counts in the class derived from it.
class Hasher
{
  public:
    Hasher(unsigned long seed, unsigned shift) : seed_(seed), shift_(shift)
    {
    }

    __attribute__((noinline)) unsigned long bucket(unsigned long key) const
    {
        return (key ^ seed_) * 0x9e3779b97f4a7c15 >> shift_;
    }

  private:
    unsigned long seed_;
    unsigned shift_;
};

class alignas(128) Router : public Hasher
{
  public:
    using Hasher::Hasher;

    __attribute__((noinline)) void log(unsigned long bytes)
    {
        logged_.fetch_add(bytes, std::memory_order_relaxed);
    }

  private:
    APART std::atomic<unsigned long> logged_{ 0 };
};

int main(int argc, char **argv)
{
    long rounds = scaled(argc, argv, 30000000);
    auto owner = std::make_unique<Router>(argc, 40);
    run_threads(2, [rounds, router = owner.get()](int id) {
        unsigned long key = 1;
        for (long i = 0; i < rounds; i++) {
            if (id == 0)
                router->log(i & 1023);
            else
                key += router->bucket(router->bucket(key) + i);
        }
        std::printf("%lu\n", key);
    });
}
