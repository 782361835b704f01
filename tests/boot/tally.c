// A module with false sharing: each of two threads counts in a field of its own, through /dev/tally.
#include <linux/fs.h>
#include <linux/miscdevice.h>
#include <linux/module.h>

struct tally {
    atomic_long_t received;
    atomic_long_t sent;
};

static struct tally tallies[2] __attribute__((aligned(64)));

static noinline void count_received(struct tally *tally)
{
    atomic_long_inc(&tally->received);
}

static noinline void count_sent(struct tally *tally)
{
    atomic_long_inc(&tally->sent);
}

static long count(struct file *file, unsigned command, unsigned long sends)
{
    for (int i = 0; i < 10000; i++)
        sends ? count_sent(&tallies[command % 2]) : count_received(&tallies[command % 2]);
    return 0;
}

static const struct file_operations operations = { .owner = THIS_MODULE, .unlocked_ioctl = count };
static struct miscdevice device = { .minor = MISC_DYNAMIC_MINOR, .name = "tally", .fops = &operations };
module_misc_device(device);
MODULE_LICENSE("GPL");
MODULE_DESCRIPTION("False sharing, for c2c's tests");
