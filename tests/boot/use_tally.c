// Two processes use the module of tally.c, until they are stopped.
#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

int main(void)
{
    long sends = fork() == 0;
    int device = open("/dev/tally", O_RDWR);
    while (ioctl(device, 0, sends) == 0)
        continue;
    return 1;
}
