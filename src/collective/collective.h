/* The collectives' schedules. Each adds one rank's tasks to a chain. */
#pragma once
#include "chain/chain.h"

struct collective {
    void (*schedule)(struct btl_chain *chain, const struct collective *collective);
    const void *source;
    void *result;
    size_t count; /* of elements for a reduction, and otherwise of bytes from each rank */
    int root;
    struct btl_reduction by; /* its element_size is 0 unless the collective combines */
    /* These are the caller's lists, with an entry for each rank, for the collectives whose blocks differ in size. */
    const size_t *sizes;
    const struct iovec *sources, *results;
};

/* blocking.c. Adds the collective's tasks to a chain, which is destroyed after an error. */
int collective_build(struct btl_chain **chain, const struct collective *collective);
/* Call it only after job_may_block, because a handler may have interrupted the team's cached chain. */
int collective_run_cached(struct btl_team *team, const struct collective *collective);
/* These are for blocking collectives, which run one at a time and so can share a tag. */
int collective_create_chain(struct btl_team *team, struct btl_chain **chain);
/* Runs a chain to its end. If it fails while the provider holds one of its buffers, it is left to free itself, at close
 * at the latest, and `*chain` becomes NULL. */
int collective_run_chain(struct btl_chain **chain);
/* Fails the team, for the stated cause, after an error that has left its members out of step. */
void collective_give_up(struct btl_team *team, int status);

/* spread.c */
void schedule_barrier(struct btl_chain *chain, const struct collective *collective);
void schedule_broadcast(struct btl_chain *chain, const struct collective *collective);
void schedule_allgather(struct btl_chain *chain, const struct collective *collective);
void schedule_allgatherv(struct btl_chain *chain, const struct collective *collective);
void schedule_alltoallv(struct btl_chain *chain, const struct collective *collective);
void schedule_alltoall(struct btl_chain *chain, const struct collective *collective);

/* reduce.c */
void schedule_reduce(struct btl_chain *chain, const struct collective *collective);
void schedule_inclusive_scan(struct btl_chain *chain, const struct collective *collective);
void schedule_exclusive_scan(struct btl_chain *chain, const struct collective *collective);
void schedule_allreduce(struct btl_chain *chain, const struct collective *collective);

/* Returns the distance back to the parent of `place`, in a binomial tree whose root has place 0. Its children stand
 * ahead of it, at each smaller power of two. */
static inline int tree_reach(int size, int place)
{
    int reach = 1;
    while (reach < size && !(place & reach))
        reach *= 2;
    return reach;
}
