#include "record/watch/watcher.h"

#include "base/clock.h"
#include "record/events/quota.h"
#include "record/watch/aftermath.h"

#include <errno.h>
#include <inttypes.h>
#include <sched.h>
#include <unistd.h>

enum {
    NS_PER_MS = 1000000,
    MOST_CREDIT_NS = 4000000, /* that can be saved up, and that a run begins with */
    MOST_WORK_NS = 500000,    /* that is counted of the recorder's, for each thread of a burst */
    /* What cannot be timed while it happens. The first two are in hits. */
    WAKE_COST = 12,
    INTERRUPTS_COST = 16, /* of a running thread, whose CPU is called to set each register */
    ARMED_PART = 50, /* of a running thread's time: some CPUs store more slowly while a register is set */

    NOTED_TIME_NS = 100000000, /* of CPU time: a shorter run would hardly have been watched anyway */
    MOST_SLOWING = 30,         /* of the program's context switches, in thousandths of its CPU time */
    MOST_DRAWS = 12,           /* for one burst */
    GLANCE_NS = 30000,
    SETTLING_NS = 1000000,
    SHORTEST_PAUSE_MS = 12,
    IDLE_PAUSE_MS = 40, /* while the program runs, but there is nothing to watch */
    MEMORY_MS = 4000,   /* code changes, and so do a program's habits and its threads' ids */
};

/* Of the program's CPU time. */
static const uint64_t budget_parts[] = { [GEAR_FAST] = 100, [GEAR_MIDDLE] = 200, [GEAR_SLOW] = 400 };

struct budget {
    enum gear gear;
    int64_t credit;           /* in ns */
    int64_t rate;             /* the credit that each ms has lately brought */
    uint64_t cpu_time, swaps; /* the program's that have been counted, and when */
    int64_t credited_at;
    uint64_t spared_time; /* of the CPU time, in which it was not watched for its swaps */
    uint64_t spent;
};

struct watcher {
    struct writer *writer;
    struct notes *notes;
    int32_t own_pid;
    struct watch_setup setup;
    struct naps naps;
    struct activity activity;
    struct active_threads active;
    struct live_decoder decoder;
    struct drawer drawer;
    struct hit_taker taker;
    struct crew crew;
    struct aftermath aftermath;
    struct budget budget;
    struct quota quota;
    bool follows_tasks;
    bool has_heirs; /* threads that inherited their events */
    bool has_glanced;
    int64_t cleared_at_ms;
    uint64_t bursts, hits;
};

void watcher_reserve(struct watch_reserve *reserve, const struct record_options *options)
{
    if (plan_may_watch(options) && !options->data_pages && !options->aux_pages)
        watch_reserve_take(reserve);
}

static void note_refusal(struct notes *notes, const char *subject, int number)
{
    const char *cause = number == ENOSPC ? "a debugger has the CPU's debug registers"
                        : number == EPERM || number == ENOMEM
                            ? "that needs more locked memory (`ulimit -l`, a smaller -m) or more privilege"
                        : number == EACCES ? "that is not permitted"
                        : number == EMFILE ? "too many files are open (`ulimit -n`)"
                        : number == ETIME  ? "a watchpoint's hit takes too long on this machine"
                                           : "this machine has no watchpoints that c2c can use";
    notes_add(notes, NOTE_INFO, "%s not watched, so sharing is inferred from the samples: %s", subject,
              cause);
}

struct watcher *watcher_new(const struct plan *plan, struct writer *writer, struct binaries *binaries,
                            struct jit_recorder *jit, struct notes *notes)
{
    const struct isa *isa = isa_for(HOST_ARCH);
    const struct perf_event_attr *model = &plan->list.events.items[0].attr;
    if (!plan_may_watch(plan->options))
        return NULL;
    struct watcher *watcher = xmalloc(sizeof *watcher);
    *watcher =
        (struct watcher){ writer,
                          notes,
                          getpid(),
                          .naps.fd = -1,
                          .drawer.random = (uint64_t)clock_now_ns(CLOCK_MONOTONIC),
                          .taker = { &watcher->setup, &watcher->decoder, &watcher->activity, binaries, jit },
                          .budget.credit = MOST_CREDIT_NS,
                          .quota.kind = QUOTA_BURSTS,
                          .cleared_at_ms = clock_now_ms() };
    watcher->has_heirs = plan_follows_command(plan);
    watcher->follows_tasks = !plan->cpu_wide;
    errno = EOPNOTSUPP;
    if (isa && watch_setup_make(&watcher->setup, model) && naps_open(&watcher->naps, model)) {
        live_decoder_init(&watcher->decoder, isa);
        crew_init(&watcher->crew, &watcher->setup);
        return watcher;
    }
    note_refusal(notes, "memory is", errno);
    naps_close(&watcher->naps);
    free(watcher);
    return NULL;
}

void watcher_free(struct watcher *watcher)
{
    if (!watcher)
        return;
    crew_free(&watcher->crew);
    naps_close(&watcher->naps);
    activity_free(&watcher->activity);
    VEC_FREE(&watcher->active.list);
    live_decoder_clear(&watcher->decoder);
    drawer_clear(&watcher->drawer);
    aftermath_free(&watcher->aftermath);
    free(watcher);
}

static bool is_mostly_refused(const struct watcher *watcher)
{
    return 2 * watcher->crew.refusals > watcher->crew.musters;
}

static bool is_mostly_spared(const struct watcher *watcher)
{
    return 2 * watcher->budget.spared_time > watcher->budget.cpu_time;
}

static void write_burst(struct watcher *watcher)
{
    size_t bytes = aftermath_write(&watcher->aftermath, watcher->writer);
    watcher->bursts += bytes > 0;
    quota_spend(&watcher->quota, bytes);
}

enum gear watcher_keep_pace(struct watcher *watcher, enum gear gear)
{
    if (!watcher)
        return GEAR_FAST;
    watcher->budget.gear = gear;
    return is_mostly_refused(watcher) ? GEAR_FAST : is_mostly_spared(watcher) ? GEAR_MIDDLE : GEAR_SLOW;
}

void watcher_finish(struct watcher *watcher)
{
    if (!watcher)
        return;
    write_burst(watcher);
    crew_dismiss(&watcher->crew);
    if (is_mostly_refused(watcher))
        note_refusal(watcher->notes, "most threads were", watcher->crew.refusal);
    if (is_mostly_spared(watcher) && !watcher->bursts && watcher->budget.cpu_time > NOTED_TIME_NS)
        notes_add(watcher->notes, NOTE_INFO,
                  "memory was not watched, so sharing is inferred from the samples: the threads switch so "
                  "often that it would slow them down; attach with -p to watch them");
    notes_add(watcher->notes, NOTE_DETAIL,
              "watched in %" PRIu64 " burst%s, with %" PRIu64 " hit%s of %.1f us; that cost about %.1f ms",
              watcher->bursts, text_plural(watcher->bursts), watcher->hits, text_plural(watcher->hits),
              (double)watcher->setup.hit_cost / 1e3, (double)watcher->budget.spent / NS_PER_MS);
}

bool watcher_see_sample(struct watcher *watcher, const struct event *event, const struct sample *sample,
                        bool in_user_code)
{
    if (!watcher || sample->pid == watcher->own_pid)
        return false;
    bool is_timer = event && event_is_clock(event);
    if (is_timer && aftermath_holds(&watcher->aftermath, sample->tid, sample->time))
        return true;
    bool has_registers = is_timer && sample->user_regs && event->attr.sample_regs_user == USER_REGISTERS &&
                         sample->user_regs_abi == PERF_SAMPLE_REGS_ABI_64;
    const struct live_decoder *decoder = &watcher->decoder;
    aftermath_see_thread(&watcher->aftermath, &watcher->activity,
                         (struct record_stamp){ sample->time, sample->pid, sample->tid, sample->cpu });
    activity_see_sample(&watcher->activity, sample, in_user_code,
                        has_registers ? __builtin_popcountll(USER_REGISTERS) : 0);
    if (has_registers)
        activity_see_stack(
            &watcher->activity, sample->tid,
            load_u64(sample->user_regs + decoder->layout.registers[decoder->isa->stack_pointer], false));
    if (in_user_code)
        drawer_see_sample(&watcher->drawer, sample);
    return false;
}

void watcher_see_switch(struct watcher *watcher, const struct record *record, struct record_stamp stamp)
{
    if (!watcher || stamp.pid == watcher->own_pid)
        return;
    aftermath_see_thread(&watcher->aftermath, &watcher->activity, stamp);
    if (record->type == PERF_RECORD_EXIT)
        aftermath_see_exit(&watcher->aftermath, stamp);
    activity_see_switch(&watcher->activity, record, stamp);
}

void watcher_see_record(struct watcher *watcher, struct record record)
{
    if (!watcher)
        return;
    struct processes *processes = &watcher->decoder.processes;
    if (record.type == PERF_RECORD_MMAP2)
        processes_see_mapping(processes, record.body);
    else if (record.type == PERF_RECORD_FORK)
        watcher->has_heirs |= watcher->follows_tasks && !(record.misc & PERF_RECORD_MISC_FORK_EXEC);
    else if (record.misc & PERF_RECORD_MISC_COMM_EXEC &&
             processes_know(processes, (int32_t)cursor_u32(&record.body)))
        live_decoder_clear(&watcher->decoder);
}

static int poll_for(struct pollfd *fds, size_t count, int64_t ns)
{
    ns = MAX(ns, 0);
    return ppoll(fds, count, &(struct timespec){ ns / 1000000000, ns % 1000000000 }, NULL);
}

static void spend(struct budget *budget, uint64_t cost)
{
    budget->credit -= (int64_t)cost;
    budget->spent += cost;
}

/* Between two threads that inherited their events, the kernel just swaps the events. Once a thread has had
 * one of its own, it must stop and start the samplers on each such switch instead, for good, which takes
 * three quarters of a hit. So a program that switches often is left alone: its rate is 0. */
static void earn(struct watcher *watcher, int64_t now)
{
    struct budget *budget = &watcher->budget;
    const struct activity *activity = &watcher->activity;
    if (now - budget->credited_at < NS_PER_MS)
        return;
    uint64_t cpu_time = activity->cpu_time - budget->cpu_time, earned = cpu_time / budget_parts[budget->gear];
    uint64_t swaps = watcher->has_heirs ? activity->swaps - budget->swaps : 0;
    uint64_t slowing = swaps * watcher->setup.hit_cost * 3 / 4;
    bool is_affordable = slowing * 1000 <= cpu_time * MOST_SLOWING;
    slowing = MIN(slowing, earned / 2);
    budget->spared_time += is_affordable ? 0 : cpu_time;
    budget->rate = is_affordable ? (int64_t)(earned - slowing) * NS_PER_MS / (now - budget->credited_at) : 0;
    spend(budget, watcher->crew.musters ? slowing : 0);
    budget->credit = MIN(budget->credit + (int64_t)earned, MOST_CREDIT_NS);
    budget->cpu_time = activity->cpu_time;
    budget->swaps = activity->swaps;
    budget->credited_at = now;
}

static void forget_in_time(struct watcher *watcher)
{
    if (clock_now_ms() - watcher->cleared_at_ms < MEMORY_MS)
        return;
    watcher->cleared_at_ms = clock_now_ms();
    live_decoder_clear(&watcher->decoder);
    drawer_clear(&watcher->drawer);
    crew_dismiss(&watcher->crew);
}

/* Of many threads that wait, there is no telling which gets the recorder's CPU. So the recorder leaves it for
 * a moment first: the one that got it has then hardly begun its turn, and will get it again. The rest need
 * not be armed. */
static bool must_glance(struct watcher *watcher)
{
    const struct active_thread *threads = watcher->active.list.items;
    size_t limit = watcher->crew.limit, running = 0;
    bool is_crowded = watcher->active.list.count >= limit && threads[limit - 1].state == ACTIVITY_WAITS;
    while (is_crowded && threads[running].state == ACTIVITY_RUNS)
        running++;
    if (is_crowded)
        watcher->active.list.count = MIN(running + 2, limit);
    watcher->has_glanced = is_crowded && !watcher->has_glanced;
    return watcher->has_glanced;
}

static bool prepare(struct watcher *watcher, struct draw *draw)
{
    for (int i = 0; i < MOST_DRAWS && watcher->active.list.count > 1; i++) {
        if (!drawer_draw(&watcher->drawer, &watcher->activity, &watcher->decoder, draw))
            continue;
        if (crew_muster(&watcher->crew, &watcher->active, &watcher->decoder.processes, draw))
            return true;
        drawer_learn(&watcher->drawer, draw, &(struct outcome){ 0 });
        if (watcher->crew.count)
            break; /* arming takes too long to try it again */
    }
    return false;
}

/* While the recorder prepared the burst, it may have held one thread up for so long that the others now wait
 * for it, at a barrier or on a queue. A burst would then see that one alone. */
static void let_settle(struct watcher *watcher)
{
    poll_for(NULL, 0, SETTLING_NS);
    spend(&watcher->budget, WAKE_COST * watcher->setup.hit_cost);
}

/* Returns what poll() did. */
static int run_burst(struct watcher *watcher, const struct draw *draw, struct pollfd *fds, size_t count,
                     int64_t most_ns)
{
    const struct crew *crew = &watcher->crew;
    if (crew->running < crew->count)
        let_settle(watcher);
    naps_take(&watcher->naps);
    int ready = crew_start(crew) ? poll_for(fds, count, MIN((int64_t)draw->duration, most_ns)) : 0;
    struct nap nap = naps_take(&watcher->naps);
    crew_stop(crew);
    struct outcome outcome = aftermath_begin(&watcher->aftermath, draw, crew, &watcher->taker, nap);
    drawer_learn(&watcher->drawer, draw, &outcome);
    watcher->hits += outcome.hits;
    size_t on_cpus = MIN(crew->running + 1, crew->count); /* with the one that the recorder displaced */
    spend(&watcher->budget,
          (outcome.hits + INTERRUPTS_COST * crew->running + WAKE_COST) * watcher->setup.hit_cost +
              (nap.until - nap.from) * on_cpus / ARMED_PART);
    return ready;
}

/* False if there was nothing to watch. */
static bool try_burst(struct watcher *watcher, struct pollfd *fds, size_t count, int64_t most_ns, int *ready)
{
    int64_t began = clock_now_ns(CLOCK_THREAD_CPUTIME_ID);
    struct draw draw;
    forget_in_time(watcher);
    bool found = prepare(watcher, &draw);
    if (found)
        *ready = run_burst(watcher, &draw, fds, count, most_ns);
    /* A call to a CPU takes for as long as a hypervisor holds that back, which must not end the watching. */
    uint64_t work = (uint64_t)(clock_now_ns(CLOCK_THREAD_CPUTIME_ID) - began);
    spend(&watcher->budget, MIN(work, MAX(watcher->crew.count, 2) * MOST_WORK_NS));
    return found;
}

bool watcher_poll(struct watcher *watcher, struct pollfd *fds, size_t count, int timeout_ms)
{
    if (!watcher) {
        poll(fds, count, timeout_ms);
        return false;
    }
    struct budget *budget = &watcher->budget;
    int64_t now = clock_now_ns(CLOCK_MONOTONIC), deadline = now + (int64_t)timeout_ms * NS_PER_MS;
    write_burst(watcher);
    earn(watcher, now);
    if (quota_settle(&watcher->quota, now / NS_PER_MS))
        budget->rate = 0;
    bool is_idle = false;
    if ((budget->credit > 0 || watcher->has_glanced) && budget->rate && timeout_ms) {
        int ready = 0;
        spend(budget, WAKE_COST * watcher->setup.hit_cost);
        activity_threads(&watcher->activity, sched_getcpu(), &watcher->active);
        if (must_glance(watcher))
            return poll_for(fds, count, GLANCE_NS) == 0;
        is_idle = !try_burst(watcher, fds, count, deadline - now, &ready);
        if (ready)
            return false;
    }
    int64_t next = deadline, woke = clock_now_ns(CLOCK_MONOTONIC);
    if (budget->rate) {
        int64_t pause_ms =
            MAX(1 - budget->credit / budget->rate, is_idle ? IDLE_PAUSE_MS : SHORTEST_PAUSE_MS);
        next = MIN(MAX(now + pause_ms * NS_PER_MS, woke + NS_PER_MS), deadline);
    }
    return poll_for(fds, count, next - woke) == 0 && next < deadline;
}
