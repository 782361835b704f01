#include "record/command/confinement.h"

#include "base/bounds.h"
#include "base/file.h"
#include "base/table.h"
#include "record/host/tasks.h"

#include <errno.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#if defined(__x86_64__)
#define OWN_ARCH AUDIT_ARCH_X86_64
#elif defined(__aarch64__)
#define OWN_ARCH AUDIT_ARCH_AARCH64
#else
#define OWN_ARCH AUDIT_ARCH_PPC64LE
#endif

struct cpu_mask {
    uint64_t words[MAX_CPUS / 64];
};

struct pretended_mask {
    uint64_t key; /* the tid */
    struct cpu_mask mask;
};

struct confinement {
    int listener, stop;
    pthread_t thread;
    struct table masks;
};

union descriptor_message {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof(int))];
};

/* Without SPEC_ALLOW, a kernel before 5.16 would slow the command down with its Spectre mitigations. */
static int install_filter(void)
{
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, arch)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, OWN_ARCH, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_sched_getaffinity, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_sched_setaffinity, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF),
    };
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    return (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
                        SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_SPEC_ALLOW,
                        &(struct sock_fprog){ ARRAY_SIZE(code), code });
}

void confinement_enter(int cpu, int socket)
{
    struct cpu_mask one = { 0 };
    one.words[cpu / 64] = UINT64_C(1) << cpu % 64;
    syscall(SYS_sched_setaffinity, 0, sizeof one, &one);
    AUTO_CLOSE int listener = install_filter();
    union descriptor_message control = { .bytes = { 0 } };
    control.header = (struct cmsghdr){ .cmsg_len = CMSG_LEN(sizeof(int)),
                                       .cmsg_level = SOL_SOCKET,
                                       .cmsg_type = SCM_RIGHTS };
    memcpy(CMSG_DATA(&control.header), &listener, sizeof listener);
    struct msghdr message = { .msg_iov = &(struct iovec){ &(char){ 0 }, 1 },
                              .msg_iovlen = 1,
                              .msg_control = &control,
                              .msg_controllen = listener < 0 ? 0 : sizeof control };
    sendmsg(socket, &message, MSG_NOSIGNAL);
}

static const struct cpu_mask *mask_set_for(const struct confinement *confinement, int32_t tid)
{
    const struct pretended_mask *set =
        TABLE_FIND(&confinement->masks, struct pretended_mask, &(uint64_t){ (uint32_t)tid });
    return set ? &set->mask : NULL;
}

/* The thread that made a task is not known, so it inherits from its process, and that from its parent. */
static const struct cpu_mask *inherited_mask(const struct confinement *confinement, int32_t tid)
{
    const struct cpu_mask *mask = mask_set_for(confinement, tid);
    for (int32_t pid = task_status(tid, "Tgid"); !mask && pid > 1; pid = task_status(pid, "PPid"))
        mask = mask_set_for(confinement, pid);
    return mask;
}

/* What the system call would return: a size, 0, or a negated errno. */
static int64_t pretend(struct confinement *confinement, const struct seccomp_notif *call)
{
    int32_t tid = (int32_t)call->data.args[0] ?: (int32_t)call->pid;
    size_t size = MIN((uint32_t)call->data.args[1], sizeof(struct cpu_mask));
    struct cpu_mask mask = { 0 };
    struct iovec here = { &mask, size }, there = { (void *)(uintptr_t)call->data.args[2], size };
    if (call->data.nr == SYS_sched_setaffinity) {
        if (process_vm_readv((pid_t)call->pid, &here, 1, &there, 1, 0) > 0)
            TABLE_GET(&confinement->masks, struct pretended_mask, &(uint64_t){ (uint32_t)tid })->mask = mask;
        return 0;
    }
    long written = syscall(SYS_sched_getaffinity, 0, size, &mask);
    if (written < 0)
        return -errno;
    const struct cpu_mask *set = inherited_mask(confinement, tid);
    for (size_t i = 0; set && i < ARRAY_SIZE(mask.words); i++)
        mask.words[i] &= set->words[i];
    here.iov_len = there.iov_len = (size_t)written;
    return process_vm_writev((pid_t)call->pid, &here, 1, &there, 1, 0) < 0 ? -errno : written;
}

static void *answer_calls(void *context)
{
    struct confinement *confinement = context;
    struct pollfd watched[] = { { confinement->listener, POLLIN }, { confinement->stop, POLLIN } };
    while (poll(watched, ARRAY_SIZE(watched), -1) < 0 ||
           (watched[0].revents & POLLIN && !watched[1].revents)) {
        struct seccomp_notif call = { 0 };
        if (!(watched[0].revents & POLLIN) ||
            ioctl(confinement->listener, SECCOMP_IOCTL_NOTIF_RECV, &call) != 0)
            continue;
        int64_t result = pretend(confinement, &call);
        ioctl(confinement->listener, SECCOMP_IOCTL_NOTIF_SEND,
              &(struct seccomp_notif_resp){ call.id, MAX(result, 0), (int32_t)MIN(result, 0) });
    }
    return NULL;
}

struct confinement *confinement_serve(int socket)
{
    union descriptor_message control;
    struct msghdr message = { .msg_iov = &(struct iovec){ &(char){ 0 }, 1 },
                              .msg_iovlen = 1,
                              .msg_control = &control,
                              .msg_controllen = sizeof control };
    if (recvmsg(socket, &message, MSG_CMSG_CLOEXEC) != 1 || !CMSG_FIRSTHDR(&message))
        return NULL;
    struct confinement *confinement = xcalloc(1, sizeof *confinement);
    memcpy(&confinement->listener, CMSG_DATA(&control.header), sizeof(int));
    confinement->stop = eventfd(0, EFD_CLOEXEC);
    if (confinement->stop >= 0 && pthread_create(&confinement->thread, NULL, answer_calls, confinement) == 0)
        return confinement;
    file_close(&confinement->stop);
    file_close(&confinement->listener);
    free(confinement);
    return NULL;
}

void confinement_stop(struct confinement *confinement)
{
    if (!confinement)
        return;
    eventfd_write(confinement->stop, 1);
    pthread_join(confinement->thread, NULL);
    file_close(&confinement->stop);
    file_close(&confinement->listener);
    table_free(&confinement->masks);
    free(confinement);
}
