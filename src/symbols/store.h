/* Keeps binaries open, with their symbols and debug information, from one set of symbols to the next. It is
 * for recordings of this machine that follow each other, and serves one set at a time. */
#pragma once

#include "base/table.h"

/* A zeroed one is empty. */
struct binary_store {
    struct table binaries;
    uint64_t uses; /* by sets of symbols */
};

void binary_store_free(struct binary_store *store);

/* The rest is for symbols/. Each function accepts NULL for the store. */

struct binary;
struct image;

/* The binary that was put in for an equal image, or NULL. Sets `key`, for binary.store_key, if the
 * image is of a kind that can be stored. */
struct binary *binary_store_take(struct binary_store *store, const struct image *image, uint64_t *key);
/* False if it stays the caller's. */
bool binary_store_put(struct binary_store *store, struct binary *binary);
/* Accepts NULL. */
void binary_free(struct binary *binary);
/* After the last put of a set: closes the binaries that have long been unused. */
void binary_store_tidy(struct binary_store *store);
