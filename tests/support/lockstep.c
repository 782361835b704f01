/* Runs the threads of an x86-64 program in lockstep, one instruction each in turn, for support/lockstep.py.
 * Only one thread runs at a time, so the order of their accesses is the same on any machine.
 *
 * Usage: lockstep STEPS [NAME=VALUE...] -- COMMAND... Writes a `struct step` for each instruction, closes its
 * output, and keeps the program stopped until its input ends. */
#include <Zydis/Zydis.h>
#include <elf.h>
#include <err.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/personality.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    MAX_THREADS = 32,
    WARM_UP = 2000, /* instructions with no new code and no system call: then a thread is in its loop */
    LONGEST_WARM_UP = 200000,
    CANNOT_TRACE = 77,
};

struct step {
    uint64_t tid;
    uint64_t address, writes; /* of the instruction's explicit memory operand; 0 if it has none */
    struct user_regs_struct after;
    uint8_t stack[256];
};

struct thread {
    pid_t tid; /* 0 once it has ended */
    int warmth;
    bool has_run[1 << 16]; /* by the low bits of an instruction's address */
    struct user_regs_struct registers;
};

struct program {
    struct thread threads[MAX_THREADS];
    int count;
    ZydisDecoder decoder;
};

static void peek(const struct thread *thread, uint64_t address, void *to, size_t size)
{
    process_vm_readv(thread->tid, &(struct iovec){ to, size }, 1, &(struct iovec){ (void *)address, size }, 1,
                     0);
}

static void adopt(struct program *program, pid_t tid)
{
    int status;
    if (program->count == MAX_THREADS || waitpid(tid, &status, __WALL) < 0)
        errx(1, "cannot follow thread %d", tid);
    if (!WIFSTOPPED(status))
        exit(WEXITSTATUS(status));
    struct thread *thread = &program->threads[program->count++];
    thread->tid = tid;
    ptrace(PTRACE_GETREGS, tid, 0, &thread->registers);
}

static void resume(struct program *program, struct thread *thread, enum __ptrace_request how)
{
    int status;
    if (ptrace(how, thread->tid, 0, 0) < 0 || waitpid(thread->tid, &status, __WALL) < 0)
        err(1, "cannot step thread %d", thread->tid);
    if (!WIFSTOPPED(status)) {
        thread->tid = 0;
    } else if (WSTOPSIG(status) != SIGTRAP) {
        errx(1, "the program got signal %d", WSTOPSIG(status));
    } else if (status >> 16) {
        unsigned long child;
        ptrace(PTRACE_GETEVENTMSG, thread->tid, 0, &child);
        adopt(program, (pid_t)child);
        resume(program, thread, PTRACE_SINGLESTEP);
    } else {
        ptrace(PTRACE_GETREGS, thread->tid, 0, &thread->registers);
    }
}

/* Whether the system call would wait for another thread, or end them all. */
static bool would_block(const struct thread *thread)
{
    const struct user_regs_struct *call = &thread->registers;
    int operation = (int)call->rsi & FUTEX_CMD_MASK;
    if (call->rax != SYS_futex || (operation != FUTEX_WAIT && operation != FUTEX_WAIT_BITSET))
        return call->rax == SYS_wait4 || call->rax == SYS_exit_group;
    uint32_t word = 0;
    peek(thread, call->rdi, &word, sizeof word);
    return word == (uint32_t)call->rdx;
}

static uint64_t address_of(const ZydisDecodedOperandMem *memory, const struct user_regs_struct *r, int length)
{
    const uint64_t values[] = { r->rax, r->rcx, r->rdx, r->rbx, r->rsp, r->rbp, r->rsi, r->rdi,
                                r->r8,  r->r9,  r->r10, r->r11, r->r12, r->r13, r->r14, r->r15 };
    uint64_t address = memory->disp.value + (memory->segment == ZYDIS_REGISTER_FS ? r->fs_base : 0);
    if (memory->base == ZYDIS_REGISTER_RIP)
        return address + r->rip + length;
    if (memory->base)
        address += values[ZydisRegisterGetId(memory->base)];
    return address + (memory->index ? values[ZydisRegisterGetId(memory->index)] * memory->scale : 0);
}

/* Whatever the machine has, the program is told that it may use CPUs 0 and 1. It stays on the tracer's CPU,
 * where a step is quickest. */
static void before_system_call(const struct thread *thread)
{
    if (thread->registers.rax == SYS_sched_setaffinity)
        ptrace(PTRACE_POKEUSER, thread->tid, offsetof(struct user, regs.rax), (long)SYS_sched_yield);
}

static void after_system_call(struct thread *thread)
{
    const struct user_regs_struct *call = &thread->registers;
    if (call->orig_rax != SYS_futex && call->orig_rax != SYS_write && call->orig_rax != SYS_clock_gettime)
        thread->warmth = 0;
    for (long at = 0; call->orig_rax == SYS_sched_getaffinity && at < (long)call->rax; at += sizeof(long))
        ptrace(PTRACE_POKEDATA, thread->tid, call->rdx + at, at == 0 ? 3L : 0L);
}

/* False if the thread cannot go on now. */
static bool take_step(struct program *program, struct thread *thread, struct step *step)
{
    if (!thread->tid)
        return false;
    uint8_t code[ZYDIS_MAX_INSTRUCTION_LENGTH] = { 0 };
    ZydisDecodedInstruction instruction;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    peek(thread, thread->registers.rip, code, sizeof code);
    if (ZYAN_FAILED(ZydisDecoderDecodeFull(&program->decoder, code, sizeof code, &instruction, operands)))
        errx(1, "no instruction at %llx", thread->registers.rip);
    if (instruction.mnemonic == ZYDIS_MNEMONIC_SYSCALL && would_block(thread))
        return false;
    bool *has_run = &thread->has_run[(uint16_t)thread->registers.rip];
    thread->warmth *= *has_run;
    *has_run = true;
    *step = (struct step){ .tid = thread->tid };
    for (int i = 0; i < instruction.operand_count_visible && instruction.mnemonic != ZYDIS_MNEMONIC_NOP;
         i++) {
        if (operands[i].type == ZYDIS_OPERAND_TYPE_MEMORY && operands[i].mem.type == ZYDIS_MEMOP_TYPE_MEM) {
            step->address = address_of(&operands[i].mem, &thread->registers, instruction.length);
            step->writes = (operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) != 0;
        }
    }
    if (instruction.mnemonic == ZYDIS_MNEMONIC_SYSCALL)
        before_system_call(thread);
    resume(program, thread, PTRACE_SINGLESTEP);
    if (instruction.mnemonic == ZYDIS_MNEMONIC_SYSCALL)
        after_system_call(thread);
    step->after = thread->registers;
    return thread->tid != 0;
}

/* The vDSO reads the clock again if it ticked meanwhile, which it does between steps. Without it, the C
 * library asks the kernel. At the start, the stack has argc, argv, the environment and the auxiliary vector.
 */
static void hide_vdso(const struct thread *thread)
{
    uint64_t at = thread->registers.rsp, word = 0;
    for (int ends = 0; ends < 2; at += sizeof word) {
        peek(thread, at, &word, sizeof word);
        ends += !word;
    }
    for (; peek(thread, at, &word, sizeof word), word != AT_NULL; at += 2 * sizeof word)
        if (word == AT_SYSINFO_EHDR)
            ptrace(PTRACE_POKEDATA, thread->tid, at, (long)AT_IGNORE);
}

/* The program runs freely until it starts its first thread or process. */
static void start(struct program *program, char **command)
{
    pid_t pid = fork();
    if (pid == 0) {
        while (strcmp(*command++, "--") != 0)
            putenv(command[-1]);
        dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), STDOUT_FILENO);
        personality(ADDR_NO_RANDOMIZE);
        if (ptrace(PTRACE_TRACEME, 0, 0, 0) < 0)
            _exit(CANNOT_TRACE);
        execv(command[0], command);
        err(1, "%s", command[0]);
    }
    adopt(program, pid);
    hide_vdso(&program->threads[0]);
    ptrace(PTRACE_SETOPTIONS, pid, 0, PTRACE_O_EXITKILL | PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK);
    resume(program, &program->threads[0], PTRACE_CONT);
}

static void warm_up(struct program *program)
{
    struct step step;
    for (long taken = 0, before = -1; taken > before;) {
        before = taken;
        for (struct thread *thread = program->threads; thread < program->threads + program->count; thread++)
            for (; thread->warmth < WARM_UP && take_step(program, thread, &step); thread->warmth++)
                if (++taken > LONGEST_WARM_UP)
                    errx(1, "the threads do not settle into loops");
    }
}

static void write_steps(struct program *program, long steps)
{
    for (long taken = 0, before = -1; taken < steps;) {
        if (taken == before)
            errx(1, "no thread can go on after %ld steps", taken);
        before = taken;
        for (struct thread *thread = program->threads; thread < program->threads + program->count; thread++) {
            struct step step;
            if (take_step(program, thread, &step)) {
                peek(thread, step.after.rsp, step.stack, sizeof step.stack);
                taken += (long)fwrite(&step, sizeof step, 1, stdout);
            }
        }
    }
}

static void stay_on_this_cpu(void)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
}

int main(int argc, char **argv)
{
    static struct program program;
    if (argc < 4)
        errx(2, "usage: lockstep STEPS [NAME=VALUE...] -- COMMAND...");
    stay_on_this_cpu();
    ZydisDecoderInit(&program.decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    start(&program, argv + 2);
    warm_up(&program);
    write_steps(&program, atol(argv[1]));
    fclose(stdout);
    getchar();
}
