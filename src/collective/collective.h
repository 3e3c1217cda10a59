/* The collectives. Each has a schedule, which adds one rank's tasks to a chain. A blocking one may take a shorter way
 * through the memory of each host; see hosts.h. */
#pragma once
#include "chain/chain.h"

enum collective_kind {
    BARRIER,
    BROADCAST,
    GATHER,
    GATHERV,
    SCATTER,
    SCATTERV,
    ALLGATHER,
    ALLGATHERV,
    ALLGATHER_INTO,
    ALLTOALL,
    ALLTOALLV,
    REDUCE,
    ALLREDUCE,
    REDUCE_SCATTER,
    INCLUSIVE_SCAN,
    EXCLUSIVE_SCAN,
    COLLECTIVE_KINDS,
};

struct collective {
    enum collective_kind kind;
    const void *source;
    void *result;
    size_t count; /* of elements for a reduction, and otherwise of bytes in a block; with `sizes`, their sum */
    int root;
    struct btl_reduction by; /* its element_size is 0 unless the collective combines */
    /* These are the caller's lists, with an entry for each rank, for the collectives whose blocks differ in size. */
    const size_t *sizes;
    const struct iovec *sources, *results;
};

static inline size_t collective_bytes(const struct collective *collective, size_t count)
{
    return count * collective->by.element_size;
}

/* A caller's reduction need not commute, so its operands must keep the order of the ranks. */
static inline bool collective_keeps_order(const struct collective *collective)
{
    return collective->by.element_size && !calc_is_built_in(collective->by.data);
}

/* This rank's block of a gather's source or a scatter's result. In place it stands among the others' at `all`. */
static inline char *own_block(const struct collective *collective, int rank, const void *own, const void *all)
{
    bool is_in_place = own == all && collective->count && (collective->kind == ALLGATHER || rank == collective->root);
    return is_in_place ? (char *)own + (size_t)rank * collective->count : (char *)own;
}

/* A blocking collective's chain, which stays since the next one is often the same. */
struct kept_chain {
    struct btl_chain *chain; /* or NULL */
    struct collective collective;
};

/* arguments.c. `team` may be NULL. */
int collective_check(const struct btl_team *team, const struct collective *collective);
/* Adds all ranks' sizes to `total`. */
int sizes_add_up(const struct btl_team *team, const size_t *sizes, size_t *total);

/* blocking.c */
extern const char *const collective_names[COLLECTIVE_KINDS];
/* Adds the collective's tasks to a chain, which is destroyed after an error. */
int collective_build(struct btl_chain **chain, const struct collective *collective);
/* Call it only after home_may_block, because a handler may have interrupted the team's kept chain. */
int collective_run_blocking(struct btl_team *team, const struct collective *collective);
/* These are for blocking collectives, which run one at a time and so can share a tag. */
int collective_create_chain(struct btl_team *team, struct btl_chain **chain);
/* Has the kept chain do a collective among `circle`, which is the team or some of its members. */
int kept_chain_prepare(struct kept_chain *kept, struct btl_team *team, const struct btl_team *circle,
                       const struct collective *collective);
void kept_chain_drop(struct kept_chain *kept);
/* Runs a chain to its end. If it fails while the provider holds one of its buffers, it is left to free itself, at close
 * at the latest, and `*chain` becomes NULL. */
int collective_run_chain(struct btl_chain **chain);

typedef void schedule(struct btl_chain *chain, const struct collective *collective);

/* spread.c */
schedule schedule_barrier, schedule_broadcast, schedule_gather, schedule_scatter, schedule_allgather,
    schedule_allgatherv, schedule_allgather_into, schedule_alltoall, schedule_alltoallv;
/* reduce.c */
schedule schedule_reduce, schedule_allreduce, schedule_reduce_scatter, schedule_inclusive_scan, schedule_exclusive_scan;

/* Returns the distance back to the parent of `place`, in a binomial tree whose root has place 0. Its children stand
 * ahead of it, at each smaller power of two. */
static inline int tree_reach(int size, int place)
{
    int reach = 1;
    while (reach < size && !(place & reach))
        reach *= 2;
    return reach;
}
