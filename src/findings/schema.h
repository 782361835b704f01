/* The JSON form of an explanation, as tables that both the writer and the reader follow.
 *
 * Saved JSON must open in every later release: keys may be added, but never renamed or given a new meaning.
 * docs/formats/findings.md describes each of them. */
#pragma once

#include "findings/findings.h"

#include <jansson.h>

enum {
    FINDINGS_SCHEMA = 1
};

enum member_type {
    MEMBER_TEXT,     /* const char * */
    MEMBER_FLAG,     /* bool */
    MEMBER_UNSIGNED, /* of 4 or 8 bytes */
    MEMBER_ID,       /* int32_t; negative is null */
    MEMBER_ADDRESS,  /* uint64_t, as a hexadecimal string, which no reader rounds */
    MEMBER_PERCENT,  /* double */
    MEMBER_SECONDS,  /* uint64_t, in ns */
    MEMBER_GAIN,     /* a double of a struct gain_range, which may be negative; null unless that is known */
    MEMBER_LABEL,    /* an enum, as its label's key */
    MEMBER_OBJECT,   /* a struct, or some members of the enclosing one */
    MEMBER_INLINE,   /* a struct whose keys stand among those of the enclosing one */
    MEMBER_LIST,     /* a pointer, with a count elsewhere */
    MEMBER_ARRAY,    /* of fixed length */
    MEMBER_TALLY,    /* an array of uint64_t, as an object with a key for each label */
    MEMBER_DERIVED,  /* written for the convenience of scripts, and not read back */
};

enum member_flag {
    ZERO_IS_NULL = 1,
    REQUIRED = 2,
    HAS_LINES = 4,   /* a text that keeps its tabs and line ends */
    ONLY_IF_SET = 8, /* a flag whose key is left out while it is false */
};

/* A list of members ends with one that has no key. */
struct schema_member {
    const char *key;
    enum member_type type;
    size_t offset, size;
    unsigned flags;
    const struct schema_member *inner; /* an object's members, or the one that describes an item */
    size_t count_offset;               /* of a list's size_t, or a gain's `known` */
    const struct label *labels;
    size_t label_count;
    unsigned fallback; /* the label of a missing key */
    json_t *(*derive)(const void *value);
};

extern const struct schema_member explanation_members[], finding_members[];
