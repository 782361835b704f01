/* Starts its only busy thread just after a recorder has begun to attach, which its idle threads make slow.
 * The path of one of the recorder's first events comes on stdin. */
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

static void *idle(void *unused)
{
    pause();
    return unused;
}

static void *spin(void *unused)
{
    for (volatile unsigned count = 0;; count++)
        ;
    return unused;
}

static void *start_late(void *unused)
{
    char path[64] = "";
    if (!fgets(path, sizeof path, stdin))
        return unused;
    while (access(path, F_OK) != 0)
        usleep(20);
    pthread_t thread;
    pthread_create(&thread, NULL, spin, NULL);
    return NULL;
}

int main(void)
{
    pthread_t thread;
    for (int i = 0; i < 1500; i++)
        pthread_create(&thread, NULL, idle, NULL);
    pthread_create(&thread, NULL, start_late, NULL);
    puts("ready");
    fflush(stdout);
    return pause();
}
