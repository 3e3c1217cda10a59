#include "channel/results.h"
#include "channel/operation.h"
#include <inttypes.h>

static void post(struct channel *channel, struct record record, const void *head, const void *body, unsigned flags)
{
    int status =
        channel_post(channel, LANE_RESULT, RECORD_PARTS(record, head, body), POST_FORCED | POST_LATER | flags, NULL);
    if (unlikely(status < 0))
        channel_fail(channel, status);
}

void channel_post_result(struct channel *channel, struct record record, const void *head)
{
    post(channel, record, head, NULL, 0);
}

void channel_answer(struct channel *channel, uint16_t operation, const void *result, size_t size)
{
    post(channel, (struct record){.kind = RECORD_RESULT, .operation = operation, .body = (uint16_t)size}, NULL, result,
         0);
}

static void post_fault(struct channel *channel, uint16_t operation, struct fault fault)
{
    post(channel, (struct record){.kind = RECORD_FAULT, .operation = operation, .head = sizeof fault}, &fault, NULL,
         POST_ASKING);
}

void channel_decline(struct channel *channel, uint16_t operation, int status)
{
    post_fault(channel, operation, (struct fault){.status = status, .lane = FAULT_NO_PACKET});
}

void channel_fault(struct channel *channel, enum lane lane, uint16_t operation, int status)
{
    uint16_t sequence = channel->receive.lanes[lane].next_to_read;
    if (lane == LANE_RESULT) {
        channel_fail(channel, fail(-EPROTO, "it sent a malformed result"));
        return;
    }
    struct ack_hold *holds = channel->receive.ack_holds, *latest = &holds[channel_holds_acks(channel)];
    if (!latest->until)
        memcpy(latest->received, channel->transmit.header.flow.received, sizeof latest->received);
    for (struct ack_hold *hold = holds; hold <= latest; hold++)
        if (sequence_before(sequence, hold->received[lane]))
            hold->received[lane] = sequence;
    /* Posting may send packets, so the hold begins before we know which packet will carry the fault. */
    latest->until = UINT64_MAX;
    transmit_update_inline_limit(channel);
    post_fault(channel, operation, (struct fault){status, sequence, (uint16_t)lane});
    latest->until = channel->transmit.lanes[LANE_RESULT].made;
}

static const char *read_results(struct channel *channel, enum lane lane, const char *at, const char *end)
{
    (void)lane;
    do {
        struct record record;
        const char *next = record_take(at, end, &record);
        struct operation *operation = next ? operation_by_id(channel, record.operation) : NULL;
        if (unlikely(!operation || operation->state != OPERATION_AWAITING_RESULT ||
                     operation->result_size != record.body))
            return NULL;
        if (unlikely(operation->kind->take_result) && !operation->is_discarded)
            operation->kind->take_result(operation, record_body(at, record));
        else if (likely(!operation->is_discarded))
            copy_bytes(operation->result, record_body(at, record), record.body);
        operation_finish(operation, 0);
        at = next;
    } while (at < end && *at == RECORD_RESULT);
    return at;
}

static const char *words_for(int status)
{
    switch (status) {
    case -ENOMSG:
        return "has no handler for the message's tag; set one there before sending";
    case -EMSGSIZE:
        return "turned away a message above its max_message; raise that, or use btl_set_announce_handler there";
    case -EACCES:
        return "has released the key's region, or does not allow this access";
    case -ERANGE:
        return "found the range to lie outside the region";
    case -ENOMEM:
        return "had no memory for the operation";
    case -ECANCELED:
        return "dropped the message";
    default:
        return "could not carry out the operation";
    }
}

static const char *read_fault(struct channel *channel, enum lane lane, const char *at, const char *end)
{
    struct record record;
    struct fault fault;
    const char *next = record_take(at, end, &record);
    (void)lane;
    if (!next || record.head != sizeof fault)
        return NULL;
    memcpy(&fault, record_head(at), sizeof fault);
    int status = status_from_wire(fault.status);
    error_format("proc %" PRIu64 " %s", channel->endpoint->address.proc, words_for(status));

    struct operation *operation = operation_by_id(channel, record.operation);
    if (fault.lane == FAULT_NO_PACKET) {
        if (!operation || operation->state != OPERATION_AWAITING_RESULT)
            return NULL;
        operation_finish(operation, status);
    } else if (operation && operation->state == OPERATION_AWAITING_ACK && operation->lane == fault.lane &&
               (uint16_t)operation->sequence == fault.sequence) {
        operation_fail(operation, status); /* it ends when its packet is acknowledged */
    } else {
        channel_keep_error(channel, status);
    }
    return next;
}

void results_register(struct shared_state *shared)
{
    shared_set_reader(shared, LANE_RESULT, RECORD_RESULT, read_results);
    shared_set_reader(shared, LANE_RESULT, RECORD_FAULT, read_fault);
    shared_set_reader(shared, LANE_RESULT, RECORD_LEASE, lease_read);
}
