/* How a thread that has nothing to do spends its time: polling, yielding or asleep.
 *
 * We learn that the core is shared from our yields. Counting ranks against cores would miss other jobs, and misjudge
 * ranks that are bound. Only a quota of time, of which a yield shows nothing, is counted. */
#include "context/context.h"
#include <sys/resource.h>

enum {
    MOST_NEIGHBOURS = 8,
    REST_SHARE = 4,
    LONGEST_STRIDE = 255,
    EAGER_YIELDS = 8,
    GAP_WEIGHT = 8,
    POLLS_PER_LOOK = 2 * IDLE_POLLS
};

/* Polling pays if the next event usually comes before `spin` is over, and if it takes no time that a peer needs. */
uint64_t context_spin_time(const struct btl_context *context)
{
    uint64_t spin = context->worker.shared->params.spin;
    bool pays = context->idling.usual_gap <= spin && context->worker.ports.local_routes < context->pool->core_quota;
    /* Where polling does not pay, a wait still does it for about as long as a sleep would cost. */
    return pays ? spin : min_u64(spin, SLEEP_COST);
}

/* Idle time counts from the context's last activity and not from the call, so a loop of short waits sleeps too. */
uint64_t context_idle_time(struct btl_context *context, uint64_t now, unsigned moved)
{
    struct idling *idling = &context->idling;
    const struct worker *worker = &context->worker;
    uint64_t activity = worker_counted(worker, COUNT_packets_sent) + worker_counted(worker, COUNT_packets_received) +
                        worker_posts(worker) + operation_pool_of(worker)->serial + idling->brief_waits;
    if (moved || activity != idling->activity) {
        uint64_t gap = min_u64(idling->idle_at - idling->active_at, 4 * min_u64(worker->shared->params.spin, SECOND));
        idling->usual_gap += gap / GAP_WEIGHT - idling->usual_gap / GAP_WEIGHT;
        idling->active_at = now;
    }
    idling->activity = activity;
    idling->idle_at = max_u64(now, idling->active_at);
    return idling->idle_at - idling->active_at;
}

bool context_should_yield(const struct btl_context *context, uint64_t now, uint64_t idle)
{
    const struct idling *idling = &context->idling;
    /* A yield to somebody who computes costs a time slice, so beside one a wait first outlasts a network's
     * round trip. */
    return idling->eager_yields ||
           min_u64(idle, now - idling->yielded_at) >= (idling->neighbour_computes ? ROUND_TRIP_TIME : SWITCH_COST);
}

void context_note_neighbours(struct btl_context *context, unsigned count)
{
    context->idling.neighbours = (unsigned)max_u64(context->idling.neighbours, count);
}

void context_note_yield(struct btl_context *context, uint64_t began_at)
{
    struct idling *idling = &context->idling;
    struct rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    bool has_switched = usage.ru_nivcsw != idling->switches;
    idling->switches = usage.ru_nivcsw;
    idling->yielded_at = clock_now();
    if (has_switched) {
        /* Each of a few peers may have taken us for one that computes, and polled for long before its own yield. */
        const struct worker_ports *ports = &context->worker.ports;
        uint64_t peers = max_u64(ports->local_routes + ports->fabric_routes, idling->neighbours);
        uint64_t longest = LONGEST_SWITCH + min_u64(peers, MOST_NEIGHBOURS) * ROUND_TRIP_TIME;
        idling->neighbour_computes = idling->yielded_at - began_at >= longest;
        idling->eager_yields = idling->neighbour_computes ? 0 : EAGER_YIELDS;
    } else if (idling->eager_yields) {
        idling->eager_yields--;
    }
}

/* Under pack_delay a program polls amid its work, perhaps every few nanoseconds, and pushes before it waits. So until
 * it pushes, calls return at once for a share of the time that the context has been quiet, and at most SPINNING_GAP.
 * The rest is counted in calls, which spares each the clock. If they slow down, the background thread's visit
 * ends it. */
static void plan_rest(struct btl_context *context)
{
    struct idling *idling = &context->idling;
    if (idling->eager_yields || idling->pushed_posts == worker_posts(&context->worker) ||
        !pool_has_background(context->pool) || (++idling->quiet_polls != 1 && idling->quiet_polls <= IDLE_POLLS))
        return;
    uint64_t now = clock_now(), gap = now - idling->rested_at;
    uint64_t allowed = min_u64((now - idling->quiet_at) / REST_SHARE, SPINNING_GAP);
    if (idling->quiet_polls == 1) {
        idling->quiet_at = now;
        idling->stride = 0;
    } else if (gap < allowed) {
        idling->stride = (unsigned)min_u64(2 * idling->stride + 1, LONGEST_STRIDE);
    } else {
        idling->stride = (unsigned)(idling->stride * allowed / (gap + 1));
    }
    idling->rested_at = now;
    store_relaxed(&idling->rest, idling->stride);
    idling->empty_polls += idling->stride;
}

/* A program that only polls is waiting, and yields as a wait would. One that works between its polls keeps the core. */
void context_idle_in_poll(struct btl_context *context, enum hold *hold)
{
    struct idling *idling = &context->idling;
    unsigned polls = idling->eager_yields ? 2 : POLLS_PER_LOOK;
    if (context->worker.packing.delay && !context->worker.turn.depth)
        plan_rest(context);
    if (++idling->empty_polls < polls || context->worker.turn.depth)
        return;
    uint64_t now = clock_now(), posts = worker_posts(&context->worker);
    bool spins = now - idling->polled_at < idling->empty_polls * SPINNING_GAP && posts == idling->posts;
    idling->empty_polls = 0;
    idling->polled_at = now;
    idling->posts = posts;
    if (spins && context_should_yield(context, now, context_idle_time(context, now, 0))) {
        context_pause(context, hold, NULL);
        context_note_yield(context, now);
        idling->polled_at = idling->yielded_at;
    }
}
