// expect: true-sharing mutex balance
#include "workload.hh"

#include <cstdio>
#include <mutex>

// Four threads take one mutex for each entry. The twin's threads book a batch at a time.
struct alignas(128) Ledger {
    std::mutex mutex;
    long balance = 0;
};

static Ledger ledger;

#ifdef FIXED
constexpr long batch = 100000;
#else
constexpr long batch = 1;
#endif

static long price(long item)
{
    unsigned long hash = item;
    for (int round = 0; round < 8; round++)
        hash = (hash ^ hash >> 29) * 0xbf58476d1ce4e5b9;
    return static_cast<long>(hash % 100);
}

int main(int argc, char **argv)
{
    long items = scaled(argc, argv, 4000000);
    run_threads(4, [items](int) {
        for (long first = 0; first < items; first += batch) {
            long amount = 0;
            for (long item = first; item < first + batch && item < items; item++)
                amount += price(item);
            std::lock_guard<std::mutex> guard(ledger.mutex);
            ledger.balance += amount;
        }
    });
    std::printf("%ld\n", ledger.balance);
}
