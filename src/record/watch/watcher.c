#include "record/watch/watcher.h"

#include "base/clock.h"
#include "record/mapped_file.h"
#include "record/watch/draw.h"
#include "record/watch/hits.h"
#include "record/watch/naps.h"

#include <errno.h>
#include <inttypes.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    NS_PER_MS = 1000000,
    BUDGET_PART = 100,        /* of the program's CPU time */
    MOST_CREDIT_NS = 2000000, /* that can be saved up, and that a run begins with */
    MOST_WORK_NS = 500000,    /* of the recorder's, for each thread of a burst */
    /* What cannot be timed, by docs/benchmarks.md. The first two are in hits. */
    WAKE_COST = 4,
    INTERRUPTS_COST = 4, /* of a running thread, whose CPU is called to set each register */
    ARMED_PART = 50,     /* of a running thread's time: some CPUs store more slowly while a register is set */

    LEAST_HITS_PER_WORD = 4,
    SHORTEST_BURST = 3, /* in hits: a shorter one shows nothing */
    THREADS_PER_CPU = 4,
    MOST_THREADS = 64,
    MOST_DRAWS = 8,
    /* A copy of a watched word costs eight hits. Within the first distance of a thread's stack pointer, its
     * hits copy no stack; within the second the timer's samples are likely to, so the burst is short. */
    STACK_REACH = 16 << 10,
    COPIED_REACH = 512,
    GLANCE_NS = 30000,
    SHORTEST_PAUSE_MS = 12,
    IDLE_PAUSE_MS = 40, /* while the program runs, but there is nothing to watch */
    /* Code changes, and so do a program's habits. */
    MEMORY_MS = 4000,
};

struct watched_thread {
    struct watchpoints points;
    struct thread_hits taken; /* with its pid and tid; the latter is 0 for a free slot */
    struct text records;
    uint64_t last_burst; /* that it was part of */
};

/* A time in which hits held a thread up. */
struct hold {
    int32_t tid;
    uint64_t from, until;
};

/* The threads of one burst. */
struct crew {
    struct watched_thread *members[MOST_THREADS];
    size_t count, running; /* those that run come first */
    bool is_whole;         /* it has all that ran and could reach the line */
};

struct watcher {
    struct writer *writer;
    struct notes *notes;
    struct watch_setup setup;
    struct naps naps;
    struct activity activity;
    struct live_decoder decoder;
    struct drawer drawer;
    struct hit_taker taker;
    struct active_threads active;
    struct watched_thread threads[MOST_THREADS];
    size_t thread_limit;
    int32_t own_pid;

    /* The last burst. It is written once the rings have shown who else ran in it. */
    struct draw draw;
    struct crew crew;
    bool is_unwritten;
    bool has_glanced;
    struct record_stamp last_exit;
    VEC(struct hold) holds;
    uint64_t held_until;
    int64_t credit, rate; /* in ns */
    uint64_t credited_time;
    int64_t credited_at, cleared_at_ms;
    uint64_t attempts, bursts, hits, spent;
    int refusal; /* the errno of the last thread that could not be watched */
    uint64_t refusals;
};

static void note_refusal(struct notes *notes, const char *subject, int number)
{
    const char *cause = number == ENOSPC ? "a debugger has the CPU's debug registers"
                        : number == EPERM || number == ENOMEM
                            ? "that needs more locked memory (`ulimit -l`) or more privilege"
                        : number == EACCES ? "that is not permitted"
                        : number == EMFILE ? "too many files are open (`ulimit -n`)"
                                           : "this machine has no watchpoints that c2c can use";
    notes_add(notes, NOTE_INFO, "%s not watched, so sharing is inferred from the samples: %s", subject,
              cause);
}

struct watcher *watcher_new(const struct plan *plan, struct writer *writer, struct binaries *binaries,
                            struct jit_recorder *jit, struct notes *notes)
{
    const struct isa *isa = isa_for(HOST_ARCH);
    const struct perf_event_attr *model = &plan->list.events.items[0].attr;
    if (plan->options->no_watch || plan->options->kernel_only)
        return NULL;
    struct watcher *watcher = xcalloc(1, sizeof *watcher);
    watcher->writer = writer;
    watcher->notes = notes;
    watcher->credit = MOST_CREDIT_NS;
    watcher->own_pid = getpid();
    watcher->thread_limit =
        MIN(THREADS_PER_CPU * (size_t)MAX(sysconf(_SC_NPROCESSORS_ONLN), 1), MOST_THREADS);
    watcher->drawer.random = (uint64_t)clock_now_ns(CLOCK_MONOTONIC);
    watcher->taker = (struct hit_taker){ &watcher->setup, &watcher->decoder, binaries, jit };
    watcher->naps.fd = -1;
    errno = EOPNOTSUPP;
    if (isa && watch_setup_make(&watcher->setup, model) &&
        watcher->setup.hits_per_word >= LEAST_HITS_PER_WORD && naps_open(&watcher->naps, model)) {
        live_decoder_init(&watcher->decoder, isa);
        return watcher;
    }
    note_refusal(notes, "memory is", errno);
    naps_close(&watcher->naps);
    free(watcher);
    return NULL;
}

static void release(struct watched_thread *thread)
{
    if (thread->taken.tid)
        watchpoints_close(&thread->points);
    thread->taken.tid = 0;
    thread->last_burst = 0;
}

static void release_all(struct watcher *watcher)
{
    for (size_t i = 0; i < watcher->thread_limit; i++)
        release(&watcher->threads[i]);
}

static void write_burst(struct watcher *watcher)
{
    const struct burst_head *head = &watcher->draw.head;
    bool is_due = watcher->is_unwritten && head->begin + SHORTEST_BURST * head->hit_cost < head->end;
    watcher->is_unwritten = false;
    if (!is_due)
        return;
    CLEANUP(text_free) struct text records = { 0 };
    burst_head_pack(&records, head);
    for (size_t i = 0; i < watcher->crew.count; i++) {
        struct thread_hits *thread = &watcher->crew.members[i]->taken;
        size_t kept = 0;
        VEC_EACH(hit, &thread->hits)
            if (hit->time >= head->begin && hit->time <= head->end)
                thread->hits.items[kept++] = *hit;
        thread->hits.count = kept;
        thread_hits_pack(&records, thread);
    }
    writer_kernel_records(watcher->writer, records.chars, records.length);
    watcher->bursts++;
}

/* Ends the last burst where a thread of its process ran unwatched, such as a new one: what that did to the
 * line is unknown. A burst that could not have all threads from the start is a sample of them anyway. */
static void see_runner(struct watcher *watcher, int32_t pid, int32_t tid, uint64_t time)
{
    struct burst_head *head = &watcher->draw.head;
    if (!watcher->is_unwritten || !watcher->crew.is_whole || pid != head->pid || time <= head->begin)
        return;
    uint64_t since = activity_running_since(&watcher->activity, tid, time);
    for (size_t i = 0; since < head->end && i < watcher->crew.count; i++)
        if (watcher->crew.members[i]->taken.tid == tid)
            return;
    head->end = MIN(head->end, since);
}

/* A thread that lives hardly longer than arming takes has often ended by then, and left its partner alone. So
 * a burst counts only while no thread of its process has just ended. */
static void see_exit(struct watcher *watcher, struct record_stamp stamp)
{
    struct burst_head *head = &watcher->draw.head;
    if (watcher->is_unwritten && stamp.pid == head->pid && stamp.time + NS_PER_MS > head->begin)
        head->end = MIN(head->end, stamp.time);
    if (stamp.time >= watcher->last_exit.time)
        watcher->last_exit = stamp;
}

void watcher_finish(struct watcher *watcher)
{
    if (!watcher)
        return;
    write_burst(watcher);
    if (2 * watcher->refusals > watcher->attempts)
        note_refusal(watcher->notes, "some threads were", watcher->refusal);
    notes_add(watcher->notes, NOTE_DETAIL,
              "watched in %" PRIu64 " bursts, with %" PRIu64 " hits of %.1f us; that cost about %.1f ms",
              watcher->bursts, watcher->hits, (double)watcher->setup.hit_cost / 1e3,
              (double)watcher->spent / NS_PER_MS);
    release_all(watcher);
}

void watcher_free(struct watcher *watcher)
{
    if (!watcher)
        return;
    release_all(watcher);
    for (struct watched_thread *thread = watcher->threads; thread < watcher->threads + MOST_THREADS;
         thread++) {
        thread_hits_free(&thread->taken);
        text_free(&thread->records);
    }
    naps_close(&watcher->naps);
    activity_free(&watcher->activity);
    live_decoder_clear(&watcher->decoder);
    drawer_clear(&watcher->drawer);
    spans_free(&watcher->taker.code);
    VEC_FREE(&watcher->active.list);
    VEC_FREE(&watcher->holds);
    free(watcher);
}

bool watcher_see_sample(struct watcher *watcher, const struct event *event, const struct sample *sample,
                        bool in_user_code)
{
    if (!watcher || sample->pid == watcher->own_pid)
        return false;
    bool is_timer = event && event_is_clock(event);
    bool has_registers = is_timer && sample->user_regs && event->attr.sample_regs_user == USER_REGISTERS &&
                         sample->user_regs_abi == PERF_SAMPLE_REGS_ABI_64;
    for (size_t i = 0; is_timer && sample->time <= watcher->held_until && i < watcher->holds.count; i++) {
        const struct hold *hold = &watcher->holds.items[i];
        if (hold->tid == sample->tid && sample->time >= hold->from && sample->time <= hold->until)
            return true;
    }
    see_runner(watcher, sample->pid, sample->tid, sample->time);
    activity_see_sample(&watcher->activity, sample, in_user_code,
                        has_registers ? __builtin_popcountll(USER_REGISTERS) : 0);
    if (has_registers)
        activity_see_stack(
            &watcher->activity, sample->tid,
            load_u64(sample->user_regs +
                         watcher->decoder.layout.registers[watcher->decoder.isa->stack_pointer],
                     false));
    if (in_user_code)
        drawer_see_sample(&watcher->drawer, sample);
    return false;
}

void watcher_see_switch(struct watcher *watcher, const struct record *record, struct record_stamp stamp)
{
    if (!watcher || stamp.pid == watcher->own_pid)
        return;
    see_runner(watcher, stamp.pid, stamp.tid, stamp.time);
    if (record->type == PERF_RECORD_EXIT)
        see_exit(watcher, stamp);
    activity_see_switch(&watcher->activity, record, stamp);
}

void watcher_see_mapping(struct watcher *watcher, struct record record)
{
    struct mmap2_body mapping;
    if (!watcher)
        return;
    struct processes *processes = &watcher->decoder.processes;
    if (record.type == PERF_RECORD_COMM) {
        if (record.misc & PERF_RECORD_MISC_COMM_EXEC &&
            processes_know(processes, (int32_t)cursor_u32(&record.body)))
            live_decoder_clear(&watcher->decoder);
    } else if (cursor_left(&record.body) >= sizeof mapping) {
        memcpy(&mapping, record.body.at, sizeof mapping);
        if (mapping.protection & PROT_EXEC && mapping.size)
            spans_add(&watcher->taker.code, (struct span){ mapping.start, mapping.start + mapping.size - 1 });
        if (mapping.protection & PROT_EXEC || mapping.flags & MAP_SHARED)
            processes_forget_mappings(processes, mapping.pid);
    }
}

/* A thread that has ended is none. */
static void count_refusal(struct watcher *watcher)
{
    if (errno == ESRCH)
        return;
    watcher->refusals++;
    watcher->refusal = errno;
}

/* The thread's slot, or else the one that was used longest ago. NULL if it cannot be watched. */
static struct watched_thread *enlist(struct watcher *watcher, const struct active_thread *active)
{
    struct watched_thread *oldest = watcher->threads;
    for (struct watched_thread *thread = oldest; thread < watcher->threads + watcher->thread_limit;
         thread++) {
        if (thread->taken.tid == (int32_t)active->key)
            return thread;
        oldest = thread->last_burst < oldest->last_burst ? thread : oldest;
    }
    release(oldest);
    if (!watchpoints_open(&oldest->points, &watcher->setup, (int32_t)active->key)) {
        count_refusal(watcher);
        return NULL;
    }
    oldest->taken.pid = active->pid;
    oldest->taken.tid = (int32_t)active->key;
    return oldest;
}

struct recruit {
    const struct active_thread *thread;
    uint64_t word; /* the first, at its own address */
};

/* The sampled thread is certain of a place if it still runs, and comes first. */
static size_t find_candidates(struct watcher *watcher, const struct draw *draw, struct recruit *candidates)
{
    struct processes *processes = &watcher->decoder.processes;
    struct place place = processes_place(processes, draw->head.pid, draw->head.tid, draw->head.words[0]);
    size_t count = 0, running = 0;
    for (int round = 0; round < 2; round++) {
        VEC_EACH(thread, &watcher->active.list) {
            bool runs = thread->state == ACTIVITY_RUNS,
                 leads = runs && (int32_t)thread->key == draw->head.tid;
            if (count == watcher->thread_limit)
                break;
            if (leads == round || (runs && running == draw->most_running))
                continue;
            uint64_t word = processes_translate(processes, place, thread->pid, (int32_t)thread->key);
            if (word)
                candidates[count++] = (struct recruit){ thread, word };
            running += word && runs;
        }
    }
    return count;
}

static void aim(struct watcher *watcher, struct draw *draw, struct crew *crew)
{
    struct recruit candidates[MOST_THREADS];
    size_t count = find_candidates(watcher, draw, candidates);
    crew->count = crew->running = 0;
    watcher->attempts += count > 1;
    for (const struct recruit *candidate = candidates; count > 1 && candidate < candidates + count;
         candidate++) {
        struct watched_thread *thread = enlist(watcher, candidate->thread);
        uint64_t words[BURST_WORDS];
        for (size_t i = 0; i < BURST_WORDS; i++)
            words[i] = candidate->word + (draw->head.words[i] - draw->head.words[0]);
        if (!thread)
            continue;
        uint64_t top = candidate->thread->stack_pointer, height = MAX(top, words[0]) - MIN(top, words[0]);
        if (height < COPIED_REACH)
            draw->duration = MIN(draw->duration, NS_PER_MS);
        if (!watchpoints_aim(&thread->points, &watcher->setup, words, top && height >= STACK_REACH)) {
            count_refusal(watcher);
            release(thread);
            continue;
        }
        thread->last_burst = watcher->attempts;
        crew->members[crew->count++] = thread;
        crew->running += candidate->thread->state == ACTIVITY_RUNS;
    }
    crew->is_whole = crew->running < MIN(watcher->thread_limit, draw->most_running);
}

static void add_holds(struct watcher *watcher, const struct thread_hits *thread)
{
    uint64_t cost = watcher->setup.hit_cost;
    VEC_EACH(hit, &thread->hits) {
        struct hold *last = hit > thread->hits.items ? &watcher->holds.items[watcher->holds.count - 1] : NULL;
        if (last && hit->time - cost <= last->until)
            last->until = hit->time + cost;
        else
            VEC_PUSH(&watcher->holds, (struct hold){ thread->tid, hit->time - cost, hit->time + cost });
        watcher->held_until = MAX(watcher->held_until, hit->time + cost);
    }
}

static void add_outcome(const struct burst_head *head, const struct thread_hits *thread,
                        struct outcome *outcome)
{
    unsigned used = 0;
    VEC_EACH(hit, &thread->hits) {
        used |= 1U << word_position(hit->addr);
        outcome->is_written |= hit->op & MEMORY_WRITE;
    }
    outcome->is_shared |= used && outcome->used;
    outcome->used |= used;
    outcome->used_by_others |= thread->tid != head->tid ? used : 0;
}

/* Returns what the program paid for the burst. */
static uint64_t conclude(struct watcher *watcher, struct draw *draw, const struct crew *crew, struct nap nap)
{
    struct burst_head *head = &draw->head;
    uint64_t hits = 0, cost = watcher->setup.hit_cost;
    head->begin = nap.from;
    head->end = nap.until;
    head->hit_cost = cost;
    watcher->holds.count = 0;
    for (size_t i = 0; i < crew->count; i++) {
        struct watched_thread *thread = crew->members[i];
        uint64_t complete = hits_take(&watcher->taker, &thread->records, &thread->taken);
        head->end = MIN(head->end, complete);
        hits += thread->taken.hits.count;
        add_holds(watcher, &thread->taken);
        if (thread->taken.frames.count)
            activity_see_stack(&watcher->activity, thread->taken.tid,
                               thread->taken.frames.items[0].stack_pointer);
    }
    struct outcome outcome = { .ran_out = head->end < nap.until,
                               .duration = MAX(head->end, head->begin) - head->begin,
                               .running = crew->running };
    for (size_t i = 0; i < crew->count; i++)
        add_outcome(head, &crew->members[i]->taken, &outcome);
    drawer_learn(&watcher->drawer, draw, &outcome);
    watcher->is_unwritten = true;
    see_exit(watcher, watcher->last_exit);
    watcher->hits += hits;
    size_t on_cpus = MIN(crew->running + 1, crew->count); /* with the one that the recorder displaced */
    return (hits + INTERRUPTS_COST * crew->running + WAKE_COST) * cost +
           (nap.until - nap.from) * on_cpus / ARMED_PART;
}

static int poll_for(struct pollfd *fds, size_t count, int64_t ns)
{
    ns = MAX(ns, 0);
    return ppoll(fds, count, &(struct timespec){ ns / 1000000000, ns % 1000000000 }, NULL);
}

static bool prepare(struct watcher *watcher, struct draw *draw, struct crew *crew)
{
    for (int i = 0; i < MOST_DRAWS && watcher->active.list.count > 1; i++) {
        if (!drawer_draw(&watcher->drawer, &watcher->activity, &watcher->decoder, draw))
            continue;
        aim(watcher, draw, crew);
        if (crew->count > 1)
            return true;
        if (crew->count)
            release(crew->members[0]);
        drawer_learn(&watcher->drawer, draw, &(struct outcome){ 0 });
    }
    return false;
}

/* Those that do not run are started first, since they use up no hits, and the sampled thread last. Returns
 * what the program paid, and in `ready` what poll() did. */
static uint64_t run_burst(struct watcher *watcher, struct draw *draw, const struct crew *crew,
                          struct pollfd *fds, size_t count, int *ready)
{
    bool started = true;
    naps_take(&watcher->naps);
    for (size_t i = crew->count; i-- > 0;)
        started &= watchpoints_start(&crew->members[i]->points, &watcher->setup);
    *ready = started ? poll_for(fds, count, (int64_t)draw->duration) : 0;
    struct nap nap = naps_take(&watcher->naps);
    for (size_t i = 0; i < crew->count; i++)
        watchpoints_stop(&crew->members[i]->points, &crew->members[i]->records);
    return conclude(watcher, draw, crew, started ? nap : (struct nap){ 0 });
}

/* Returns the credit that each ms has lately brought. */
static int64_t earn(struct watcher *watcher, int64_t now)
{
    if (now - watcher->credited_at < NS_PER_MS)
        return watcher->rate;
    int64_t earned = (int64_t)(watcher->activity.cpu_time - watcher->credited_time) / BUDGET_PART;
    watcher->rate = earned * NS_PER_MS / (now - watcher->credited_at);
    watcher->credit = MIN(watcher->credit + earned, MOST_CREDIT_NS);
    watcher->credited_time = watcher->activity.cpu_time;
    watcher->credited_at = now;
    return watcher->rate;
}

/* The rings go too: a tid may be another thread's by now. */
static void forget_in_time(struct watcher *watcher)
{
    if (clock_now_ms() - watcher->cleared_at_ms < MEMORY_MS)
        return;
    if (watcher->cleared_at_ms) {
        live_decoder_clear(&watcher->decoder);
        drawer_clear(&watcher->drawer);
    }
    watcher->cleared_at_ms = clock_now_ms();
    release_all(watcher);
}

/* Of many threads that wait, there is no telling which gets the recorder's CPU. So the recorder leaves it for
 * a moment first: the one that got it has then hardly begun its turn, and will get it again. */
static bool lets_scheduler_choose(struct watcher *watcher)
{
    const struct active_thread *threads = watcher->active.list.items;
    size_t limit = watcher->thread_limit;
    watcher->has_glanced = !watcher->has_glanced && watcher->active.list.count >= limit &&
                           threads[limit - 1].state == ACTIVITY_WAITS;
    return watcher->has_glanced;
}

/* False if there was nothing to watch. */
static bool try_burst(struct watcher *watcher, struct pollfd *fds, size_t count, int timeout_ms, int *ready)
{
    int64_t began = clock_now_ns(CLOCK_THREAD_CPUTIME_ID);
    uint64_t cost = WAKE_COST * watcher->setup.hit_cost;
    struct draw *draw = &watcher->draw;
    struct crew *crew = &watcher->crew;
    forget_in_time(watcher);
    bool found = prepare(watcher, draw, crew);
    if (found) {
        draw->duration = MIN(draw->duration, (uint64_t)timeout_ms * NS_PER_MS);
        cost += run_burst(watcher, draw, crew, fds, count, ready);
    }
    /* When a hypervisor holds a CPU back, a call to it takes as long. That must not put an end to watching.
     */
    cost +=
        MIN((uint64_t)(clock_now_ns(CLOCK_THREAD_CPUTIME_ID) - began), MAX(crew->count, 2) * MOST_WORK_NS);
    watcher->credit -= (int64_t)cost;
    watcher->spent += cost;
    return found;
}

bool watcher_poll(struct watcher *watcher, struct pollfd *fds, size_t count, int timeout_ms)
{
    if (!watcher) {
        poll(fds, count, timeout_ms);
        return false;
    }
    write_burst(watcher);
    int64_t now = clock_now_ns(CLOCK_MONOTONIC), deadline = now + (int64_t)timeout_ms * NS_PER_MS;
    int64_t rate = earn(watcher, now), pause_ms = IDLE_PAUSE_MS;
    int ready = 0;
    bool is_due = watcher->credit > 0 && rate && timeout_ms;
    if (is_due)
        activity_threads(&watcher->activity, sched_getcpu(), &watcher->active);
    if (is_due && lets_scheduler_choose(watcher))
        return poll_for(fds, count, GLANCE_NS) == 0;
    bool watched = is_due && try_burst(watcher, fds, count, timeout_ms, &ready);
    if (ready)
        return false;
    if (rate && (watched || !is_due))
        pause_ms = MAX(1 - watcher->credit / rate, SHORTEST_PAUSE_MS);
    int64_t next =
        rate ? MAX(now + pause_ms * NS_PER_MS, clock_now_ns(CLOCK_MONOTONIC) + NS_PER_MS) : deadline;
    return poll_for(fds, count, MIN(next, deadline) - clock_now_ns(CLOCK_MONOTONIC)) == 0 && next < deadline;
}
