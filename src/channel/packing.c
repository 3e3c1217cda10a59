#include "channel/channel.h"

void worker_set_delay(struct worker *worker, uint64_t delay)
{
    worker->packing = (struct packing){.delay = delay, .due = NEVER, .round_step = 1};
}

void packing_note_record(struct worker *worker)
{
    struct packing *packing = &worker->packing;
    uint64_t now = clock_now();
    if (now - packing->round_began < (packing->delay ? packing->delay : EXCHANGE_TIME))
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

/* Replies and results are what a peer waits for. */
bool packing_holds_lane(struct channel *channel, unsigned lane)
{
    const struct tx_queue *queue = &channel->transmit.lanes[lane];
    struct packing *packing = &channel->worker->packing;
    if ((lane != LANE_REQUEST && lane != LANE_OPERATION) || queue->queued != 1 || queue->cursor == queue->end)
        return false;
    if (packing->due == NEVER)
        packing->due = clock_now() + packing->delay;
    return true;
}
