#include "base/host.h"
#include "channel/channel.h"

void worker_set_delay(struct worker *worker, uint64_t length)
{
    struct delay *delay = &worker->delay;
    delay->length = length;
    store_relaxed(&delay->period, length);
    delay->round_step = 1;
    delay->holds = false;
    store_relaxed(&delay->due, NEVER);
    store_relaxed(&delay->retry_at, NEVER);
}

void delay_note_record(struct worker *worker)
{
    uint64_t now = clock_now();
    if (now - worker->delay.round_began < worker->delay.length)
        return;
    worker->delay.round_began = now;
    worker->turn.round++;
}

/* We store `due` and then read `rings_at`, and the background thread does the reverse, so one sees the other. */
void delay_start(struct worker *worker)
{
    struct alarm *alarm = &worker->shared->alarm;
    if (load_relaxed(&worker->delay.due) != NEVER)
        return;
    uint64_t due = clock_now() + worker->delay.length;
    store_relaxed(&worker->delay.busy_until, due + worker->delay.length);
    atomic_store(&worker->delay.due, due);
    if (atomic_load(&alarm->rings_at) > due)
        futex_wake(&alarm->bell);
}

/* A deferred send needs a turn once its peer has asked for it, and later messages wait behind it there. */
static bool has_promised(const struct worker *worker)
{
    const struct channel *channel;
    DL_FOREACH2(worker->lists.unflushed, channel, lists.next_unflushed)
        if (channel->operations.promised)
            return true;
    return false;
}

void delay_retry(struct worker *worker, uint64_t pause)
{
    struct delay *delay = &worker->delay;
    bool is_done = worker_is_drained(worker) && !has_promised(worker);
    store_relaxed(&delay->retry_at, is_done ? NEVER : clock_now() + max_u64(delay->length, pause));
}

void delay_end(struct worker *worker)
{
    if (load_relaxed(&worker->delay.due) != NEVER && worker_is_drained(worker) && !has_promised(worker))
        store_relaxed(&worker->delay.due, NEVER);
}

/* A packet that is let go may still wait for a welcome, for credits or for the link, and the program may make no more
 * calls. So a retry takes the deadline's place until a later turn finds that all has left. */
void delay_check_deadlines(struct worker *worker, bool polls)
{
    struct delay *delay = &worker->delay;
    uint64_t due = load_relaxed(&delay->due);
    delay->holds = polls && (due == NEVER || clock_now() < due);
    if (!delay->holds && due != NEVER) {
        atomic_store(&delay->retry_at, clock_now() + delay->length);
        atomic_store(&delay->due, NEVER);
    } else if (load_relaxed(&delay->retry_at) != NEVER) {
        delay_retry(worker, 0);
    }
}

/* Replies and results are what a peer waits for, and so is anything on a channel that has an operation pending. */
bool delay_holds_lane(struct channel *channel, unsigned lane)
{
    const struct tx_queue *queue = &channel->transmit.lanes[lane];
    if ((lane != LANE_REQUEST && lane != LANE_OPERATION) || channel->operations.all || queue->queued != 1 ||
        queue->cursor == queue->end || queue->made <= channel->flush.marks[lane])
        return false;
    delay_start(channel->worker);
    return true;
}
