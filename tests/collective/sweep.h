/* Calls of every collective on any team, each held against a result that is worked out locally. */
#pragma once
#include "support/joined.h"

/* These are as in src/collective/board.h. */
enum { CELLS = 16, SLOTS = 4, CELL_BYTES = 496, CHUNK_BYTES = 64 << 10 };

enum collective_kind {
    BARRIER,
    ALLGATHER,
    ALLGATHERV,
    ALLGATHER_INTO,
    ALLTOALL,
    ALLTOALLV,
    BROADCAST, /* those from here up to REDUCE have a root */
    GATHER,
    GATHERV,
    SCATTER,
    SCATTERV,
    REDUCE, /* those from here on combine */
    ALLREDUCE,
    REDUCE_SCATTER,
    INCLUSIVE_SCAN,
    EXCLUSIVE_SCAN,
    COLLECTIVE_KINDS,
};

struct attempt {
    btl_team *team;
    enum collective_kind kind;
    size_t count; /* elements or bytes in a block; where the blocks differ in size, in the largest */
    int root;
    bool in_place, has_completion;
    size_t words; /* of 32 bits, in an element of a reduction that does not commute; with 0 it is the built-in sum */
    uint64_t seed;
};

/** Makes the call, and checks every byte of its buffers. All members pass the same. */
void try_attempt(struct attempt attempt);

/** Tries each collective in each form at the sizes around each threshold, or only one in `thinning` of those cases. */
void sweep_sizes(btl_team *team, unsigned thinning);

/** Tries each rooted collective from each root. */
void sweep_roots(btl_team *team);

/** Makes random calls back to back, most of them small and blocking, while one member after another lags. */
void mix_attempts(btl_team *team, int calls, uint64_t seed);
