/* The entries of BTF, the kernel's description of its own types and functions. Any bytes may be given. */
#pragma once

#include "base/cursor.h"
#include "base/vec.h"

enum btf_kind {
    BTF_VOID,
    BTF_INT,
    BTF_POINTER,
    BTF_ARRAY,
    BTF_STRUCT,
    BTF_UNION,
    BTF_ENUM,
    BTF_FORWARD,
    BTF_TYPEDEF,
    BTF_VOLATILE,
    BTF_CONST,
    BTF_RESTRICT,
    BTF_FUNCTION,
    BTF_PROTOTYPE,
    BTF_VARIABLE,
    BTF_SECTION,
    BTF_FLOAT,
    BTF_DECLARATION_TAG,
    BTF_TYPE_TAG,
    BTF_ENUM64,
    BTF_KIND_COUNT,
};

enum {
    BTF_MAGIC_AND_VERSION = 0x1eb9f,
    BTF_HEADER_BYTES = 24,
    BTF_KIND_SHIFT = 24,
    BTF_FLAG_SHIFT = 31,
};

/* A zeroed one has no entries. */
struct btf {
    const struct btf *base; /* the kernel's, if this is a module's, whose ids and names go on from there */
    VEC(const uint8_t *) entries;
    const char *names;
    size_t names_size;
};

struct btf_entry {
    const struct btf *owner;
    uint32_t id;
    enum btf_kind kind;
    const char *name;
    uint32_t count; /* of members or parameters */
    union {
        uint32_t size, type;
    };
    bool flag; /* of a struct: its members' offsets have the width of a bit-field on top */
    const uint8_t *rest;
};

/* A member, a parameter, or an array's element with their number in `value`. */
struct btf_part {
    const char *name;
    uint32_t type, value;
};

/* The bytes must outlive it. It ends before an entry that is damaged, or of a kind that is not known. */
void btf_open(struct btf *btf, struct cursor bytes, const struct btf *base);
void btf_close(struct btf *btf);

/* Its own ids run from the first to before the end. */
uint32_t btf_first_id(const struct btf *btf);
uint32_t btf_end_id(const struct btf *btf);
/* Past `const` and the like. It is void if there is none. */
struct btf_entry btf_entry(const struct btf *btf, uint32_t id);
struct btf_part btf_part(struct btf_entry entry, uint32_t index);
