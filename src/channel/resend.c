#include "channel/channel.h"
#include <stdlib.h>

/* A packet counts as lost for good only after this long, and after so many welcomes have missed it. */
#define LEAST_LOSS_TIME (3 * SECOND)

enum { LOSS_REPORTS = 5, SLAB_PACKETS = 32 };

struct kept_slab {
    struct kept_slab *next;
    struct kept_packet packets[SLAB_PACKETS];
};

bool resend_prepare(struct kept_pool *pool)
{
    struct kept_slab *slab = likely(pool->free) ? NULL : malloc(sizeof *slab);
    if (slab) {
        LL_PREPEND(pool->slabs, slab);
        for (size_t i = 0; i < SLAB_PACKETS; i++)
            LL_PREPEND(pool->free, &slab->packets[i]);
    }
    return pool->free;
}

void kept_pool_destroy(struct kept_pool *pool)
{
    struct kept_slab *slab, *following;
    LL_FOREACH_SAFE(pool->slabs, slab, following)
        free(slab);
}

void resend_keep(struct channel *channel, const void *packet, size_t size, struct fragment *fragment)
{
    const struct packet_header *header = packet;
    struct kept_pool *pool = &channel->worker->transmit.kept;
    struct kept_packet *kept = pool->free;
    pool->free = kept->next;
    kept->next = NULL;
    kept->fragment = fragment && size > INLINE_PACKET ? fragment_keep(fragment) : NULL;
    kept->size = (uint32_t)size;
    kept->sequence = header->sequence;
    kept->is_missing = false;
    if (!kept->fragment)
        memcpy(kept->copy, packet, size);

    __auto_type lane = &channel->resend.lanes[header->form & PACKET_TYPE];
    *(lane->first ? &lane->last->next : &lane->first) = kept;
    lane->last = kept;
    channel->transmit.kept++;
}

int resend_inject(void *sender, unsigned stream, const void *packet, size_t size)
{
    struct channel *channel = sender;
    if (unlikely(!resend_prepare(&channel->worker->transmit.kept)))
        return -ENOMEM;
    int status = channel->route->ops->inject(channel->route, stream, packet, size);
    if (likely(status == 0))
        resend_keep(channel, packet, size, NULL);
    else
        connection_note_refusal(channel, channel->paths.primary, status);
    return status;
}

void resend_release(struct channel *channel, bool all)
{
    struct kept_pool *pool = &channel->worker->transmit.kept;
    for (enum lane lane = 0; lane < LANES; lane++) {
        struct kept_packet **first = &channel->resend.lanes[lane].first, *kept;
        while ((kept = *first) && (all || sequence_before(kept->sequence, channel->transmit.theirs.received[lane]))) {
            *first = kept->next;
            if (kept->fragment)
                fragment_release_kept(kept->fragment);
            channel->resend.missing -= kept->is_missing;
            channel->transmit.kept--;
            LL_PREPEND(pool->free, kept);
        }
    }
}

/* On a link that keeps nothing a missing packet can only be late, so there this is what tells of a loss. */
static void give_up_if_hopeless(struct channel *channel, const struct greeting *welcome)
{
    struct resend *resend = &channel->resend;
    uint64_t now = channel->worker->clock.now, arrived = 0;
    for (enum lane lane = 0; lane < LANES; lane++)
        if (sequence_before(welcome->arrived[lane], welcome->sent[lane]))
            arrived |= (uint64_t)(uint16_t)(welcome->arrived[lane] | 1U << 15) << 16 * lane;
    if (!arrived || arrived != resend->arrived_then) {
        resend->arrived_then = arrived;
        resend->lost_since = now;
        resend->reports = 0;
        return;
    }
    uint64_t patience = channel->transmit.keeps ? channel->worker->shared->params.reconnect_timeout : 0;
    if (++resend->reports >= LOSS_REPORTS && now - resend->lost_since >= max_u64(patience, LEAST_LOSS_TIME))
        channel_fail(
            channel,
            fail(-EIO, "the provider has lost a packet on the way to it%s",
                 patience ? ", each time that it was sent; small ones pass, so check the MTU on the way" : ""));
}

unsigned resend_take_report(struct channel *channel, const struct greeting *welcome, bool may_resend)
{
    unsigned before = channel->resend.missing;
    give_up_if_hopeless(channel, welcome);
    if (!may_resend)
        return 0;
    for (enum lane lane = 0; lane < LANES; lane++) {
        struct kept_packet *kept;
        LL_FOREACH(channel->resend.lanes[lane].first, kept) {
            if (kept->is_missing || sequence_before(kept->sequence, welcome->arrived[lane]) ||
                !sequence_before(kept->sequence, welcome->sent[lane]))
                continue;
            kept->is_missing = true;
            channel->resend.missing++;
        }
    }
    return channel->resend.missing - before;
}

/* The packet goes as a copy, because the provider may still hold the fragment of its first sending. */
static bool send_again(struct channel *channel, enum lane lane, struct kept_packet *kept)
{
    struct fragment *copy = fragment_take(&channel->worker->transmit.fragments);
    if (!copy)
        return false;
    memcpy(fragment_header(copy), kept->fragment ? kept->fragment->packet : kept->copy, kept->size);
    if (transmit_unqueued(channel, channel->paths.primary, copy, lane | PACKET_ASKS, kept->sequence, kept->size) < 0)
        return false;
    kept->is_missing = false;
    channel->resend.missing--;
    worker_count(channel->worker, COUNT_packets_resent, 1);
    return true;
}

unsigned resend_missing(struct channel *channel)
{
    unsigned count = 0;
    for (enum lane lane = LANES; lane-- > 0;) {
        struct kept_packet *kept;
        LL_FOREACH(channel->resend.lanes[lane].first, kept) {
            if (!kept->is_missing)
                continue;
            if (!channel_is_open(channel) || !send_again(channel, lane, kept))
                return count;
            count++;
        }
    }
    return count;
}
