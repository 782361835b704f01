// lock_kinds KIND: threads wait in one way for a third of a second. It prints the time in its lock calls, by
// a clock around each, as a percentage of that and the CPU time together.
#include <atomic>
#include <condition_variable>
#include <cstdio>
#include <mutex>
#include <pthread.h>
#include <semaphore.h>
#include <shared_mutex>
#include <string>
#include <sys/mman.h>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>
#include <vector>

#define APART __attribute__((noinline))

constexpr int ROUNDS = 100;

struct Shared {
    pthread_mutex_t between_processes;
    std::atomic<long> waited, ran;
};

struct Account {
    long balance[20];
    std::mutex guard;
};

static Shared *shared;
static std::mutex plain;
static std::shared_mutex readers_and_writer;

static long now(clockid_t clock = CLOCK_MONOTONIC)
{
    timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

struct Stopwatch {
    long start = now(), cpu = now(CLOCK_THREAD_CPUTIME_ID);
    void stop() const
    {
        shared->waited += now() - start - (now(CLOCK_THREAD_CPUTIME_ID) - cpu);
    }
};

APART static void crunch()
{
    for (long end = now() + 2000000; now() < end;)
        for (volatile long i = 0; i < 50000; i = i + 1) {
        }
}

APART static void nap()
{
    usleep(2000);
    asm volatile(""); // so that the call is no jump
}

// The pause lets the other thread have its turn.
#define TAKE(lock, work, unlock)                   \
    for (int round = 0; round < ROUNDS; round++) { \
        Stopwatch watch;                           \
        lock;                                      \
        watch.stop();                              \
        work;                                      \
        unlock;                                    \
        usleep(300);                               \
    }

APART static void take_mutex(){ TAKE(plain.lock(), crunch(), plain.unlock()) }

APART static void take_and_nap()
{
    TAKE(plain.lock(), nap(), plain.unlock(); crunch())
}

APART static void take_member(Account *account){ TAKE(account -> guard.lock(), crunch(),
                                                      account->guard.unlock()) }

APART static void take_to_write(){ TAKE(readers_and_writer.lock(), crunch(), readers_and_writer.unlock()) }

APART static void take_to_read(){ TAKE(readers_and_writer.lock_shared(), crunch(),
                                       readers_and_writer.unlock_shared()) }

APART static void take_between_processes()
{
    TAKE(pthread_mutex_lock(&shared->between_processes), crunch(),
         pthread_mutex_unlock(&shared->between_processes))
}

static pthread_barrier_t barrier;
static sem_t turns[2];

static void wait_for_work(int id)
{
    for (int round = 0; round < ROUNDS; round++) {
        if (id == round % 2) {
            crunch();
            sem_post(&turns[!id]);
        } else {
            sem_wait(&turns[id]);
        }
        for (int i = 0; i <= id; i++)
            crunch();
        pthread_barrier_wait(&barrier);
    }
}

// Each thread also idles on a condition variable, for about as long as it waits for the lock.
APART static void take_and_idle()
{
    std::mutex own;
    std::condition_variable never;
    std::unique_lock<std::mutex> held(own);
    TAKE(plain.lock(), crunch(), plain.unlock(); never.wait_for(held, std::chrono::microseconds(1000)))
}

// The waiter is woken while the other thread still has the mutex, as if that one had lost its CPU.
APART static void signal_or_await(int id)
{
    static std::condition_variable ready;
    static int rounds;
    if (id) {
        std::unique_lock<std::mutex> held(plain);
        ready.wait(held, [] { return rounds == ROUNDS; });
    }
    for (int round = 0; !id && round < ROUNDS; round++) {
        nap();
        std::lock_guard<std::mutex> held(plain);
        rounds++;
        ready.notify_one();
        crunch();
    }
}

static void work(const std::string &kind, int id, Account *account)
{
    if (kind == "mutex")
        take_mutex();
    else if (kind == "nap")
        take_and_nap();
    else if (kind == "member")
        take_member(account);
    else if (kind == "rwlock")
        id ? take_to_read() : take_to_write();
    else if (kind == "processes")
        take_between_processes();
    else if (kind == "signal")
        signal_or_await(id);
    else if (kind == "idle")
        take_and_idle();
    else
        wait_for_work(id);
    shared->ran += now(CLOCK_THREAD_CPUTIME_ID);
}

int main(int, char **argv)
{
    std::string kind = argv[1];
    shared = static_cast<Shared *>(
        mmap(nullptr, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutex_init(&shared->between_processes, &attributes);
    pthread_barrier_init(&barrier, nullptr, 2);
    sem_init(&turns[0], 0, 0);
    sem_init(&turns[1], 0, 0);
    std::vector<Account> accounts(1);
    if (kind == "processes") {
        pid_t child = fork();
        work(kind, !child, accounts.data());
        if (!child)
            return 0;
        wait(nullptr);
    } else {
        std::vector<std::thread> threads;
        for (int id = 0; id < (kind == "idle" || kind == "nap" ? 3 : 2); id++)
            // NOLINTNEXTLINE(performance-inefficient-vector-operation): three threads at most
            threads.emplace_back(work, kind, id, accounts.data());
        for (std::thread &thread : threads)
            thread.join();
    }
    std::printf("%f\n", 100.0 * shared->waited / (shared->waited + shared->ran));
}
