/* The posted receives and the unexpected messages, and finding a match among them. */
#pragma once
#include "tag/peer.h"
#include <stdlib.h>

enum {
    /* An honest sender's budgets, operations and deferred messages allow fewer unexpected ones than this. */
    MOST_UNEXPECTED = 2 * MOST_DEFERRED,
    /* This much memory of messages that have been read is kept for reuse, so that a stream allocates nothing. */
    MOST_SPARE = 2 * PROGRAM_BUDGET,
};

static ALWAYS_INLINE bool pattern_takes(const struct pattern *pattern, const struct tagged *message)
{
    return !((pattern->tag ^ message->tag) & pattern->mask) && pattern->space == message->space &&
           (pattern->source == message->peer->endpoint || !pattern->source);
}

struct tag_receive *posted_search(struct matcher *matcher, struct tagged message);
void posted_index(struct matcher *matcher);
void posted_unindex(struct matcher *matcher, struct tag_receive *receive);

/* The earliest receive that takes a message, or NULL. */
static ALWAYS_INLINE struct tag_receive *posted_find(struct matcher *matcher, const struct tagged *message)
{
    struct tag_receive *oldest = matcher->posted.all;
    return likely(!oldest || pattern_takes(&oldest->match.pattern, message)) ? oldest
                                                                             : posted_search(matcher, *message);
}

/* The peer that it names, if any, lives. It then owes an answer, unless the receive only skips. */
static ALWAYS_INLINE void posted_append(struct matcher *matcher, struct tag_receive *receive)
{
    receive->state = RECEIVE_POSTED;
    receive->is_indexed = false;
    DL_APPEND(matcher->posted.all, receive);
    if (!matcher->posted.unindexed)
        matcher->posted.unindexed = receive;
    if (!receive->peer)
        return;
    receive->peer->posted_count++;
    if (likely(!receive->skip_status))
        channel_expect(receive->peer->channel, true);
}

static ALWAYS_INLINE void posted_remove(struct matcher *matcher, struct tag_receive *receive)
{
    receive->state = RECEIVE_IDLE;
    if (unlikely(receive->is_indexed))
        posted_unindex(matcher, receive);
    else if (matcher->posted.unindexed == receive)
        matcher->posted.unindexed = receive->next;
    DL_DELETE(matcher->posted.all, receive);
    if (!receive->peer)
        return;
    receive->peer->posted_count--;
    if (likely(!receive->skip_status && receive->peer->channel))
        channel_expect(receive->peer->channel, false);
}

struct btl_tag_message *unexpected_search(struct matcher *matcher, const struct tag_peer *peer,
                                          const struct pattern *pattern);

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
    struct btl_tag_message *oldest = unexpected_oldest(matcher, peer, pattern);
    return !oldest || pattern_takes(pattern, &oldest->message) ? oldest : unexpected_search(matcher, peer, pattern);
}

static ALWAYS_INLINE struct btl_tag_message *unexpected_allocate(struct matcher *matcher, unsigned order)
{
    struct btl_tag_message *copy = matcher->unexpected.spare[order];
    if (unlikely(!copy))
        return malloc((size_t)1 << order);
    matcher->unexpected.spare[order] = copy->next;
    matcher->unexpected.spare_bytes -= (size_t)1 << order;
    return copy;
}

static ALWAYS_INLINE size_t size_to_keep(const struct tagged *message)
{
    if (message->form == TAGGED_SPLIT || message->form == TAGGED_DEFERRED)
        return sizeof(struct tag_envelope);
    if (message->form == TAGGED_RENDEZVOUS)
        return offsetof(struct tag_request, carried) + (is_carried(message->space, message->size) ? message->size : 0);
    return message->size;
}

/* Keeps a copy of a message. It fails when memory has run out, or its sender is past a limit. */
static ALWAYS_INLINE int unexpected_append(const struct tagged *message)
{
    struct tag_peer *peer = message->peer;
    struct matcher *matcher = peer->matcher;
    size_t size = size_to_keep(message);
    unsigned order = 64 - (unsigned)__builtin_clzll(sizeof(struct btl_tag_message) + size - 1);
    struct btl_tag_message *copy = peer->references < MOST_UNEXPECTED ? unexpected_allocate(matcher, order) : NULL;
    if (unlikely(!copy))
        return fail(-ENOMEM, "there was no memory to keep its message");
    if (unlikely(peer->is_client) && client_charge(peer, (size_t)1 << order) < 0) {
        free(copy);
        return -ENOBUFS;
    }
    copy->message = *message;
    copy->message.bytes = copy + 1;
    copy->order = order;
    copy->is_indexed = false;
    copy_bytes(copy + 1, message->bytes, size);
    DL_APPEND(peer->unexpected, copy);
    DL_APPEND2(matcher->unexpected.all, copy, earlier, later);
    if (!matcher->unexpected.unindexed)
        matcher->unexpected.unindexed = copy;
    tag_peer_hold(peer);
    return 0;
}

/* Takes a copy off the lists. It counts for its peer until it is freed. */
static ALWAYS_INLINE void unexpected_remove(struct btl_tag_message *copy)
{
    struct tag_peer *peer = copy->message.peer;
    struct matcher *matcher = peer->matcher;
    if (unlikely(copy->is_indexed)) {
        index_remove(&matcher->unexpected.index, &copy->by_source);
        index_remove(&matcher->unexpected.index, &copy->by_tag);
    } else if (matcher->unexpected.unindexed == copy) {
        matcher->unexpected.unindexed = copy->later;
    }
    DL_DELETE(peer->unexpected, copy);
    DL_DELETE2(matcher->unexpected.all, copy, earlier, later);
}

static ALWAYS_INLINE void unexpected_free(struct btl_tag_message *copy)
{
    struct tag_peer *peer = copy->message.peer;
    struct matcher *matcher = peer->matcher;
    if (unlikely(peer->is_client))
        clients_note_freed(peer, (size_t)1 << copy->order);
    if (likely(matcher->unexpected.spare_bytes < MOST_SPARE)) {
        matcher->unexpected.spare_bytes += (size_t)1 << copy->order;
        LL_PREPEND(matcher->unexpected.spare[copy->order], copy);
    } else {
        free(copy);
    }
    tag_peer_release(peer);
}

void queues_destroy(struct matcher *matcher);
