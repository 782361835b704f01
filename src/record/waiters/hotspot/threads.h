/* A JVM's threads: its JavaThreads, each of which is one of the kernel's, and its virtual threads. */
#pragma once

#include "record/waiters/hotspot/heap.h"

/* Set `heap`, and zero the rest. */
struct java_threads {
    struct java_heap *heap;
    struct table by_tid;
    uint64_t carrier_class; /* once a carrier of virtual threads has been seen */
    const struct heap_class *containers, *root_container;
    unsigned class_searches;
};

void java_threads_free(struct java_threads *threads);

/* Takes in the JavaThreads that have started since the last call. */
void java_threads_update(struct java_threads *threads);
/* The JavaThread with that id, or 0. */
uint64_t java_threads_find(struct java_threads *threads, int32_t tid);
int32_t java_thread_id(const struct java_threads *threads, uint64_t thread);
/* The java.lang.Thread that a JavaThread runs, which may be a virtual one. */
uint64_t java_thread_object(const struct java_threads *threads, uint64_t thread);
/* The JavaThread that holds a monitor, or 0. */
uint64_t java_threads_monitor_holder(const struct java_threads *threads, uint64_t monitor, uint64_t object);

/* Some virtual threads, drawn at random, each of which stands for `weight` of them. */
struct drawn_thread {
    uint64_t object;
    double weight;
};

typedef VEC(struct drawn_thread) drawn_threads;

drawn_threads java_threads_draw_virtual(struct java_threads *threads, uint64_t random);
