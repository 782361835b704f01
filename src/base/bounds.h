/* The limits of what c2c reads, all well above real use. docs/internals/input.md lists them. */
#pragma once

enum {
    MAX_CPUS = 16384,
    MAX_NODES = 4096,
    MAX_EVENTS = 16384,
    MAX_EVENT_IDS = 1 << 22,
    MAX_ARGUMENTS = 1 << 20, /* of the recorder's command line */
    MAX_REGION_RANGES = 4096,
    MAX_PMUS = 1 << 16,
    MAX_MEMORY_BLOCKS = 1 << 22,    /* of physical memory, each usually 128 MiB */
    MAX_CHAIN_DEPTH = 8190,         /* what fits in a record */
    MAX_TYPE_DEPTH = 64,            /* of nested members, arrays and typedefs */
    MAX_DECOMPRESSION_RATIO = 1000, /* over the whole recording, after the first 64 MiB */
    MAX_FEATURE_BYTES = 64 << 20,   /* of one section of the header */
    MAX_AUX_BUFFER_BYTES = 1 << 30,
    MAX_BARE_SPE_BYTES = 128 << 20,
    MAX_LINE_SIZE = 1024,
    MAX_SYMBOL_LIST_BYTES = 1 << 30, /* of kallsyms or a perf map */
    MAX_SAVED_BYTES = 256 << 20,     /* of findings saved as JSON */
    MAX_SOURCE_BYTES = 16 << 20,     /* of a source file that is shown */
    MAX_INDEXED_BYTES = 16 << 20,    /* of the C and C++ files that are searched for the uses of one type */
    MAX_MACRO_DEPTH = 4,             /* of macros that stand for a number or an attribute */
    MAX_FUNCTION_BYTES = 1 << 20,    /* of a function whose pointers are followed */
};
