// expect: false-sharing bytes_in limit
/* Thousands of objects of one type. Each is contended too seldom to show on its own. */
#include "../workload.h"
#include <stdint.h>

enum {
    SESSIONS = 2048
};

struct session {
    LINE_ALIGNED volatile long bytes_in;
    APART volatile long limit;
};

static struct session *sessions;
static volatile long sink;

static inline struct session *next_session(uint64_t *state)
{
    for (int i = 0; i < 3; i++)
        *state ^= *state << 13, *state ^= *state >> 7, *state ^= *state << 17;
    return &sessions[*state % SESSIONS];
}

static void receive(int id, long rounds)
{
    uint64_t state = 11 + id;
    for (long i = 0; i < rounds; i++)
        __atomic_fetch_add(&next_session(&state)->bytes_in, 1, __ATOMIC_RELAXED);
}

static void admit(int id, long rounds)
{
    uint64_t state = 97 + id;
    for (long i = 0; i < rounds; i++)
        state += next_session(&state)->limit;
    sink = state;
}

int main(int argc, char **argv)
{
    sessions = aligned_alloc(128, SESSIONS * sizeof *sessions);
    for (int i = 0; i < SESSIONS; i++)
        sessions[i] = (struct session){ 0, 2 };
    run_pair(receive, admit, scaled(argc, argv, 60000000));
}
