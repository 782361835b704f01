/* The base of each thread's local storage. x86-64 keeps it in `fs`, which samples do not record. */
#pragma once

#include "decode/timer/plan.h"
#include "decode/trace.h"
#include "symbols/thread_layout.h"

/* A zeroed one is empty. */
struct thread_pointers {
    struct table threads;
    struct table images; /* whose code uses local storage, by index */
    struct thread_layout layout;
};

void thread_pointers_add(struct thread_pointers *pointers, struct resolver *resolver,
                         const struct access *sample, const struct timer_reading *reading,
                         uint64_t stack_pointer);
void thread_pointers_merge(struct thread_pointers *pointers, const struct thread_pointers *other);
void thread_pointers_finish(struct thread_pointers *pointers, const struct trace *trace);
void thread_pointers_free(struct thread_pointers *pointers);

/* From a sample in which the thread had loaded it into a register, or else from where glibc puts it: at the
 * top of the stack that it made for the thread. 0 if neither tells. */
uint64_t thread_pointers_find(const struct thread_pointers *pointers, int32_t tid);
