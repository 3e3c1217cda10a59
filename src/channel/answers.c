#include "channel/answers.h"
#include "channel/channel.h"

static void post(struct channel *channel, const struct record_parts *parts, unsigned flags)
{
    int status = channel_post(channel, LANE_RESULT, parts, POST_FORCED | POST_LATER | flags);
    if (unlikely(status < 0))
        channel_fail(channel, status);
}

void channel_post_result(struct channel *channel, struct record record, const void *head)
{
    post(channel, RECORD_PARTS(record, head, NULL), 0);
}

static struct record result_record(uint16_t operation, size_t size)
{
    return (struct record){.kind = RECORD_RESULT, .operation = operation, .body = (uint16_t)size};
}

void channel_answer(struct channel *channel, uint16_t operation, const void *result, size_t size)
{
    post(channel, RECORD_PARTS(result_record(operation, size), NULL, result), 0);
}

void channel_answer_packed(struct channel *channel, uint16_t operation, struct btl_packer *result)
{
    post(channel, &(struct record_parts){result_record(operation, result->length), .packer = result}, 0);
}

static void post_fault(struct channel *channel, uint16_t operation, struct fault fault)
{
    struct record record = {.kind = RECORD_FAULT, .operation = operation, .head = sizeof fault};
    post(channel, RECORD_PARTS(record, &fault, NULL), POST_ASKING);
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
