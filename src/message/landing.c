/* Taking payloads into the library's own memory. A channel has a landing for the message whose turn it is. Those for
 * the messages behind it come out of the context's `prefetch`. */
#include "message/message.h"
#include <inttypes.h>

enum {
    /* On a short wire we run this far ahead, which overlaps the transfers and still fits the processor's cache. */
    LEAST_AHEAD = 512 << 10,
    /* On a long one we run ahead by a round trip at this rate, 32 Gbit/s. */
    BYTES_PER_NANOSECOND = 4,
    /* A payload counts as at least this much, which bounds their number. */
    LEAST_COST = 16 << 10,
};

void landing_free(struct landing *landing)
{
    struct channel *channel = landing->channel;
    channel_remove_ref(channel, &landing->ref);
    DL_DELETE(payloads_of(channel)->landings, landing);
    payloads_of(channel)->prefetched -= landing->cost;
    *prefetched_by(channel->worker) -= landing->cost;
    block_put(channel->worker, landing->bytes, landing->size);
    block_put(channel->worker, landing, sizeof *landing);
}

static void drop(struct channel_ref *ref)
{
    landing_free(CONTAINER_OF(ref, struct landing, ref));
}

/* No peer takes more of the context's budget than it leaves to the others. While the program is away its senders should
 * not wait, and otherwise we run only as far ahead as pays. */
static bool may_run_ahead(const struct channel *channel, size_t cost)
{
    uint64_t wanted = payloads_of(channel)->prefetched + cost;
    bool pays = wanted <= max_u64(channel->round_trip.least * BYTES_PER_NANOSECOND, LEAST_AHEAD);
    return (pays || channel->worker->turn.in_background) &&
           *prefetched_by(channel->worker) + cost + wanted <= channel->worker->shared->params.prefetch;
}

static void note_end(struct btl_completion *completion)
{
    worker_note_movement(CONTAINER_OF(completion, struct landing, completion)->channel->worker);
}

int landing_start(struct channel *channel, const struct offered *offered, bool is_early)
{
    struct worker *worker = channel->worker;
    struct payloads *payloads = payloads_of(channel);
    struct incoming *incoming;
    uint64_t size = offered->offer.size, most = worker->shared->params.max_message;
    size_t cost = is_early ? max_u64(size, LEAST_COST) : 0;
    if (size > most)
        return fail(-EMSGSIZE, "its %" PRIu64 " bytes exceed max_message, %" PRIu64, size, most);
    if (is_early && !may_run_ahead(channel, cost))
        return -EAGAIN;
    struct landing *landing = block_take(worker, sizeof *landing);
    char *bytes = block_take(worker, size);
    if (!landing || !bytes || incoming_open(channel, offered, &incoming) < 0) {
        free(landing);
        free(bytes);
        return fail_memory();
    }
    *landing = (struct landing){.channel = channel,
                                .completion = completion_inner(note_end),
                                .id = offered->offer.id,
                                .bytes = bytes,
                                .size = size,
                                .cost = cost};
    channel_add_ref(channel, &landing->ref, drop);
    if (is_early)
        DL_APPEND(payloads->landings, landing);
    else
        DL_PREPEND(payloads->landings, landing);
    payloads->prefetched += cost;
    *prefetched_by(worker) += cost;
    int result = incoming_accept(incoming, &(struct buffer){bytes, .size = size}, &landing->completion);
    if (result < 0)
        completion_fail(worker, &landing->completion, result);
    if (result != 0)
        completion_pass(worker, &landing->completion);
    if (!channel->round_trip.least)
        channel_time_round_trip(channel);
    return 0;
}
