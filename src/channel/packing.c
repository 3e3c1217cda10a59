#include "channel/channel.h"

/* The longest round with no pack_delay. Sends that are further apart gain little from sharing a packet. */
#define USUAL_ROUND (200 * MICROSECOND)

void worker_set_delay(struct worker *worker, uint64_t delay)
{
    worker->packing = (struct packing){.delay = delay, .due = NEVER, .round_step = 1};
}

void packing_note_record(struct worker *worker)
{
    struct packing *packing = &worker->packing;
    uint64_t now = clock_now();
    if (now - packing->round_began < (packing->delay ? packing->delay : USUAL_ROUND))
        return;
    packing->round_began = now;
    worker->turn.round++;
}

void packing_begin_turn(struct worker *worker, bool polls)
{
    struct packing *packing = &worker->packing;
    uint64_t posts = worker_posts(worker);
    packing->idle_polls = posts == packing->posts ? packing->idle_polls + (packing->idle_polls < IDLE_POLLS) : 0;
    packing->posts = posts;
    packing->holds = polls && packing->idle_polls < IDLE_POLLS && (packing->due == NEVER || clock_now() < packing->due);
    packing->round_step = !packing->holds;
    if (!packing->holds)
        packing->due = NEVER;
}

/* Replies and results are what a peer waits for, and so is anything on a channel that has an operation pending. */
bool packing_holds_lane(struct channel *channel, unsigned lane)
{
    const struct tx_queue *queue = &channel->transmit.lanes[lane];
    struct packing *packing = &channel->worker->packing;
    if ((lane != LANE_REQUEST && lane != LANE_OPERATION) || channel->operations.all || queue->queued != 1 ||
        queue->cursor == queue->end || queue->made <= channel->flush.marks[lane])
        return false;
    if (packing->due == NEVER)
        packing->due = clock_now() + packing->delay;
    return true;
}
