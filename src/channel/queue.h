/* Where operations are kept: a worker's pool of them, and each channel's lists. */
#pragma once
#include "base/util.h"

struct operation;

struct operation_queue {
    struct operation *first, *last;
};

enum { OPERATION_SLABS = 1024 };

struct operation_pool {
    struct operation *free;
    uint64_t serial; /* of the latest operation that was accepted */
    unsigned in_use, slab_count;
    struct operation *slabs[OPERATION_SLABS];
};

struct channel_operations {
    struct operation *all; /* oldest first */
    unsigned count;
    unsigned unlimited;           /* how many of them the `operations` parameter does not count */
    unsigned promised;            /* sends that have been accepted, and will need operations later */
    struct operation_queue queue; /* these wait for their turn to start */
    bool yielded;                 /* the head of the queue could go on, but has had its share of this progress call */
};
