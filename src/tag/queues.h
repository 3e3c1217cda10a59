/* The posted receives and the unexpected messages, and finding a match among them. */
#pragma once
#include "tag/peer.h"

static ALWAYS_INLINE bool pattern_takes(const struct pattern *pattern, const struct tagged *message)
{
    return !((pattern->tag ^ message->tag) & pattern->mask) && pattern->space == message->space &&
           (pattern->source == message->peer->endpoint || !pattern->source);
}

struct tag_receive *posted_search(struct matcher *matcher, const struct tagged *message);
void posted_index(struct matcher *matcher);
void posted_unindex(struct matcher *matcher, struct tag_receive *receive);

/* The earliest receive that takes a message, or NULL. */
static ALWAYS_INLINE struct tag_receive *posted_find(struct matcher *matcher, const struct tagged *message)
{
    struct tag_receive *oldest = matcher->posted.all;
    return !oldest || pattern_takes(&oldest->match.pattern, message) ? oldest : posted_search(matcher, message);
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
        keepalive_expect(&receive->peer->channel->keepalive, true);
}

static ALWAYS_INLINE void posted_remove(struct matcher *matcher, struct tag_receive *receive)
{
    receive->state = RECEIVE_IDLE;
    if (receive->is_indexed)
        posted_unindex(matcher, receive);
    else if (matcher->posted.unindexed == receive)
        matcher->posted.unindexed = receive->next;
    DL_DELETE(matcher->posted.all, receive);
    if (!receive->peer)
        return;
    receive->peer->posted_count--;
    if (likely(!receive->skip_status && receive->peer->channel))
        keepalive_expect(&receive->peer->channel->keepalive, false);
}

struct btl_tag_message *unexpected_search(struct matcher *matcher, const struct tag_peer *peer,
                                          const struct pattern *pattern);

/* The earliest message that a pattern takes, or NULL. `peer` is that of the pattern's source, if there is one. */
static ALWAYS_INLINE struct btl_tag_message *unexpected_find(struct matcher *matcher, const struct tag_peer *peer,
                                                             const struct pattern *pattern)
{
    struct btl_tag_message *oldest = peer ? peer->unexpected : pattern->source ? NULL : matcher->unexpected.all;
    return !oldest || pattern_takes(pattern, &oldest->message) ? oldest : unexpected_search(matcher, peer, pattern);
}

/* Keeps a copy of a message. Returns false when memory has run out, or its sender has sent more than an honest one can.
 */
bool unexpected_append(const struct tagged *message);
/* Takes a copy off the lists. It counts for its peer until it is freed. */
void unexpected_remove(struct btl_tag_message *copy);
void unexpected_free(struct btl_tag_message *copy);
void queues_destroy(struct matcher *matcher);
