/* What the shim has seen in this process since its first object was opened. Tests find shim_count with dlsym. */
#pragma once
#include <stdint.h>

enum shim_count {
    SHIM_WRITES,
    SHIM_READS,
    SHIM_READS_BEHIND_WRITES, /* posted before the completion of an earlier write was read */
    SHIM_ARRIVALS,
    SHIM_UNEXPECTED, /* arrivals that found no receive, which efa-direct would have had sent again */
    SHIM_LARGEST_INJECT,
    SHIM_UNREAD_EVENTS,
    SHIM_LOST_RECEIVES, /* shared receives whose completion went with a connected endpoint that was closed */
    SHIM_COUNTS,
};

uint64_t shim_count(enum shim_count which);
