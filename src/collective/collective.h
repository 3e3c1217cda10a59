/* The collectives' schedules. Each adds one rank's tasks to a chain. */
#pragma once
#include "chain/chain.h"

struct collective {
    void (*schedule)(struct btl_chain *chain, const struct collective *collective);
    const void *source;
    void *result;
    size_t count; /* of elements for a reduction, and otherwise of bytes from each rank */
    enum btl_type type;
    enum btl_op op;
    int root;
};

/* spread.c */
void schedule_barrier(struct btl_chain *chain, const struct collective *collective);
void schedule_broadcast(struct btl_chain *chain, const struct collective *collective);
void schedule_allgather(struct btl_chain *chain, const struct collective *collective);
void schedule_alltoall(struct btl_chain *chain, const struct collective *collective);

/* reduce.c */
void schedule_reduce(struct btl_chain *chain, const struct collective *collective);
void schedule_allreduce(struct btl_chain *chain, const struct collective *collective);

/* Returns the distance back to the parent of `place`, in a binomial tree whose root has place 0. Its children stand
 * ahead of it, at each smaller power of two. */
static inline int tree_reach(const struct btl_team *team, int place)
{
    int reach = 1;
    while (reach < team->size && !(place & reach))
        reach *= 2;
    return reach;
}
