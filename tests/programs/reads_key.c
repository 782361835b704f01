// Spends its time in the kernel, and passes it a secret in the arguments that a call does not use.
#include <sys/syscall.h>
#include <unistd.h>

int main(void)
{
    const long key = 0x5ec2e75ec2e75ec2;
    for (;;)
        syscall(SYS_getppid, key, key, key, key, key, key);
}
