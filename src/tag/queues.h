/* The posted receives and the unexpected messages, and finding a match among them. */
#pragma once
#include "tag/peer.h"

/* So many at the head of a queue are tried before the index is. */
enum { FEW_TRIES = 4 };

/* Adding this to a count takes one off. */
#define ONE_LESS UINT64_MAX

static ALWAYS_INLINE bool pattern_takes(const struct pattern *pattern, const struct tagged *message)
{
    return !((pattern->tag ^ message->tag) & pattern->mask) && pattern->space == message->space &&
           (pattern->source == message->peer->endpoint || !pattern->source);
}

struct tag_receive *posted_search(struct matcher *matcher, struct posted_queue *queue, struct tagged message);
void posted_unindex(struct matcher *matcher, struct tag_receive *receive);

/* The receives of one queue all name the message's sender, or none does. */
static ALWAYS_INLINE struct tag_receive *posted_find_in(struct matcher *matcher, struct posted_queue *queue,
                                                        const struct tagged *message)
{
    struct tag_receive *receive = queue->all;
    for (int tries = 0; receive && tries < FEW_TRIES; tries++, receive = receive->next)
        if (likely(!((receive->match.pattern.tag ^ message->tag) & receive->match.pattern.mask) &&
                   receive->match.pattern.space == message->space))
            return receive;
    return receive ? posted_search(matcher, queue, *message) : NULL;
}

/* The earliest receive that takes a message, or NULL. */
static ALWAYS_INLINE struct tag_receive *posted_find(struct matcher *matcher, const struct tagged *message)
{
    struct tag_receive *named = posted_find_in(matcher, &message->peer->posted, message);
    if (likely(!matcher->posted.wildcards.all))
        return named;
    struct tag_receive *any = posted_find_in(matcher, &matcher->posted.wildcards, message);
    return any && (!named || any->serial < named->serial) ? any : named;
}

static ALWAYS_INLINE struct posted_queue *queue_of(struct matcher *matcher, struct tag_peer *peer)
{
    return peer ? &peer->posted : &matcher->posted.wildcards;
}

/* The peer that it names, if any, lives. It then owes an answer, unless the receive only skips. */
static ALWAYS_INLINE void posted_append(struct matcher *matcher, struct tag_peer *peer, struct tag_receive *receive)
{
    struct posted_queue *queue = queue_of(matcher, peer);
    receive->peer = peer;
    receive->state = RECEIVE_POSTED;
    receive->is_indexed = false;
    receive->serial = ++matcher->posted.serial;
    tally(&matcher->posted.count[receive->match.pattern.space], 1);
    if (peer && likely(!receive->skip_status))
        channel_expect(peer->channel, true);
    DL_APPEND(queue->all, receive);
    if (!queue->unindexed)
        queue->unindexed = receive;
}

static ALWAYS_INLINE void posted_remove_from(struct matcher *matcher, struct tag_peer *peer,
                                             struct tag_receive *receive)
{
    struct posted_queue *queue = queue_of(matcher, peer);
    receive->state = RECEIVE_IDLE;
    if (unlikely(receive->is_indexed))
        posted_unindex(matcher, receive);
    else if (queue->unindexed == receive)
        queue->unindexed = receive->next;
    DL_DELETE(queue->all, receive);
    tally(&matcher->posted.count[receive->match.pattern.space], ONE_LESS);
    if (peer && likely(!receive->skip_status && peer->channel))
        channel_expect(peer->channel, false);
}

static ALWAYS_INLINE void posted_remove(struct matcher *matcher, struct tag_receive *receive)
{
    posted_remove_from(matcher, receive->peer, receive);
}

struct btl_tag_message *unexpected_search(struct matcher *matcher, const struct tag_peer *peer,
                                          const struct pattern *pattern);
void unexpected_unindex(struct btl_tag_message *copy);
/* The peer may be gone afterwards. */
void unexpected_drop_all(struct tag_peer *peer);

/* The earliest message of the pattern's source, or NULL. `peer` is that of the source, if there is one. */
static ALWAYS_INLINE struct btl_tag_message *
unexpected_oldest(const struct matcher *matcher, const struct tag_peer *peer, const struct pattern *pattern)
{
    return peer ? peer->unexpected : pattern->source ? NULL : matcher->unexpected.all;
}

/* The earliest of those that the pattern takes, or NULL. */
static ALWAYS_INLINE struct btl_tag_message *unexpected_find(struct matcher *matcher, const struct tag_peer *peer,
                                                             const struct pattern *pattern)
{
    struct btl_tag_message *copy = unexpected_oldest(matcher, peer, pattern);
    for (int tries = 0; copy && tries < FEW_TRIES; tries++, copy = peer ? copy->next : copy->later)
        if (likely(pattern_takes(pattern, &copy->message)))
            return copy;
    return copy ? unexpected_search(matcher, peer, pattern) : NULL;
}

static ALWAYS_INLINE size_t size_of_copy(const struct tagged *message)
{
    return sizeof(struct btl_tag_message) + (message->is_whole ? message->size : 0);
}

/* Keeps a copy of a message. It fails when memory has run out, or its sender is past a limit. */
static ALWAYS_INLINE int unexpected_append(const struct tagged *message)
{
    struct tag_peer *peer = message->peer;
    struct matcher *matcher = peer->matcher;
    struct btl_tag_message *copy = block_take(&matcher->context->worker, size_of_copy(message));
    if (unlikely(!copy))
        return fail(-ENOMEM, "there was no memory to keep its message");
    if (unlikely(peer->is_client)) {
        copy->client_cost = ((size_t)1 << block_order(size_of_copy(message))) + (message->is_whole ? 0 : INCOMING_SIZE);
        if (client_charge(peer, copy->client_cost) < 0) {
            free(copy);
            return -ENOBUFS;
        }
    }
    copy->message = *message;
    copy->is_indexed = false;
    if (message->is_whole) {
        copy->message.bytes = (char *)(copy + 1);
        copy_bytes(copy + 1, message->bytes, message->size);
    }
    if (unlikely(!copy->message.is_whole))
        incoming_set_unmatched(copy->message.incoming, copy);
    DL_APPEND(peer->unexpected, copy);
    DL_APPEND2(matcher->unexpected.all, copy, earlier, later);
    if (!matcher->unexpected.unindexed)
        matcher->unexpected.unindexed = copy;
    tally(&matcher->unexpected.count[message->space], 1);
    tag_peer_hold(peer);
    return 0;
}

/* Takes a copy off the lists. It counts for its peer until it is freed. */
static ALWAYS_INLINE void unexpected_remove(struct btl_tag_message *copy)
{
    struct tag_peer *peer = copy->message.peer;
    struct matcher *matcher = peer->matcher;
    if (unlikely(copy->is_indexed))
        unexpected_unindex(copy);
    else if (matcher->unexpected.unindexed == copy)
        matcher->unexpected.unindexed = copy->later;
    if (unlikely(!copy->message.is_whole))
        incoming_set_unmatched(copy->message.incoming, NULL);
    DL_DELETE(peer->unexpected, copy);
    DL_DELETE2(matcher->unexpected.all, copy, earlier, later);
    tally(&matcher->unexpected.count[copy->message.space], ONE_LESS);
}

static ALWAYS_INLINE void unexpected_free(struct btl_tag_message *copy)
{
    struct tag_peer *peer = copy->message.peer;
    if (unlikely(peer->is_client))
        clients_note_freed(peer, copy->client_cost);
    block_put(&peer->matcher->context->worker, copy, size_of_copy(&copy->message));
    tag_peer_release(peer);
}
