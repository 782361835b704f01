#include "record/command/standard_input.h"

#include "base/file.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/inotify.h>
#include <unistd.h>

struct standard_input standard_input_watch(void)
{
    struct standard_input input = { lseek(STDIN_FILENO, 0, SEEK_CUR), -1 };
    if (input.start < 0) {
        input.watch = inotify_init1(IN_CLOEXEC);
        inotify_add_watch(input.watch, "/proc/self/fd/0", IN_ACCESS);
    }
    return input;
}

bool standard_input_is_spent(const struct standard_input *input)
{
    return poll(&(struct pollfd){ input->watch, POLLIN, 0 }, 1, 0) > 0;
}

int standard_input_again(const struct standard_input *input)
{
    if (input->start >= 0 && lseek(STDIN_FILENO, input->start, SEEK_SET) >= 0)
        return fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
    return open("/dev/null", O_RDONLY | O_CLOEXEC);
}

void standard_input_free(struct standard_input *input)
{
    file_close(&input->watch);
}
