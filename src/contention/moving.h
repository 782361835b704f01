/* A JVM's heap, where an address says little: collections move objects, and hand their places to others. And
 * its code, which is compiled several times. So there the model goes by epoch, class and field. */
#pragma once

#include "contention/judgement.h"

/* Does nothing without a JVM. Else gives each visit to its heap an epoch and each touch its place in an
 * object, and makes one `code` of the instructions that do the same to the same field. Fails only if the file
 * cannot be read.
 */
bool moving_prepare(struct evidence *evidence, struct error *error);

/* If a judged group is of one object at a time, puts each field at one offset on all its lines: that in the
 * object, if the fields lie within a line of its start. */
void moving_align(const struct evidence *evidence, const struct group *group);

/* Whether a group is of the counters with which a JVM profiles code before it compiles it for good. All
 * threads share those, and no program can change that. */
bool moving_is_warm_up(const struct evidence *evidence, const struct group *group);

/* Where in a Java object any touch falls, also one that was made later to stand for a lock's sleeps. */
struct java_place moving_place(const struct evidence *evidence, const struct touch *touch);
