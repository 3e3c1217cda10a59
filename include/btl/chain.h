/* Chains: schedules of wait, send, put and calc tasks, run in order by progress or by the background thread.
 *
 * Ranks count in the chain's team. Each send, put or notification is one arrival at the chain of the same team and tag
 * in the rank that it names, and arrivals from one rank meet its waits in order. A send does not hold up the tasks
 * after it, except one that writes to its buffer. One thread at a time builds a chain.
 *
 * Adding a task does not run it: btl_chain_start does. The calls that add a task copy their lists, not the buffers,
 * which must stay valid for every run.
 *
 * Errors: a call that adds a task gives -EBUSY while the chain runs, and -EINVAL for a malformed task, which
 * btl_last_error names by its number from 0. After any error but -EBUSY from such a call, the chain takes no more tasks
 * and cannot be started. */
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

/** Makes an empty chain on a team.
 *
 * Nothing is sent. The chain exchanges arrivals with the chains of the same `team` and `tag` in other ranks, so chains
 * that run at the same time on one team need different tags. These tags are apart from those of messages. `*chain` is
 * the caller's until btl_chain_destroy. Add tasks, and run them with btl_chain_start.
 *
 * Example:
 *     // Each rank passes `mine` to the next, around a ring.
 *     int me = btl_team_rank(team), ranks = btl_team_size(team);
 *     int64_t mine = me, theirs;
 *     struct iovec out = {&mine, 8}, in = {&theirs, 8};
 *     struct btl_completion done = {0};
 *     btl_chain_create(team, 1, &chain);
 *     btl_chain_send(chain, (me + 1) % ranks, &out, 1);
 *     btl_chain_wait(chain, (me + ranks - 1) % ranks, &in, 1);
 *     if ((status = btl_chain_start(chain, &done)) == 0)
 *         status = btl_wait(info.context, &done, -1);
 *     btl_chain_destroy(chain);
 */
BTL_API int btl_chain_create(btl_team *team, uint32_t tag, btl_chain **chain);

/** Frees a chain, with its tasks and the memory from btl_chain_buffer.
 *
 * Nothing is sent. Destroy a chain before its team and job.
 *
 * Errors: -EBUSY while the chain runs; wait for its completion, after btl_chain_cancel if need be. */
BTL_API int btl_chain_destroy(btl_chain *chain);

/** Allocates scratch memory for a chain's tasks.
 *
 * `*buffer` receives `size` bytes, aligned to 64 and not zeroed. Any number of tasks may share them. They belong to the
 * chain, and btl_chain_destroy frees them.
 *
 * Errors: -EBUSY while the chain runs. */
BTL_API int btl_chain_buffer(btl_chain *chain, size_t size, void **buffer);

/** Adds a task that waits for arrivals from a rank.
 *
 * The task holds up all later ones until `count` arrivals, at least one, have come from `rank`. Arrival i is written to
 * `buffers[i]`, and fails the run with -EMSGSIZE if it does not fit. `buffers` may be NULL when all arrivals are
 * notifications or puts, which carry no bytes.
 *
 * Example:
 *     struct iovec in = {buffer, size};
 *     btl_chain_wait(chain, rank, &in, 1);  // meets a send
 *     btl_chain_wait(chain, rank, NULL, 2); // meets two notifications
 */
BTL_API int btl_chain_wait(btl_chain *chain, int rank, const struct iovec *buffers, size_t count);

/** Adds a task that sends bytes to a rank.
 *
 * The `count` pieces, of any size, are joined into one arrival for a btl_chain_wait in `rank`. They are read when the
 * task runs, so each run sends what they hold then.
 *
 * Example:
 *     struct iovec out = {buffer, size};
 *     status = btl_chain_send(chain, rank, &out, 1);
 */
BTL_API int btl_chain_send(btl_chain *chain, int rank, const struct iovec *pieces, size_t count);

/** Adds a task that notifies a rank.
 *
 * A notification is an arrival of no bytes, for a btl_chain_wait in `rank`. It tells that this chain has got as far as
 * this task, for example that a buffer is ready for a btl_chain_put. */
BTL_API int btl_chain_notify(btl_chain *chain, int rank);

/** Adds a task that writes to a rank's memory and then notifies the rank.
 *
 * The `count` pieces are read when the task runs, joined, and written `offset` bytes into `block`, whose region needs
 * BTL_WRITE. Once they are visible, `rank` gets an arrival of no bytes, for a btl_chain_wait. `block` and its key are
 * copied.
 *
 * The task does not ask whether the rank is ready: have the rank notify this one first where that matters.
 *
 * Errors: those of btl_put for the key and the range.
 *
 * Example:
 *     struct iovec out = {buffer, size};
 *     struct btl_block block = {address, key};
 *     btl_chain_wait(chain, rank, NULL, 1); // until the rank is ready
 *     btl_chain_put(chain, rank, &out, 1, &block, 0);
 */
BTL_API int btl_chain_put(btl_chain *chain, int rank, const struct iovec *pieces, size_t count,
                          const struct btl_block *block, size_t offset);

/** Adds a task that combines two local arrays, element by element.
 *
 * The task computes `result[i] = left[i] op right[i]` for `count` elements of `type`, and sends nothing. It runs once
 * in each run of the chain, when the waits before it have ended and no earlier send or put still reads `result`. It has
 * finished before the next task starts.
 *
 * `*calc` is copied. The three arrays stay the caller's, and are not touched until the task runs. They may have any
 * alignment, and `result` may be the same array as either operand.
 *
 * Errors: -EINVAL for BTL_SWAP, a bitwise `op` on floats or doubles, a NULL array, or a `result` that overlaps an
 * operand in part.
 *
 * Example:
 *     // Adds a rank's 64 doubles to ours.
 *     static double sum[64], theirs[64];
 *     struct btl_calc add = {BTL_ADD, BTL_DOUBLE, 64, sum, sum, theirs};
 *     struct iovec in = {theirs, sizeof theirs};
 *     btl_chain_wait(chain, rank, &in, 1);
 *     btl_chain_calc(chain, &add);
 */
BTL_API int btl_chain_calc(btl_chain *chain, const struct btl_calc *calc);

/** Adds a task that combines two arrays and sends the result to a rank.
 *
 * The task does btl_chain_calc, and then btl_chain_send of the result to `rank`. With a NULL `calc->result` the chain
 * supplies and owns the room for it.
 *
 * Errors: those of btl_chain_calc.
 *
 * Example:
 *     static int32_t ours[64], theirs[64];
 *     struct btl_calc most = {BTL_MAX, BTL_INT32, 64, NULL, ours, theirs};
 *     status = btl_chain_calc_send(chain, &most, rank);
 */
BTL_API int btl_chain_calc_send(btl_chain *chain, const struct btl_calc *calc, int rank);

/** Adds a task that combines two arrays and writes the result to a rank's memory.
 *
 * The task does btl_chain_calc, and then btl_chain_put of the result, `offset` bytes into `block`, which notifies
 * `rank`. With a NULL `calc->result` the chain supplies and owns the room for it.
 *
 * Errors: those of btl_chain_calc and btl_chain_put. */
BTL_API int btl_chain_calc_put(btl_chain *chain, const struct btl_calc *calc, int rank, const struct btl_block *block,
                               size_t offset);

/** Starts one run of a chain.
 *
 * The call does not block: it runs the tasks that need not wait, and progress on the job's context runs the rest.
 * `completion` belongs to that context, and finishes when all the tasks have. It cannot be NULL or BTL_BLOCKING. Until
 * it finishes, the tasks' buffers are in use. After that the chain can be started again.
 *
 * A run that fails, because a rank did or an arrival did not fit, puts the error in the completion's `status`, passes
 * it on to the ranks that wait for it, and drops the arrivals that it had yet to take. When any member of the team is
 * lost, or leaves while it is waited for, this run and all later ones fail on every member.
 *
 * A restart allocates nothing for the chain. The link still may: to register a send above `max_eager` while the cache
 * is off, or such a receive on `net` 1.17, to hold a packet that came out of order, or to keep more packets than
 * ever before until they are acknowledged.
 *
 * Errors: -EBUSY while the chain runs; -EINVAL when it has refused a task.
 *
 * Example:
 *     for (int run = 0; run < 100 && status == 0; run++) {
 *         struct btl_completion done = {0};
 *         if ((status = btl_chain_start(chain, &done)) == 0)
 *             status = btl_wait(info.context, &done, -1);
 *     }
 */
BTL_API int btl_chain_start(btl_chain *chain, struct btl_completion *completion);

/** Fails a chain's current run, if there is one, with -ECANCELED.
 *
 * The call does not wait. The run's completion finishes once no peer is reading or writing the chain's buffers: wait
 * for it before reusing them or destroying the chain. Ranks that wait for a task that had yet to start get the error
 * too. */
BTL_API int btl_chain_cancel(btl_chain *chain);

#endif
