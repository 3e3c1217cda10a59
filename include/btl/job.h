/* Jobs: ranks that started together.
 *
 * Any thread may make these calls.
 *
 * Every rank hears of a rank that fails. The teams that have it then fail for good, and other teams carry on.
 *
 * Errors: a call that blocks gives -EDEADLK inside a handler or callback. After btl_job_abort, a call that needs
 * another rank gives -ECANCELED. */
#ifndef BTL_JOB_H
#define BTL_JOB_H

#include <btl/btl.h>

#define BTL_ANY_RANK (-1)

/* In place of a completion, for windows and collectives alone: the call waits. */
#define BTL_BLOCKING ((struct btl_completion *)1)

typedef struct btl_job btl_job;
typedef struct btl_team btl_team;

/* Gathers `size` bytes from each rank into `all`, in the order of ranks. Returns 0 or a negative errno. */
typedef int (*btl_allgather_function)(const void *mine, void *all, size_t size, void *data);

/** How to join a job. */
struct btl_job_options {
    size_t size;
    const struct btl_options *module; /* its proc is ignored: a rank's proc is its rank */
    /* For a caller that has its own way to exchange addresses; the three fields below go with it. */
    btl_allgather_function allgather;
    void *data;
    int rank;
    int ranks;
};

/** Opens a module and exchanges addresses with the other ranks.
 *
 * The call blocks. `options` may be NULL, and is free on return. `*job` is the caller's until btl_job_leave, and
 * btl_job_describe gives its module, context and team.
 *
 * The first bootstrap of these that applies is used: the caller's allgather; the root, which is rank 0 listening where
 * the parameter `root` says, with `rank` and `size`; PMIx; PMI-1; a job of this process alone.
 *
 * No handler runs before the caller's first call that makes progress, except with `progress_handlers`: then meet at a
 * barrier between setting handlers and sending.
 *
 * Errors: those of btl_open; -ETIMEDOUT after `job_timeout`, naming the missing ranks that the launcher tells of;
 * -EACCES for another `job_key` or key file than rank 0's; the errors of making or reading the key file, which a root
 * off loopback needs without `job_key`; -EMFILE when `ulimit -n` is too low; -ENOTSUP under a launcher that the library
 * cannot talk to.
 *
 * Example:
 *     struct btl_job_info info = {.size = sizeof info};
 *     if (btl_job_join(NULL, &job) == 0) {
 *         btl_job_describe(job, &info);
 *         printf("rank %d of %d\n", info.rank, info.ranks);
 *         status = btl_job_leave(job);
 *     }
 */
BTL_API int btl_job_join(const struct btl_job_options *options, btl_job **job);

/** Waits for the other ranks to leave too, closes the module, and frees the job.
 *
 * Destroy windows, chains and teams first. The call flushes every context, and blocks for at most `job_timeout` before
 * it closes. A rank that has failed ends the wait for the living too: if they still use each other, let them meet first
 * on a team of their own. Ranks that wait for this one in another call get -ESHUTDOWN. The job is freed after any error
 * but -EDEADLK.
 *
 * In a process that has loaded MPI, which may still need the launcher, the launcher is told only when `exit` runs.
 *
 * Errors: those of btl_close; -ETIMEDOUT when not every rank came in time; the status of a rank that failed. */
BTL_API int btl_job_leave(btl_job *job);

/** Ends the whole job, for an error that no rank can recover from.
 *
 * Under PMIx or PMI-1 it asks the launcher to kill every rank and to exit with `code`, so it may not return. Otherwise,
 * and until the launcher acts, every call of every rank that needs another rank fails with -ECANCELED, and
 * btl_last_error gives `code` and `reason`, which may be NULL. Each rank then calls btl_job_leave and exits.
 *
 * It waits at most 3 seconds for the other ranks to hear. A handler or callback may call it. */
BTL_API int btl_job_abort(btl_job *job, int code, const char *reason);

/** Readies this process to exit without btl_job_leave.
 *
 * It is for a job whose ranks have agreed to end, but cannot leave because other threads may be in calls. The
 * background thread stops, and the launcher is told that this rank has finished, so that an exit with 0 does not make
 * it end the others. Nothing is flushed or freed, and the other ranks take the exit for a loss. Start no further call
 * on the job.
 *
 * Errors: -EDEADLK inside a handler or callback. */
BTL_API int btl_job_detach(btl_job *job);

/** Lists the ranks that this one knows to have failed.
 *
 * The first `room` of them go to `ranks`, in ascending order. Ranks hear of a failure each in
 * its own time, so two may differ for a moment: btl_team_shrink gives all the same answer. It makes no progress.
 *
 * Returns how many there are, which may exceed `room`. */
BTL_API int btl_job_lost(btl_job *job, int *ranks, size_t room);

/** What a rank knows of its job. The pointers last as long as the job. */
struct btl_job_info {
    size_t size;
    int rank;
    int ranks;
    const int *local_ranks; /* those on this host, ascending, this one included */
    size_t local_count;
    const char *launcher; /* "callback", "root", "pmix", "pmi1" or "alone" */
    btl_module *module;
    btl_context *context; /* the first receiver; it runs the job's messages and chains, for any thread */
    btl_team *team;       /* all ranks */
};

/** Gives a job's size, module, context and team, and the caller's rank.
 *
 * Set `info->size` to the struct's sizeof; the call fills in the rest. What the pointers name belongs to the job. */
BTL_API int btl_job_describe(btl_job *job, struct btl_job_info *info);

/** Gives the endpoint of a rank, making it on first use.
 *
 * `rank` counts in the whole job, not in a team. `*endpoint` belongs to the job and lasts as long as it does: do not
 * delete it.
 *
 * Errors: -EINVAL for an unknown rank; those of btl_add_procs; -EIO when the launcher fails. */
BTL_API int btl_job_endpoint(btl_job *job, int rank, btl_endpoint **endpoint);

/** Sends bytes to a rank's btl_job_receive.
 *
 * The call blocks until the `size` bytes at `data` are reusable. That may be only when the rank receives them, if they
 * exceed `max_eager` or the rank is far behind. No handler or tag is involved.
 *
 * Errors: -EINVAL for an unknown rank; the status of a failed rank; -ESHUTDOWN when the rank is leaving, and will not
 * receive. */
BTL_API int btl_job_send(btl_job *job, int rank, const void *data, size_t size);

/** Receives the next message that a rank sent with btl_job_send.
 *
 * The call blocks. On entry `*rank` is the sender to wait for, or BTL_ANY_RANK, and `*size` is the room in `buffer`. On
 * return they are the message's sender and size. `timeout_ms` is in milliseconds, and a negative one means no limit. It
 * no longer counts once the bytes have begun to move.
 *
 * Errors: -ETIME when the time ran out; -EMSGSIZE when the message, which stays queued, needs more room; the status of
 * the rank when it has failed, or with BTL_ANY_RANK, once, of the latest to fail other than by leaving, on any host.
 * With no time limit, also -ESHUTDOWN when the rank is leaving; or with BTL_ANY_RANK, in a module that one thread uses,
 * when all others are.
 *
 * Example:
 *     char text[256];
 *     int sender = BTL_ANY_RANK;
 *     size_t length = sizeof text;
 *     if (btl_job_receive(job, &sender, text, &length, -1) == 0)
 *         printf("rank %d: %.*s\n", sender, (int)length, text);
 */
BTL_API int btl_job_receive(btl_job *job, int *rank, void *buffer, size_t *size, int timeout_ms);

/** Makes a team of some of a job's ranks.
 *
 * `ranks` lists `count` distinct ranks of the job, the caller among them, and is free on return. The team numbers them
 * from 0 in that order. `*team` is the caller's until btl_team_destroy.
 *
 * Nothing is sent. Each member passes the same list, and teams of the same list are made in the same order; threads
 * that make them side by side use btl_team_create_keyed. Members make windows and collectives on a team in the same
 * order, one thread at a time.
 *
 * Errors: -EINVAL when the list has an unknown or repeated rank, or lacks the caller. */
BTL_API int btl_team_create(btl_job *job, const int *ranks, size_t count, btl_team **team);

/** Makes a team that a key tells from the others of the same ranks.
 *
 * It is btl_team_create, except that the order of the calls does not matter: the members that pass the same list and
 * `key` get the same team. A key may be used again once every member has destroyed its team, unless that has failed.
 *
 * Errors: those of btl_team_create; -EEXIST while the caller has a team of this list and key. */
BTL_API int btl_team_create_keyed(btl_job *job, const int *ranks, size_t count, uint64_t key, btl_team **team);

/** Makes a team of endpoints, which needs no job.
 *
 * `members` lists `count` endpoints of `module` with distinct procs, btl_self among them, and is free on return. The
 * team numbers them from 0 in that order. Nothing is sent. Each member passes the same procs and the same `id`, which
 * tells the team from others of these procs. An id may be used again once every member has destroyed its team, unless
 * that has failed. `*team` is the caller's until btl_team_destroy, which must come before btl_close.
 *
 * The team runs chains and collectives, whose completions belong to btl_tag_context. It fails on every member when one
 * is lost, or closes while it is waited for. Windows and btl_team_shrink need a job, and give -ENOTSUP.
 *
 * Errors: -EINVAL when the list has a proc twice, or lacks the caller. */
BTL_API int btl_team_of_endpoints(btl_module *module, btl_endpoint *const *members, size_t count, uint64_t id,
                                  btl_team **team);

/** Divides a team into new ones.
 *
 * Every member calls it, as it does a blocking collective. Those with the same `color` get a team, in which they stand
 * in the order of their `key`, and then of their old ranks. With a negative `color`, `*part` becomes NULL. The new
 * team is the caller's until btl_team_destroy. It has a job if `team` has, and no btl_team_set_progress.
 *
 * Errors: those of a blocking btl_allgather.
 *
 * Example:
 *     btl_team *row;
 *     status = btl_team_split(team, btl_team_rank(team) / 4, 0, &row);
 */
BTL_API int btl_team_split(btl_team *team, int color, int key, btl_team **part);

/** Has a team's blocking collectives wait by calling a function, in place of the library's own progress.
 *
 * It is for a layer with other work that must go on meanwhile. `progress` is called with `data`, over and over and with
 * no lock held, and must make progress on the team's context. NULL restores the default. */
BTL_API int btl_team_set_progress(btl_team *team, void (*progress)(void *data), void *data);

/** Frees a team, after its windows and chains.
 *
 * Errors: -EINVAL for the job's own team; -EBUSY while a window or chain uses it. */
BTL_API int btl_team_destroy(btl_team *team);

/** Gives the caller's rank in a team.
 *
 * Returns the rank, counted from 0 in the order given to btl_team_create, or -EINVAL for NULL. */
BTL_API int btl_team_rank(const btl_team *team);

/** Gives the number of ranks in a team.
 *
 * Returns the number, or -EINVAL for NULL. */
BTL_API int btl_team_size(const btl_team *team);

/** Gives the rank in the job of a team's member.
 *
 * A team that has no job gives `rank` back.
 *
 * Returns that rank, or -EINVAL when the team has no member `rank`. */
BTL_API int btl_team_member(const btl_team *team, int rank);

/** Makes a team of the members that are still there, together with them, if they are a majority.
 *
 * Every living member calls it, after an error on `team` or at any other time, and it blocks until all have. All that
 * succeed get the same team, in the order of the old one, even if more ranks fail meanwhile. Members that have failed
 * or are leaving the job are left out. One that fails at the last moment may still be in it: the new team then fails in
 * its turn, and can be shrunk again. The old team stays, to be destroyed as usual.
 *
 * If the network splits, at most one part succeeds: the one with more than half of the members that are not known to be
 * dead, or with half of them and their lowest rank in the job. A member is known to be dead if a rank on its host saw
 * it exit, it said goodbye, or its successor answered. A member that is only silent, or whose port refuses, may be in
 * another part. If all ranks of a part set `shrink_minority`, it goes on whatever its size.
 *
 * Errors: -ENOLINK when this part has no majority, so stop, or call again with all of the part once more deaths may be
 * known; -ECONNRESET when other ranks have turned this one away; -ECANCELED after btl_job_abort; -EMSGSIZE when a bit
 * for each member does not fit `max_eager`; -EDEADLK inside a handler or callback. After -ECONNRESET, -ENOMEM or
 * -EMFILE leave the job, since members may be waiting for this one.
 *
 * Example:
 *     while (btl_barrier(team, NULL) < 0 &&
 *            btl_team_shrink(team, &team) == 0)
 *         printf("going on with %d ranks\n", btl_team_size(team));
 */
BTL_API int btl_team_shrink(btl_team *team, btl_team **survivors);

#endif
