/* expect: false-sharing sequence bytes_sent */
#include "workload.h"
#include <stdint.h>
#include <string.h>

/* Each connection is as large as a line, but the array does not begin on one. */
struct connection {
    APART uint64_t sequence;
    char peer[48];
    uint64_t bytes_sent;
};

static LINE_ALIGNED struct connection *connections;

static __attribute__((noinline)) uint64_t send_packet(struct connection *connection, uint64_t payload)
{
    uint64_t header = ++connection->sequence * 0x9e3779b97f4a7c15 ^ payload;
    connection->bytes_sent += 64 + (header >> 58);
    return header;
}

static void serve(int id, long rounds)
{
    struct connection *connection = &connections[id];
    for (long i = 0; i < rounds; i++)
        send_packet(connection, i);
}

int main(int argc, char **argv)
{
#ifdef FIXED
    connections = aligned_alloc(128, 2 * sizeof *connections);
#else
    for (int tries = 0; tries < 8 && (uintptr_t)connections % 64 == 0; tries++)
        connections = malloc(2 * sizeof *connections);
#endif
    memset(connections, 0, 2 * sizeof *connections);
    run_pair(serve, serve, scaled(argc, argv, 80000000));
    free(connections);
}
