/* Keeps a memcached busy: each connection sends batches of requests, one set to nine gets, for a thousand
 * keys. The arguments are the server's Unix socket, and a scale for the amount of work. */
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum {
    CONNECTIONS = 8,
    BATCHES = 4000,
    SETS_A_BATCH = 50,
    GETS_A_SET = 9,
    KEYS = 1000,
};

static const char last_reply[] = "MN\r\n";

struct connection {
    char batch[SETS_A_BATCH * 256];
    size_t size;
    size_t matched; /* of last_reply */
};

static void make_batch(struct connection *connection)
{
    FILE *out = fmemopen(connection->batch, sizeof connection->batch, "w");
    for (int set = 0; set < SETS_A_BATCH; set++) {
        fprintf(out, "set key%ld 0 0 16 noreply\r\n0123456789abcdef\r\nget", random() % KEYS);
        for (int get = 0; get < GETS_A_SET; get++)
            fprintf(out, " key%ld", random() % KEYS);
        fputs("\r\n", out);
    }
    fputs("mn\r\n", out);
    connection->size = (size_t)ftell(out);
    fclose(out);
}

static void require(int condition, const char *what)
{
    if (!condition) {
        perror(what);
        exit(1);
    }
}

static void send_batch(int fd, const struct connection *connection)
{
    require(write(fd, connection->batch, connection->size) == (ssize_t)connection->size, "write");
}

static int batch_is_answered(int fd, struct connection *connection)
{
    static char reply[1 << 16];
    ssize_t size = read(fd, reply, sizeof reply);
    require(size > 0, "read");
    for (ssize_t at = size > 4 ? size - 4 : 0; at < size; at++)
        connection->matched = reply[at] == last_reply[connection->matched] ? connection->matched + 1 : 0;
    int answered = connection->matched == strlen(last_reply);
    connection->matched *= !answered;
    return answered;
}

int main(int argc, char **argv)
{
    static struct connection connections[CONNECTIONS];
    struct pollfd watched[CONNECTIONS];
    struct sockaddr_un address = { AF_UNIX };
    strncpy(address.sun_path, argv[1], sizeof address.sun_path - 1);
    for (int i = 0; i < CONNECTIONS; i++) {
        watched[i] = (struct pollfd){ socket(AF_UNIX, SOCK_STREAM, 0), POLLIN };
        require(connect(watched[i].fd, (struct sockaddr *)&address, sizeof address) == 0, argv[1]);
        make_batch(&connections[i]);
        send_batch(watched[i].fd, &connections[i]);
    }
    for (long left = (long)(BATCHES * atof(argv[2])); left > 0;) {
        poll(watched, CONNECTIONS, -1);
        for (int i = 0; i < CONNECTIONS; i++) {
            if (watched[i].revents && batch_is_answered(watched[i].fd, &connections[i])) {
                send_batch(watched[i].fd, &connections[i]);
                left--;
            }
        }
    }
}
