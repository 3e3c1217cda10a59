#include "channel/channel.h"
#include <stdlib.h>

bool resend_prepare(struct stock *spares)
{
    return stock_refill(spares, sizeof(struct kept_packet));
}

void resend_keep(struct channel *channel, const void *packet, size_t size, struct fragment *fragment)
{
    const struct packet_header *header = packet;
    struct kept_packet *kept = stock_pop(&channel->worker->transmit.kept);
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
    else if (status != -EAGAIN)
        channel->worker->shared->upcalls.route_failed(channel->route, status);
    return status;
}

void resend_release(struct channel *channel, bool all)
{
    for (enum lane lane = 0; lane < LANES; lane++) {
        struct kept_packet **first = &channel->resend.lanes[lane].first, *kept;
        while ((kept = *first) && (all || sequence_before(kept->sequence, channel->transmit.theirs.received[lane]))) {
            *first = kept->next;
            if (kept->fragment)
                fragment_release_kept(kept->fragment);
            channel->resend.missing -= kept->is_missing;
            channel->transmit.kept--;
            stock_put(&channel->worker->transmit.kept, kept);
        }
    }
}

unsigned resend_take_report(struct channel *channel, const struct greeting *welcome)
{
    unsigned before = channel->resend.missing;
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
    if (transmit_unqueued(channel, channel->route, copy, lane | PACKET_ASKS, kept->sequence, kept->size) < 0)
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
