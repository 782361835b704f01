/* Variables of many shapes. Never run, only compiled. */
#include <pthread.h>
#include <stdatomic.h>

typedef struct {
    int hits, misses;
} stats_t;

struct pool {
    char mark;
    atomic_long users;
    pthread_mutex_t lock;
    struct {
        long id;
        stats_t stats;
    } workers[4];
    short grid[2][4];
    union {
        long number;
        char padding[16];
    };
    unsigned low : 4, high : 4, wide : 8;
};

struct __attribute__((packed)) header {
    char kind;
    long length;
};

struct pool pool;
_Alignas(64) long initialised = 1;
struct header header;
long far_in_bss[1 << 16];

long *next_ticket(void)
{
    static long tickets;
    return &tickets;
}

int main(void)
{
    return 0;
}
