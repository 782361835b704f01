/* The numbers of the perf.data format that <linux/perf_event.h> lacks, or has only in newer kernels. */
#pragma once

#include <linux/perf_event.h>
#include <stdint.h>

#define PERFDATA_MAGIC UINT64_C(0x32454c4946524550) /* "PERFILE2", in the writer's byte order */

enum {
    PERFDATA_HEADER_SIZE = 104,
    PERFDATA_PIPE_HEADER_SIZE = 16,
    PERFDATA_FEATURE_BITS = 256,
    RECORD_HEADER_SIZE = 8,
    BUILD_ID_MAX = 20,
};

enum record_type {
    RECORD_CALLCHAIN_DEFERRED = 22,
    /* From here on, the recorder writes them and not the kernel. */
    RECORD_ATTR = 64,
    RECORD_EVENT_TYPE = 65,
    RECORD_TRACING_DATA = 66,
    RECORD_BUILD_ID = 67,
    RECORD_FINISHED_ROUND = 68,
    RECORD_ID_INDEX = 69,
    RECORD_AUXTRACE_INFO = 70,
    RECORD_AUXTRACE = 71,
    RECORD_AUXTRACE_ERROR = 72,
    RECORD_THREAD_MAP = 73,
    RECORD_CPU_MAP = 74,
    RECORD_EVENT_UPDATE = 78,
    RECORD_TIME_CONV = 79,
    RECORD_FEATURE = 80,
    RECORD_COMPRESSED = 81,
    RECORD_FINISHED_INIT = 82,
    RECORD_COMPRESSED2 = 83,
    RECORD_TYPE_LIMIT = 128, /* no writer has come near; counted together from here up */
};

enum {
    CLOCK_DATA_VERSION = 1
};

enum feature_bit {
    FEATURE_BUILD_ID = 2,
    FEATURE_HOSTNAME = 3,
    FEATURE_OSRELEASE = 4,
    FEATURE_VERSION = 5,
    FEATURE_ARCH = 6,
    FEATURE_NRCPUS = 7,
    FEATURE_CPUDESC = 8,
    FEATURE_CPUID = 9,
    FEATURE_TOTAL_MEM = 10,
    FEATURE_CMDLINE = 11,
    FEATURE_EVENT_DESC = 12,
    FEATURE_CPU_TOPOLOGY = 13,
    FEATURE_NUMA_TOPOLOGY = 14,
    FEATURE_PMU_MAPPINGS = 16,
    FEATURE_GROUP_DESC = 17,
    FEATURE_AUXTRACE = 18,
    FEATURE_CACHE = 20,
    FEATURE_SAMPLE_TIME = 21,
    FEATURE_MEM_TOPOLOGY = 22,
    FEATURE_CLOCKID = 23,
    FEATURE_DIR_FORMAT = 24,
    FEATURE_COMPRESSED = 27,
    FEATURE_CLOCK_DATA = 29,
    FEATURE_CLN_SIZE = 34,
    FEATURE_MEMORY_RANGES = 35,
};

enum {
    AUXTRACE_TYPE_ARM_SPE = 4,
    BUILD_ID_MISC_HAS_SIZE = 1 << 15,
};

#define CHAIN_CONTEXT_USER_DEFERRED ((uint64_t)-640)
