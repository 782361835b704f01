#include "record/command/child.h"

#include "base/file.h"

#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

bool signals_hold(struct signals *signals, struct error *error)
{
    sigset_t held;
    sigemptyset(&held);
    sigaddset(&held, SIGCHLD);
    sigaddset(&held, SIGINT);
    sigaddset(&held, SIGTERM);
    static const int unless_ignored[] = { SIGHUP, SIGQUIT, SIGPIPE };
    for (size_t i = 0; i < ARRAY_SIZE(unless_ignored); i++) {
        struct sigaction action;
        if (sigaction(unless_ignored[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&held, unless_ignored[i]);
    }
    signals->fd = signalfd(-1, &held, SFD_CLOEXEC | SFD_NONBLOCK);
    if (signals->fd < 0) {
        error_set(error, "cannot watch for signals: %s", strerror(errno));
        return error_hint(error, "check the limit on open files (`ulimit -n`)");
    }
    sigprocmask(SIG_BLOCK, &held, &signals->mask_before);
    sigaction(SIGCHLD, &(struct sigaction){ .sa_handler = SIG_DFL }, &signals->child_action_before);
    sigaction(SIGXFSZ, &(struct sigaction){ .sa_handler = SIG_IGN }, &signals->file_size_action_before);
    return true;
}

static void restore_signals(const struct signals *signals)
{
    sigaction(SIGCHLD, &signals->child_action_before, NULL);
    sigaction(SIGXFSZ, &signals->file_size_action_before, NULL);
    sigprocmask(SIG_SETMASK, &signals->mask_before, NULL);
}

void signals_release(struct signals *signals)
{
    if (signals->fd < 0)
        return;
    child_check_signals(&(struct child){ 0 }, signals);
    restore_signals(signals);
    file_close(&signals->fd);
}

/* Returns in the copy, which is c2c's child too; or here, if there can be none. */
static void stay_behind(int gate)
{
    pid_t parent = getppid();
    if (syscall(SYS_clone, CLONE_PARENT | SIGCHLD, 0, 0, 0, 0) <= 0)
        return;
    close(gate);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    while (getppid() == parent)
        pause();
    _exit(0);
}

/* An OpenMP team that believes it has a CPU for each thread would spin at every barrier. */
static void set_up_repeat(const struct repeat *repeat, int gate)
{
    dup2(repeat->input, STDIN_FILENO);
    dup2(repeat->output, STDOUT_FILENO);
    dup2(repeat->output, STDERR_FILENO);
    setenv("OMP_WAIT_POLICY", "passive", false);
    if (repeat->cpu >= 0)
        confinement_enter(repeat->cpu, gate);
}

static _Noreturn void become_command(int gate, const struct record_options *options, char *const *environment,
                                     const struct signals *signals)
{
    for (; *environment; environment++)
        putenv(*environment);
    for (int stream = 0; options->streams && stream <= STDERR_FILENO; stream++)
        dup2(options->streams[stream], stream);
    if (options->repeat)
        set_up_repeat(options->repeat, gate);
    bool in_copy;
    if (file_read(gate, &in_copy, 1) == 1) {
        if (in_copy)
            stay_behind(gate);
        file_write(gate, &(pid_t){ getpid() }, sizeof(pid_t));
        restore_signals(signals);
        execvp(options->command[0], options->command);
        int failure = errno;
        file_write(gate, &failure, sizeof failure);
    }
    _exit(STATUS_CANNOT_START);
}

/* A shell may have left c2c children, as in `c2c ... > >(tee log)`. Their orphans could not be told from the
 * command's. */
static bool adopt_orphans(void)
{
    bool has_children = waitid(P_ALL, 0, &(siginfo_t){ 0 }, WEXITED | WNOHANG | WNOWAIT) == 0;
    return !has_children && prctl(PR_SET_CHILD_SUBREAPER, 1) == 0;
}

bool child_prepare(struct child *child, const struct record_options *options, char *const *environment,
                   const struct signals *signals, struct error *error)
{
    bool adopts_orphans = adopt_orphans();
    int ends[2] = { -1, -1 };
    pid_t pid = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0 ? fork() : -1;
    if (pid == 0) {
        close(ends[0]);
        become_command(ends[1], options, environment, signals);
    }
    file_close(&ends[1]);
    if (pid < 0) {
        file_close(&ends[0]);
        error_set(error, "%s: cannot make a process: %s", options->command[0], strerror(errno));
        return error_hint(error, "check the limits on processes and open files (`ulimit -a`)");
    }
    *child = (struct child){ .pid = pid, .gate = ends[0], .adopts_orphans = adopts_orphans };
    if (options->repeat && options->repeat->cpu >= 0)
        child->confinement = confinement_serve(child->gate);
    return true;
}

bool child_runs(const struct child *child)
{
    return child->pid && !child->ended;
}

static void reap(struct child *child, int flags)
{
    int status;
    struct rusage usage;
    if (!child_runs(child) || wait4(child->pid, &status, flags, &usage) != child->pid)
        return;
    struct timeval sum;
    timeradd(&usage.ru_utime, &usage.ru_stime, &sum);
    child->cpu_time = (uint64_t)sum.tv_sec * 1000000000 + (uint64_t)sum.tv_usec * 1000;
    child->ended = true;
    child->status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

void child_reap(struct child *child)
{
    for (siginfo_t ended = { 0 };
         child->adopts_orphans && waitid(P_ALL, 0, &ended, WEXITED | WNOHANG | WNOWAIT) == 0 && ended.si_pid;
         ended.si_pid = 0) {
        if (ended.si_pid == child->original)
            child->original = 0;
        if (ended.si_pid == child->pid && child_runs(child))
            reap(child, 0);
        else
            waitpid(ended.si_pid, NULL, 0);
    }
    reap(child, WNOHANG);
}

bool child_start(struct child *child, const char *name, bool in_copy, struct error *error)
{
    int failure = 0;
    pid_t pid = child->pid;
    if (send(child->gate, &in_copy, 1, MSG_NOSIGNAL) != 1)
        failure = errno;
    else if (file_read(child->gate, &pid, sizeof pid) == sizeof pid)
        file_read(child->gate, &failure, sizeof failure);
    child->original = pid != child->pid ? child->pid : 0;
    child->pid = pid;
    file_close(&child->gate);
    if (!failure)
        return true;
    reap(child, 0);
    error_set(error, "%s: cannot start: %s", name,
              failure == ENOENT && !strchr(name, '/') ? "command not found" : strerror(failure));
    return error_hint(error, "name an executable program; one in this directory is written ./NAME");
}

bool child_check_signals(struct child *child, const struct signals *signals)
{
    bool stop = false;
    for (struct signalfd_siginfo info; read(signals->fd, &info, sizeof info) == sizeof info;) {
        child_reap(child);
        if (info.ssi_signo == SIGCHLD || info.ssi_signo == SIGPIPE)
            continue;
        stop = child->saw_interrupt = true;
        if (child_runs(child) && info.ssi_code != SI_KERNEL)
            kill(child->pid, (int)info.ssi_signo);
    }
    return stop;
}

bool child_wait(struct child *child, const struct signals *signals, int timeout_ms)
{
    while (child_runs(child)) {
        if (poll(&(struct pollfd){ signals->fd, POLLIN, 0 }, 1, timeout_ms) == 0)
            break;
        if (child_check_signals(child, signals))
            return false;
    }
    return true;
}

void child_free(struct child *child)
{
    confinement_stop(child->confinement);
    prctl(PR_SET_CHILD_SUBREAPER, 0);
    if (child->original && kill(child->original, SIGKILL) == 0)
        waitpid(child->original, NULL, 0);
    child->original = 0;
    if (!child->pid || child->gate < 0)
        return;
    file_close(&child->gate);
    reap(child, 0);
}
