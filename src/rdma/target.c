/* Applying the puts and gets that come as records. Each is checked against the region as it stands now. */
#include "rdma/rdma.h"

static const char *read_puts(struct channel *channel, enum lane lane, const char *at, const char *end)
{
    struct registry *registry = &channel->worker->shared->registry;
    unsigned count = 0;
    int status = 0;
    struct record record;
    if (channel_is_congested(channel, lane))
        return at;
    registry_begin_reading(registry);
    do {
        struct record_target target;
        const char *next = record_take(at, end, &record);
        if (unlikely(!next || record.head != sizeof target)) {
            at = NULL;
            break;
        }
        memcpy(&target, record_head(at), sizeof target);
        status = registry_admit(registry, target.region, BTL_WRITE, target.address, record.body);
        if (WEAK_ORDER) /* a fence may stand between this put and the last */
            atomic_thread_fence(memory_order_release);
        if (likely(status == 0))
            put_bytes(target.address, record_body(at, record), record.body);
        at = next;
        count++;
    } while (likely(status == 0) && at < end && *at == RECORD_PUT);
    registry_end(registry);
    if (unlikely(status < 0))
        channel_fault(channel, lane, record.operation, status);
    worker_add_events(channel->worker, count);
    return at;
}

static const char *read_get(struct channel *channel, enum lane lane, const char *at, const char *end)
{
    struct registry *registry = &channel->worker->shared->registry;
    struct record record;
    struct record_target target;
    uint64_t size;
    const char *next = record_take(at, end, &record);
    if (unlikely(!next || record.head != sizeof target || record.body != sizeof size))
        return NULL;
    memcpy(&target, record_head(at), sizeof target);
    memcpy(&size, record_body(at, record), sizeof size);
    if (unlikely(size > channel->worker->shared->max_eager))
        return NULL;
    if (channel_is_congested(channel, lane))
        return at;

    registry_begin_reading(registry);
    int status = registry_admit(registry, target.region, BTL_READ, target.address, size);
    if (likely(status == 0))
        channel_answer(channel, record.operation, (const void *)(uintptr_t)target.address, size);
    registry_end(registry);
    if (unlikely(status < 0))
        channel_decline(channel, record.operation, status);
    worker_add_events(channel->worker, 1);
    return next;
}

void rdma_register(struct shared_state *shared)
{
    shared_set_reader(shared, LANE_OPERATION, RECORD_PUT, read_puts);
    shared_set_reader(shared, LANE_OPERATION, RECORD_GET, read_get);
    shared_set_reader(shared, LANE_OPERATION, RECORD_PUT_RUN, run_read);
    shared_set_reader(shared, LANE_OPERATION, RECORD_GET_RUN, run_read);
}
