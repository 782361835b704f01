// expect: true-sharing
#include "workload.hh"

#include <cstdio>
#include <memory>

struct Settings {
    alignas(128) long limit = 1000;
};

// Passing the pointer by value counts a reference up and down for each request.
#ifdef FIXED
using SettingsArgument = const std::shared_ptr<const Settings> &;
#else
using SettingsArgument = std::shared_ptr<const Settings>;
#endif

// NOLINTNEXTLINE(performance-unnecessary-value-param): that is the fault on show
static __attribute__((noinline)) bool admit(SettingsArgument settings, long request)
{
    return request * 7919 % 4096 < settings->limit;
}

int main(int argc, char **argv)
{
    long requests = scaled(argc, argv, 10000000);
    auto settings = std::make_shared<const Settings>();
    run_threads(2, [requests, &settings](int) {
        // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): as a worker would hold one
        std::shared_ptr<const Settings> mine = settings;
        long admitted = 0;
        for (long request = 0; request < requests; request++)
            admitted += admit(mine, request);
        std::printf("%ld\n", admitted);
    });
}
