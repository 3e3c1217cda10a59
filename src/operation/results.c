/* Reading the result lane: what the target of a record says back about it. */
#include "operation/operation.h"
#include <inttypes.h>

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
    case -ENOSYS:
        return "has no routine of that number; set it in every process";
    case -EMSGSIZE:
        return "turned away a message above its max_message; raise that, or use btl_set_announce_handler there";
    case -EACCES:
        return "has released the region, or does not allow this access";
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

int operation_explain_fault(const struct channel *channel, int64_t status)
{
    int known = status_from_wire((int32_t)status);
    return fail(known, "proc %" PRIu64 " %s", channel->endpoint->address.proc, words_for(known));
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
    int status = operation_explain_fault(channel, fault.status);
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

void operations_register(struct shared_state *shared)
{
    shared_set_reader(shared, LANE_RESULT, RECORD_RESULT, read_results);
    shared_set_reader(shared, LANE_RESULT, RECORD_FAULT, read_fault);
    shared->upcalls.flow_moved = operations_take_flow;
    shared->upcalls.packet_left = operations_take_leaving;
}
