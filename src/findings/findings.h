/* The diagnosis of a recording: what `c2c explain` shows, in whichever format.
 *
 * It is plain data. Everything lies in the explanation's arena and outlives the trace, strings are printable,
 * and what is unknown is NULL or 0. Every percentage is of the explanation's total cost. */
#pragma once

#include "base/arena.h"
#include "contention/verdict.h"
#include "decode/trace.h"

enum object_kind {
    OBJECT_UNKNOWN,
    OBJECT_GLOBAL,
    OBJECT_HEAP,
    OBJECT_STACK,
    OBJECT_SHARED,
    OBJECT_KERNEL,
    OBJECT_KIND_COUNT,
};

/* Why a run could not have shown contention. */
enum blindness {
    BLIND_NOT,
    BLIND_TOO_SHORT,
    BLIND_ONE_THREAD,
    BLIND_NEVER_AT_ONCE,
    BLIND_NO_CODE,
    BLIND_WRONG_EVENT,
    BLIND_UNDECODED,
    BLIND_LOST_SAMPLES,
    BLIND_CUT_OFF,
    BLIND_BUSY_MACHINE,
    BLIND_LEFT_RUNNING,
    BLIND_FEW_WEIGHTS,
    BLIND_NOT_SAMPLED,
    BLIND_COUNT,
};

/* `key` is for machines, as in "false-sharing"; `words` are for people. */
struct label {
    const char *key, *words;
};

extern const struct label verdict_labels[VERDICT_COUNT];
extern const struct label object_kind_labels[OBJECT_KIND_COUNT];
extern const struct label blindness_labels[BLIND_COUNT];
extern const struct label origin_labels[ORIGIN_COUNT];

enum frame_role {
    FRAME_OWN,
    FRAME_WRAPPER, /* the user's own, but only a thin wrapper around a lock or an atomic */
    FRAME_LIBRARY,
};

struct location {
    const char *function;
    const char *file; /* the whole path, as compiled */
    unsigned line;
    const char *binary; /* its short name */
    uint64_t offset;    /* in the binary: see struct place */
    uint32_t image;     /* the index of the binary in the target */
    bool inferred;      /* it is an interpreter's frame that the sample itself did not show */
    /* These are not saved. */
    enum frame_role role;
    const char *calls; /* the library function that it calls, by its public name */
    bool in_kernel, in_script, in_interpreter;
};

/* One way in which an access was reached. */
struct finding_stack {
    struct location *frames; /* from the instruction outwards, inlined ones unfolded */
    size_t frame_count;
    size_t caller; /* the first frame in the user's own code if frames[0] is in a library, else 0 */
    uint64_t samples, cost;
    double cost_percent;
};

struct finding_thread {
    int32_t pid, tid;
    const char *name;
    bool distinct_name; /* no other thread of the finding has it */
};

/* What one line of source does to some bytes, while they are contended. */
struct finding_access {
    unsigned offset, size; /* within the line; size is 0 if unknown */
    bool reads, writes, atomic;
    enum verdict sharing;           /* of these bytes */
    const char *variable;           /* the global that holds them */
    const char *field;              /* the path to them: "stats.hits", "[3].hits" */
    const char *label;              /* the two together, as short as is clear in this finding */
    struct finding_thread *threads; /* by tid */
    size_t thread_count;
    const char *thread_summary;   /* "producer", "4021, 4022", "8 threads" */
    struct location code;         /* the innermost frame that is the user's own, or else the innermost */
    struct finding_stack *stacks; /* at least one, costliest first; they add up to the access */
    size_t stack_count;
    uint64_t samples; /* whose cost it bears; 0 if it was only seen near sampled instructions */
    uint64_t cost;
    double cost_percent;
};

struct finding_object {
    enum object_kind kind;
    const char *name; /* a global's name; "a, b" for two on one line */
    const char *type;
    uint64_t size;
    const char *mapping; /* "[heap]", "libfoo.so" */
    struct location declared_at, allocated_at;
    bool is_whole; /* an interpreter's: each access stands for an object, whichever of its bytes were used */
    const char *title; /* never NULL: "stats (global, 16 bytes)" */
};

/* One member of the object's type, for --layout. Holes are members without a name. */
struct layout_field {
    const char *name, *type;
    uint64_t offset, size;         /* within the object */
    const char *readers, *writers; /* as thread_summary */
    bool elided;                   /* stands for several members, far from the contended line */
};

struct finding_layout {
    const char *name;
    uint64_t size;
    unsigned start;              /* the offset within its line at which the object began, in this run */
    struct layout_field *fields; /* by offset */
    size_t field_count;
};

/* Some bytes of a source file. Lines and columns count from 1, columns in code points, and the end is the
 * first place after them. */
struct source_range {
    uint64_t offset, length;
    unsigned line, column, end_line, end_column;
};

/* One change to a source file. */
struct finding_edit {
    /* "field", "type", "variable", "allocation", "size", "use", "include", "helper" or "schedule" */
    const char *kind;
    const char *name;
    const char *file;
    unsigned line;
    const char *insert; /* such as "alignas(64)" */
    /* The rest is known only if the file could be read. */
    const char *operation; /* "insert" or "replace" */
    struct source_range range;
    const char *text;   /* the range's new bytes. Unlike other strings, it may hold tabs and line ends */
    uint64_t file_hash; /* hash_bytes of the file that the range is in */
};

/* Edits that may mend a finding, to be made all together. Each has its range and text. */
struct finding_candidate {
    const char *summary; /* "queue.h: `taken` and `sent` on lines of their own" */
    struct finding_edit *edits;
    size_t edit_count;
    const char *doubt; /* NULL if they are proven harmless; else why not, as a clause with a file and line */
    unsigned width;    /* the bytes that it aligns or pads to: one line or two */
};

struct finding_advice {
    const char *pattern; /* its key, such as "struct-fields" */
    const char *text;    /* whole sentences; never NULL */
    struct finding_edit *edits;
    size_t edit_count;
    const char *left_out; /* why an edit that the text asks for is not among them, or has no range */
    const char *more;     /* how to learn more: --heap, -g, debug information */
    /* Under explain_options.candidates: alternatives, the most modest first. Not saved. */
    struct finding_candidate *candidates;
    size_t candidate_count;
};

/* How many of a finding's samples were on one of two CPUs, when the other was the last seen on their line. */
struct cpu_pair {
    int32_t cpus[2]; /* the lower first */
    int32_t nodes[2];
    uint64_t count;
};

/* How much less CPU time some code takes on one CPU, in percent of the whole run's at once. Noise can make it
 * negative. */
struct gain_range {
    bool known;
    double percent, low, high;
};

/* Whether its range, in whole percent, lies above zero. */
static inline bool gain_is_certain(struct gain_range gain)
{
    return gain.known && gain.low >= 0.5;
}

#define LOCK_PATTERN_KEY "contended-lock"

enum lock_cause {
    LOCK_NOT_WAITED_FOR,
    LOCK_TAKEN_OFTEN,
    LOCK_HELD_LONG,
    LOCK_HOLDER_PREEMPTED,
    LOCK_CAUSE_COUNT,
};

extern const struct label lock_cause_labels[LOCK_CAUSE_COUNT];

/* Threads that wait for a lock, or hold it, at one line of source. */
struct lock_party {
    struct location code;    /* the innermost frame that is the user's own, or else the innermost */
    struct location *frames; /* of a typical stack */
    size_t frame_count;
    size_t
        caller; /* the frame that is the user's, if `code` is in a library that takes its own lock; else 0 */
    struct finding_thread *threads; /* by tid */
    size_t thread_count;
    const char *thread_summary;
    double percent;     /* of all the waiters, or of all the holders */
    uint64_t sightings; /* of holders, on which that rests; 0 if it goes by time */
    bool preempted;     /* a holder that is kept from a CPU; its code may be unknown */
    bool asleep;        /* a holder that blocks there */
    bool inferred;      /* a holder that the lock did not name */
};

struct lock_parties {
    struct lock_party *items; /* the largest first */
    size_t count;
};

enum {
    TIMELINE_STEPS = 60,
    MOST_BURSTS = 4,
};

/* Zeroed unless threads were seen to wait for a lock. */
struct finding_lock {
    enum lock_cause cause;
    uint64_t wait;                     /* ns asleep */
    uint64_t waits;                    /* about how many make that up; 0 if unknown */
    const char *kind;                  /* a runtime's name for it, such as "ReentrantLock"; or NULL */
    const char *waiter;                /* what waits without a thread, such as "goroutine"; or NULL */
    double inferred_wait_percent;      /* the part of wait_percent whose cause was not seen */
    double slow_path_percent;          /* the part of cost_percent that is in the kernel or spinning */
    double inferred_slow_path_percent; /* the part of that which was not sampled */
    struct lock_parties waiters, holders;
    double timeline[TIMELINE_STEPS]; /* wait_percent, spread over equal steps of the run */
    /* These are not saved. */
    const char *name; /* the runtime's */
    bool queues;      /* the finding's bytes are those on which a waiter slept */
    bool parks;       /* its waiters leave their thread */
};

enum {
    GRAVE_BURST = 10 /* a second or more at so many times min_percent is shown, whatever the mean */
};

/* A stretch of the run in which a finding was far above its mean, and its shares of that stretch. */
struct finding_burst {
    uint64_t from, to;                 /* ns since the recording's first sample */
    uint64_t from_unix_ms, to_unix_ms; /* 0 if the recording has no wall clock */
    double cost_percent, wait_percent;
};

struct finding {
    enum verdict verdict;
    uint64_t samples, cost;
    double cost_percent;
    double inferred_percent; /* the part of it that rests on inference */
    double wait_percent;     /* time asleep on it, of the explanation's active_time */
    struct finding_lock lock;
    double false_share;             /* from 0 to 1: how much of the cost is false and not true sharing */
    uint64_t snoops, remote_snoops; /* HITMs or peer snoops */
    bool watched;                   /* watchpoints saw its lines move */
    bool moves_are_least;           /* they slowed its users down, so it moves more often than this: */
    uint64_t moves_per_second;      /* of one line */
    double store_percent;           /* of the stores that hardware sampled */
    bool stores_alone;              /* no load was sampled, so there is no latency to give it a cost */
    uint64_t line_count;
    bool lines_estimated; /* from how often lines were sampled twice */
    uint64_t address;     /* of the costliest line */
    bool adjacent;        /* under --double-cl: no one line is contended, only the pair */
    bool one_core;        /* its threads ran on hyperthreads of one core, so its cost says nothing */
    bool beside_program;  /* it is the kernel's, in a recording that is not of the kernel alone */
    size_t process_count;
    struct finding_object object;
    struct finding_access *accesses; /* by offset, then costliest first */
    size_t access_count;
    struct finding_advice advice;
    struct finding_layout layout;    /* without fields if the type is unknown */
    double timeline[TIMELINE_STEPS]; /* cost_percent, spread over equal steps of the run */
    struct finding_burst *bursts;    /* in order; none if it is steady */
    size_t burst_count;
    struct cpu_pair *cpu_pairs;
    size_t cpu_pair_count;
    struct gain_range gain;
    bool equal_work;     /* the runs that gave the gain were shown to go through its code equally often */
    unsigned gain_group; /* the same for the findings of one loop, which share one gain; else 0 */
    /* In a merged explanation: what it was in each run, or NULL. Not saved. */
    const struct finding **in_runs;
};

/* Code in which contention could hide. Where that is more than one instruction, `code` is the hottest. */
struct hot_code {
    struct location code;
    uint64_t samples;
    double cost_percent;
};

struct hot_code_list {
    struct hot_code *items; /* costliest first */
    size_t count;
};

/* A function that is slower at once, in code that no finding touches. */
struct slower_function {
    const char *function, *binary;
    struct gain_range gain;
};

/* What --gain measured. */
struct run_gain {
    struct gain_range whole;
    struct gain_range explained; /* the part in the findings' code */
    unsigned pairs;
    struct slower_function *unexplained; /* costliest first */
    size_t unexplained_count;
};

enum account_state {
    ACCOUNT_RUNNING,
    ACCOUNT_WAITING,
    ACCOUNT_STATE_COUNT,
};

/* In the order in which they are shown. */
enum account_kind {
    ACCOUNT_CONTENDED,
    ACCOUNT_EXAMINED,
    ACCOUNT_SPINNING,
    ACCOUNT_HARDWARE, /* in place of those three, where samples have latencies and no time */
    ACCOUNT_KERNEL,
    ACCOUNT_NOT_DECODED,
    ACCOUNT_NOT_SAMPLED,
    ACCOUNT_RECORDER,
    /* The rest are of waiting. */
    ACCOUNT_LOCK,
    ACCOUNT_PAUSED,
    ACCOUNT_CPU,
    ACCOUNT_OTHER,
    ACCOUNT_KIND_COUNT,
};

struct account_place {
    struct location code; /* the user's own, where that was seen */
    const char *call;     /* what that calls, or "page faults"; NULL if the time is in `code` itself */
    uint64_t time;        /* 0 if it was seen, but not measured */
};

struct account_row {
    enum account_state state;
    enum account_kind kind;
    uint64_t time;
    struct account_place *places; /* the hottest, and that first */
    size_t place_count;
};

/* Where the threads' time went, in ns. It has no rows if the recording does not tell. */
struct account {
    struct account_row *rows;
    size_t row_count;
    double kernel_examined_percent; /* of the row of the kernel */
};

struct explanation {
    const char *source;  /* the recording's name */
    const char *command; /* the name of the recorded program */
    const char *sampler; /* "timer", "pmu" or "spe" */
    const char
        *cost_unit; /* "ns" of CPU time, "cycles" of load latency, or "samples" where there is neither */
    const char *cost_words;  /* "CPU time", "load latency" or "samples" */
    const char *snoop_words; /* "HITM" or "peer snoop"; NULL if the sampler sees none */
    unsigned line_size;      /* doubled under --double-cl */
    uint64_t samples, cost;
    /* Where costs are latencies: how many samples of equal weight would make the shares as certain. */
    uint64_t effective_samples;
    uint64_t origins[ORIGIN_COUNT]; /* the samples, by how their address is known or why it is not */
    uint64_t start;    /* ns from the recording's first sample to the first that passed the filters */
    uint64_t duration; /* in ns, from the first sample to the last */
    uint64_t active_time,
        lock_wait;            /* ns that threads ran or slept on locks, and the latter; 0 without switches */
    uint64_t threadless_wait; /* the part of lock_wait that is of goroutines and the like. Not saved */
    uint64_t paused;          /* ns that threads slept while a runtime had stopped them all. Not saved */
    size_t thread_count, cpu_count;
    struct account account;
    bool user_only; /* it was recorded with -u */
    enum blindness blindness;
    const char *blindness_reason; /* see blindness_words */
    struct hot_code_list undecoded;
    struct hot_code_list atomics; /* that no finding explains */

    size_t merged_runs; /* how many it was merged from, or 0 */
    struct run_gain gain;
    const char *gain_reason; /* why --gain gave no number */

    struct finding *findings; /* costliest first */
    size_t finding_count;
    /* The findings that are left out. */
    uint64_t too_cheap, too_few_samples, past_top;
    double left_out_percent, left_out_slow_path_percent,
        left_out_kernel_percent; /* of those that were judged. Not saved */
    double min_percent;

    const char **notes; /* the warnings and notes of reading */
    size_t note_count;
    struct arena arena;
};

struct explain_options {
    double min_percent;
    size_t top; /* 0 for all */
    bool double_lines;
    const struct source_access *sources; /* where to find the files that fixes edit; may be NULL */
    bool candidates;                     /* fill in finding_advice.candidates */
};

#define EXPLAIN_DEFAULTS ((struct explain_options){ .min_percent = 1 })

void explanation_free(struct explanation *explanation);

double explanation_percent(const struct explanation *explanation, uint64_t cost);

struct percent_range {
    double least, most;
};

/* Where a share of the cost lies, with 95% confidence. Without `effective_samples`, just the share. */
struct percent_range explanation_range(const struct explanation *explanation, double percent);

static inline bool explanation_cost_is_time(const struct explanation *explanation)
{
    return strcmp(explanation->cost_unit, "ns") == 0;
}

/* How many CPUs ran the program, on average; 0 if the costs do not tell. */
double explanation_busy_cpus(const struct explanation *explanation);

/* Whether the options let a finding follow those that are there. If not, it is counted as left out. */
bool explanation_admits(struct explanation *explanation, const struct finding *finding,
                        const struct explain_options *options);
/* Sorts the findings, costliest first. */
void explanation_rank(struct explanation *explanation);
/* Leaves out, and counts, the findings that the options do not admit. */
void explanation_trim(struct explanation *explanation, const struct explain_options *options);
/* The most that a finding may cost which was left out by min_percent or top; 0 if none was. */
double explanation_hidden_share(const struct explanation *explanation);

/* The percentage by which a finding is shown and judged. */
static inline double finding_share(const struct finding *finding)
{
    return finding->stores_alone ? finding->store_percent : finding->cost_percent;
}

/* The same, or its share asleep if that is larger. */
static inline double finding_larger_share(const struct finding *finding)
{
    return MAX(finding_share(finding), finding->wait_percent);
}

/* From 0 to 1: how much of it is taken for false sharing. */
static inline double finding_false_part(const struct finding *finding)
{
    return finding->verdict == VERDICT_FALSE_SHARING ? 1 : finding->false_share;
}

/* The percentage by which it is ranked. */
static inline double finding_importance(const struct finding *finding)
{
    return MAX(finding->cost_percent, finding->wait_percent);
}

/* Whether threads slept on locks for so long that this explains why few ran at once. */
bool explanation_is_serialised(const struct explanation *explanation);

/* Orders edits that have a text by file, and then as their texts must follow each other. */
int finding_edit_compare(const struct finding_edit *a, const struct finding_edit *b);

/* The verdict in words. True sharing at a lock is called a lock. */
const char *finding_verdict_words(const struct finding *finding);

/* The access that stands for a finding, or NULL if it has none. */
const struct finding_access *finding_costliest_access(const struct finding *finding);

/* Threads in a few words: see finding_access.thread_summary. */
const char *finding_threads_summary(const struct finding_thread *threads, size_t count, struct arena *arena);
/* Orders struct finding_thread by tid. */
int finding_thread_compare(const void *left, const void *right);
