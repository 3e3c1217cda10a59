/* Chains: schedules of wait, send, put and calc tasks, run in order by progress or by the progress thread.
 *
 * Each send, put or notification is one arrival at the chain of the same team and tag in the rank that it names, and
 * arrivals from one rank meet its waits in order. A send does not hold up the tasks after it, except one that writes
 * to its buffer. One thread at a time builds a chain.
 *
 * The calls that add a task copy their lists, not the buffers. They refuse a malformed task with -EINVAL, naming it by
 * its number from 0, and then the chain cannot be started. They give -EBUSY while the chain runs. */
#ifndef BTL_CHAIN_H
#define BTL_CHAIN_H

#include <btl/job.h>

typedef struct btl_chain btl_chain;

/** `result[i] = left[i] op right[i]` for `count` elements, at any alignment. `result` may be either operand. */
struct btl_calc {
    enum btl_op op;
    enum btl_type type;
    size_t count;
    void *result;
    const void *left;
    const void *right;
};

/** Memory of a peer's that a put may write: its address and its region's key. */
struct btl_block {
    uint64_t address;
    const void *key;
};

/** Makes an empty chain. Chains that run at the same time on one team need different tags. */
BTL_API int btl_chain_create(btl_team *team, uint32_t tag, btl_chain **chain);

/** Frees a chain, with its tasks and buffers.
 *
 * Errors: -EBUSY while it runs. */
BTL_API int btl_chain_destroy(btl_chain *chain);

/** Gives `size` bytes, aligned to 64, for the chain's tasks to share. They are returned when the chain is destroyed. */
BTL_API int btl_chain_buffer(btl_chain *chain, size_t size, void **buffer);

/** Adds a wait for `count` arrivals from a rank. Arrival i lands in `buffers[i]`; one that is larger fails the run.
 *
 * `buffers` may be NULL when all are notifications or puts. */
BTL_API int btl_chain_wait(btl_chain *chain, int rank, const struct iovec *buffers, size_t count);

/** Adds a send of `count` pieces, joined into one arrival. */
BTL_API int btl_chain_send(btl_chain *chain, int rank, const struct iovec *pieces, size_t count);

/** Adds a notification: an arrival of no bytes. */
BTL_API int btl_chain_notify(btl_chain *chain, int rank);

/** Adds a put of `count` pieces, joined, at `offset` in a rank's block, and a notification once they are visible.
 *
 * It does not ask whether the rank is ready: have the rank notify this one first where that matters.
 *
 * Errors: those of btl_put for the key and the range. */
BTL_API int btl_chain_put(btl_chain *chain, int rank, const struct iovec *pieces, size_t count,
                          const struct btl_block *block, size_t offset);

/** Adds a calc. */
BTL_API int btl_chain_calc(btl_chain *chain, const struct btl_calc *calc);

/** Adds a calc and a send of its result. With a NULL `result` the chain supplies the room. */
BTL_API int btl_chain_calc_send(btl_chain *chain, const struct btl_calc *calc, int rank);

/** Adds a calc and a put of its result. With a NULL `result` the chain supplies the room. */
BTL_API int btl_chain_calc_put(btl_chain *chain, const struct btl_calc *calc, int rank, const struct btl_block *block,
                               size_t offset);

/** Starts a run. `completion` belongs to the job's context, and finishes when all the tasks have.
 *
 * A run that fails, because a rank did or an arrival did not fit, passes its error on to the ranks that wait for it,
 * and drops the arrivals that it had yet to take. The chain can be started again once the run has completed.
 *
 * A restart allocates nothing for the chain. The link still may: to register a send above `max_eager` while the cache
 * is off, or to hold a packet that came out of order.
 *
 * Errors: -EBUSY while it runs; -EINVAL for a malformed chain. */
BTL_API int btl_chain_start(btl_chain *chain, struct btl_completion *completion);

/** Fails the current run, if there is one, with -ECANCELED.
 *
 * The run completes once no peer is reading or writing its buffers. */
BTL_API int btl_chain_cancel(btl_chain *chain);

#endif
