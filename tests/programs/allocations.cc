// Allocates in every way, and says what the heap log should know: `allocations MODE`.
// Each line is: label, pid, tid, address, size, and a time at which the block was alive.
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <malloc.h>
#include <memory>
#include <string>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>
#include <vector>

#define NOINLINE extern "C" __attribute__((noinline))

namespace
{

struct alignas(256) Wide {
    char bytes[256];
};

__attribute__((noinline)) void tell(const char *label, uintptr_t address, size_t size)
{
    timespec now{};
    clock_gettime(CLOCK_MONOTONIC, &now);
    dprintf(1, "%s %d %d %lu %zu %ld\n", label, getpid(), gettid(), address, size,
            now.tv_sec * 1000000000 + now.tv_nsec);
}

template <typename T> T *tell(const char *label, T *block, size_t size)
{
    tell(label, reinterpret_cast<uintptr_t>(block), size);
    return block;
}

} // namespace

NOINLINE void use_c()
{
    free(tell("malloc", malloc(100), 100));
    free(tell("calloc", calloc(10, 12), 120));
    free(tell("realloc", realloc(tell("before-realloc", malloc(16), 16), 5000), 5000));
    free(tell("reallocarray", reallocarray(nullptr, 7, 9), 63));
    free(tell("aligned_alloc", aligned_alloc(128, 256), 256));
    free(tell("memalign", memalign(64, 70), 70));
    free(tell("valloc", valloc(33), 33));
    free(tell("huge", malloc(5 << 20), 5 << 20));
    void *block = nullptr;
    if (posix_memalign(&block, 512, 90) == 0)
        free(tell("posix_memalign", block, 90));
}

NOINLINE void use_new()
{
    delete tell("new", new long, sizeof(long));
    delete[] tell("new[]", new char[300], 300);
    delete tell("nothrow", new (std::nothrow) int, sizeof(int));
    delete tell("aligned-new", new Wide, sizeof(Wide));
}

NOINLINE void use_containers()
{
    std::vector<int> numbers;
    numbers.push_back(1);
    tell("vector", numbers.data(), sizeof(int));
    auto owned = std::make_unique<double>();
    tell("make_unique", owned.get(), sizeof(double));
}

NOINLINE void use_thread()
{
    free(tell("thread", malloc(48), 48));
}

NOINLINE int fail_to_allocate()
{
    volatile size_t too_much = SIZE_MAX / 2;
    void *kept = malloc(24);
    void *grown = realloc(kept, too_much);
    if (grown || errno != ENOMEM)
        return 1;
    try {
        delete[] tell("impossible", new char[too_much], too_much);
    } catch (const std::bad_alloc &) {
        tell("kept", kept, 24);
        delete[] tell("after-throw", new char[40], 40);
    }
    return 0;
}

NOINLINE void use_fork(char *program)
{
    void *inherited = malloc(200), *dropped = malloc(300);
    auto dropped_address = reinterpret_cast<uintptr_t>(dropped);
    if (fork() == 0) {
        tell("inherited", inherited, 200);
        free(dropped);
        tell("freed-by-child", dropped_address, 300);
        tell("child", malloc(900), 900);
        execl(program, program, "c", nullptr);
    }
    wait(nullptr);
    tell("parent", dropped_address, 300);
}

// Offsets from the first block, around the C library's own allocations for a thread.
NOINLINE void print_layout()
{
    auto *first = static_cast<char *>(malloc(8));
    std::thread([] {}).join();
    for (size_t size = 8; size < 2000; size *= 3)
        dprintf(1, "%td %td\n", static_cast<char *>(malloc(size)) - first, new char[size] - first);
}

NOINLINE void *make(size_t size)
{
    void *volatile block = malloc(size);
    return block;
}

NOINLINE void churn(int rounds)
{
    for (int i = 0; i < rounds; i++)
        free(make(64));
}

NOINLINE void *keep()
{
    void *volatile block = make(64);
    return block;
}

// Among short-lived blocks, some live on: from one call of malloc, at one depth of the stack.
NOINLINE void use_survivors()
{
    for (int i = 0; i < 5; i++) {
        churn(100000);
        void *block = keep();
        usleep(100000);
        tell("survivor", block, 64);
        if (i % 2)
            free(block);
    }
}

// A block is freed and allocated again by another thread, and then comes back to be freed.
NOINLINE void use_return_trip()
{
    std::atomic<void *> there{}, back{};
    std::thread other([&] {
        churn(100000);
        while (!there)
            continue;
        free(there);
        back = keep();
    });
    while (!back) {
        churn(1000);
        if (!there)
            there = make(64);
    }
    auto address = reinterpret_cast<uintptr_t>(back.load());
    void *stays = make(64);
    free(back);
    tell("gone", address, 64);
    tell("stays", stays, 64);
    other.join();
}

// Too many blocks for the log, since each outlives the many that follow it.
NOINLINE void hoard(int rounds)
{
    static void *blocks[1 << 18];
    void *kept = keep(), *dropped = keep();
    auto dropped_address = reinterpret_cast<uintptr_t>(dropped);
    for (int i = 0; i < rounds; i++) {
        for (void *&block : blocks)
            block = make(16);
        for (void *block : blocks)
            free(block);
    }
    free(dropped);
    tell("dropped", dropped_address, 64);
    tell("late", make(64), 64);
    tell("kept", kept, 64);
    usleep(200000);
    free(kept);
}

NOINLINE int allocate(const char *name, char *program)
{
    const std::string mode = name;
    if (mode == "c") {
        use_c();
    } else if (mode == "new") {
        use_new();
    } else if (mode == "containers") {
        use_containers();
    } else if (mode == "threads") {
        for (int i = 0; i < 3; i++)
            std::thread(use_thread).join();
    } else if (mode == "fork") {
        use_fork(program);
    } else if (mode == "layout") {
        print_layout();
    } else if (mode == "survivors") {
        use_survivors();
    } else if (mode == "return-trip") {
        use_return_trip();
    } else if (mode == "hoard" || mode == "small-hoard") {
        hoard(mode == "hoard" ? 24 : 1);
    } else if (mode == "killed") {
        for (int i = 0; i < 100000; i++)
            free(*std::make_unique<void *volatile>(malloc(64)));
        tell("last", malloc(77), 77);
        raise(SIGKILL);
    } else {
        return fail_to_allocate();
    }
    return 0;
}

int main(int argc, char **argv)
{
    return allocate(argv[1], argv[0]);
}
