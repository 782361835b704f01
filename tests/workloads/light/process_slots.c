// expect: false-sharing
// Two processes count requests in their own slots of one shared page, as forking servers do.
#include "../workload.h"

#include "../chores.h"

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

struct slot {
    APART atomic_long requests;
};

int main(int argc, char **argv)
{
    struct slot *board = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    int id = fork() == 0;
    pin(id);
    uint64_t state = 3 + id;
    for (long rounds = scaled(argc, argv, 2000000); rounds > 0; rounds--) {
        state = chore(state, 220);
        board[id].requests++;
    }
    wait(NULL);
}
