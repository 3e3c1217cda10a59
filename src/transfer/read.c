/* Reading and checking the records of transfers. A record for an id that we do not know is late, and does no harm. */
#include "transfer/transfers.h"

static bool take_key(const struct channel *channel, const char *at, struct offered *offered)
{
    const struct key *key = memcpy(&offered->key, at, sizeof *key);
    return offered->has_key = key->size == offered->offer.size &&
                              key_allows(key, channel->endpoint->owner, BTL_READ, key->base, key->size);
}

const char *offer_read(struct channel *channel, const char *at, const char *end, struct record *record,
                       struct offered *offered)
{
    const struct offer *offer = &offered->offer;
    const char *next = record_take(at, end, record);
    if (!next || (record->head != sizeof *offer && record->head != sizeof *offer + sizeof offered->key))
        return NULL;
    memcpy(&offered->offer, record_head(at), sizeof *offer);
    offered->has_key = false;
    if (record->head != sizeof *offer && !take_key(channel, record_head(at) + sizeof *offer, offered))
        return NULL;
    return offer->size <= PTRDIFF_MAX && offer->ahead <= offer->size ? next : NULL;
}

/* Books the bytes that come unasked. Until there is a sink we keep them, and the budget with them. */
static bool take_cost(struct channel *channel, struct incoming *incoming, struct part_head head, enum space space)
{
    if (head.offset || head.cost - MESSAGE_COST > UINT32_MAX || space >= SPACES ||
        !budget_charge(channel, space, head.cost))
        return false;
    if (!incoming || incoming->state != INCOMING_OFFERED || incoming->status || incoming->cost) {
        budget_refund(channel, space, head.cost);
        return true;
    }
    struct offer *offer = &incoming->offered.offer;
    incoming->space = space;
    incoming->cost = head.cost;
    offer->ahead = (uint32_t)min_u64(head.cost - MESSAGE_COST, offer->size);
    incoming->owes_done = (offer->flags & OFFER_CONFIRMED) || offer->ahead < offer->size;
    return true;
}

static const char *read_part(struct channel *channel, enum lane lane, const char *at, const char *end)
{
    struct record record;
    struct part_head head;
    const char *next = record_take(at, end, &record);
    if (unlikely(!next || record.head != sizeof head))
        return NULL;
    if (channel_is_congested(channel, lane))
        return at;
    memcpy(&head, record_head(at), sizeof head);
    struct incoming *incoming = incoming_find(channel, head.id);
    if (head.cost && !take_cost(channel, incoming, head, record.tag))
        return NULL;
    if (!incoming || incoming->status || incoming->state == INCOMING_PULLED)
        return next;
    const struct offer *offer = &incoming->offered.offer;
    size_t most = incoming->state == INCOMING_ACCEPTED ? offer->size : incoming->cost ? offer->ahead : 0;
    if (unlikely(head.offset > incoming->arrived || !within(head.offset, record.body, 0, most))) {
        channel_fail(channel, fail(-EPROTO, "it sent a part that does not fit its message"));
        return next;
    }
    transfers_of(channel)->quiet_since = 0;
    incoming_take(incoming, head.offset, record_body(at, record), record.body);
    return next;
}

static const char *take_step(const char *at, const char *end, struct record *record, struct step *step)
{
    const char *next = record_take(at, end, record);
    if (!next || record->head != sizeof *step || record->body != (record->tag == STEP_KEY ? sizeof(struct key) : 0))
        return NULL;
    memcpy(step, record_head(at), sizeof *step);
    return next;
}

static const char *read_senders_step(struct channel *channel, enum lane lane, const char *at, const char *end)
{
    struct record record;
    struct step step;
    const char *next = take_step(at, end, &record, &step);
    if (!next || record.tag < STEP_KEY || record.tag > STEP_RECALL)
        return NULL;
    if (channel_is_congested(channel, lane))
        return at;
    struct incoming *incoming = incoming_find(channel, step.id);
    if (incoming && record.tag == STEP_ABORT) {
        incoming_take_abort(incoming, status_from_wire((int32_t)step.status));
    } else if (incoming && record.tag == STEP_RECALL) {
        /* A sender that has been told of success must not lose its message. */
        if (incoming->owes_done && incoming->unmatched) {
            channel->worker->shared->upcalls.withdraw_offer(incoming->unmatched);
            incoming_drop(incoming, -ECANCELED);
        }
    } else if (incoming && incoming->state == INCOMING_ACCEPTED && incoming->list == &transfers_of(channel)->moving) {
        take_key(channel, record_body(at, record), &incoming->offered);
        incoming_ask(incoming);
    }
    return next;
}

static const char *read_receivers_step(struct channel *channel, enum lane lane, const char *at, const char *end)
{
    struct record record;
    struct step step;
    const char *next = take_step(at, end, &record, &step);
    (void)lane;
    if (!next || record.tag > STEP_DONE)
        return NULL;
    struct outgoing *outgoing = outgoing_find(channel, step.id);
    if (outgoing && record.tag == STEP_DONE)
        outgoing_finish(outgoing, step.status ? operation_explain_fault(channel, step.status) : 0);
    else if (outgoing)
        outgoing_take_clearance(outgoing, step);
    return next;
}

static bool serve(struct channel *channel)
{
    bool again = outgoings_serve(channel);
    return incomings_serve(channel) || again;
}

static void fail_all(struct channel *channel)
{
    outgoings_fail(channel);
    incomings_fail(channel);
}

static void tidy(struct worker *worker)
{
    struct transfer_indexes *indexes = FLOOR_OF(struct transfer_indexes, worker->transfers);
    blocks_free_spares(worker);
    index_shrink(&indexes->outgoing);
    index_shrink(&indexes->incoming);
}

void transfers_register(struct shared_state *shared)
{
    shared_set_reader(shared, LANE_OPERATION, RECORD_PART, read_part);
    shared_set_reader(shared, LANE_OPERATION, RECORD_STEP, read_senders_step);
    shared_set_reader(shared, LANE_RESULT, RECORD_STEP, read_receivers_step);
    shared->upcalls.serve_transfers = serve;
    shared->upcalls.fail_transfers = fail_all;
    shared->upcalls.tidy = tidy;
}
