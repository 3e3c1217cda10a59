/* Getting payloads into the library's own memory. A channel has a buffer for the message whose turn it is. Those for
 * the messages behind it come out of the context's `prefetch`. */
#include "rendezvous/rendezvous.h"
#include <inttypes.h>
#include <stdlib.h>

enum {
    /* On a short wire we run this far ahead, which overlaps the gets and still fits the processor's cache. */
    LEAST_AHEAD = 512 << 10,
    /* On a long one we run ahead by a round trip at this rate, 32 Gbit/s. */
    BYTES_PER_NANOSECOND = 4,
    /* A payload counts as at least this much, which bounds their number. */
    LEAST_COST = 16 << 10,
};

static size_t cost_of(size_t size)
{
    return max_u64(size, LEAST_COST);
}

static struct rendezvous_buffer *allocate(struct buffer_pool *pool, size_t size)
{
    struct rendezvous_buffer *buffer = pool->spare;
    if (buffer) {
        pool->spare = buffer->next;
        pool->spare_bytes -= buffer->room;
    }
    if (buffer && buffer->room >= size && buffer->room / 2 <= size)
        return buffer;
    free(buffer);
    if ((buffer = aligned_alloc(CACHE_LINE, sizeof *buffer + round_up(size, CACHE_LINE))))
        buffer->room = size;
    return buffer;
}

void rendezvous_buffer_free(struct rendezvous_buffer *buffer)
{
    struct rendezvous_state *state = rendezvous_of(buffer->channel);
    struct buffer_pool *pool = buffer_pool_of(buffer->channel->worker);
    channel_remove_ref(buffer->channel, &buffer->ref);
    DL_DELETE(state->buffers, buffer);
    state->ahead -= buffer->is_ahead ? cost_of(buffer->size) : 0;
    pool->ahead -= buffer->is_ahead ? cost_of(buffer->size) : 0;
    if (pool->spare_bytes + buffer->room > buffer->channel->worker->shared->params.prefetch) {
        free(buffer);
        return;
    }
    pool->spare_bytes += buffer->room;
    LL_PREPEND(pool->spare, buffer);
}

void rendezvous_free_spares(struct worker *worker)
{
    struct buffer_pool *pool = buffer_pool_of(worker);
    struct rendezvous_buffer *buffer, *following;
    LL_FOREACH_SAFE(pool->spare, buffer, following)
        free(buffer);
    pool->spare = NULL;
    pool->spare_bytes = 0;
}

static void drop(struct channel_ref *ref)
{
    rendezvous_buffer_free(CONTAINER_OF(ref, struct rendezvous_buffer, ref));
}

static void note_time(struct btl_completion *completion)
{
    const struct rendezvous_buffer *buffer = CONTAINER_OF(completion, struct rendezvous_buffer, completion);
    struct rendezvous_state *state = rendezvous_of(buffer->channel);
    uint64_t took = clock_now() - buffer->began_at;
    state->quickest = state->quickest ? min_u64(state->quickest, took) : took;
}

/* No peer takes more of the context's budget than it leaves to the others. While the program is away its senders should
 * not wait, and otherwise we run only as far ahead as pays: cross-memory attach has nothing to overlap. */
static bool may_run_ahead(struct channel *channel, size_t size)
{
    const struct rendezvous_state *state = rendezvous_of(channel);
    uint64_t wanted = state->ahead + cost_of(size);
    bool pays = !(route_is_local(channel->route) && channel->route->transfers) &&
                wanted <= max_u64(state->quickest * BYTES_PER_NANOSECOND, LEAST_AHEAD);
    return (pays || channel->worker->turn.in_background) &&
           buffer_pool_of(channel->worker)->ahead + cost_of(size) + wanted <= channel->worker->shared->params.prefetch;
}

int rendezvous_buffer_start(struct channel *channel, const struct rendezvous_request *request, bool is_ahead)
{
    struct rendezvous_state *state = rendezvous_of(channel);
    struct buffer_pool *pool = buffer_pool_of(channel->worker);
    uint64_t size = request->key.size, most = channel->worker->shared->params.max_message;
    if (size > most)
        return fail(-EMSGSIZE, "its %" PRIu64 " bytes exceed max_message, %" PRIu64, size, most);
    if (is_ahead && !may_run_ahead(channel, size))
        return -EAGAIN;
    struct rendezvous_buffer *buffer = allocate(pool, size);
    if (!buffer)
        return fail_memory();
    *buffer = (struct rendezvous_buffer){.channel = channel,
                                         .completion = completion_inner(note_time),
                                         .size = size,
                                         .room = buffer->room,
                                         .began_at = clock_now(),
                                         .region = request->key.grant.id,
                                         .is_ahead = is_ahead};
    channel_add_ref(channel, &buffer->ref, drop);
    if (is_ahead)
        DL_APPEND(state->buffers, buffer);
    else
        DL_PREPEND(state->buffers, buffer);
    state->ahead += is_ahead ? cost_of(size) : 0;
    pool->ahead += is_ahead ? cost_of(size) : 0;
    int status = rendezvous_get(channel, request, buffer->bytes, size, &buffer->completion);
    if (status < 0)
        rendezvous_buffer_free(buffer);
    return status;
}
