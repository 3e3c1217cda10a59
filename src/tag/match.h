/* Bringing a message and a receive together, whichever comes first. It is inline, because it is most of a small
 * message's cost. What is not inline takes a message by value, so that the rest can keep it in registers. */
#pragma once
#include "tag/queues.h"

/* receive.c */
COLD int receive_explain_size(const struct tag_receive *receive);
void hand_over_slowly(struct tagged message, struct tag_receive *receive);

static ALWAYS_INLINE void receive_finish(struct tag_receive *receive, int status)
{
    receive->state = RECEIVE_IDLE;
    receive->match.done(receive, status);
}

static ALWAYS_INLINE void refund_whole(const struct tagged *message)
{
    if (likely(message->peer->channel))
        budget_refund(message->peer->channel, message->space, message->size + MESSAGE_COST);
}

static ALWAYS_INLINE void note_match(const struct tagged *message, struct tag_receive *receive)
{
    receive->peer = message->peer;
    receive->source = message->peer->endpoint;
    receive->tag = message->tag;
    receive->size = message->size;
}

/* The receive is on no list. */
static ALWAYS_INLINE void hand_over(const struct tagged *message, struct tag_receive *receive)
{
    const struct buffer *buffer = &receive->match.buffer;
    note_match(message, receive);
    if (message->is_whole)
        refund_whole(message);
    if (likely(message->is_whole && message->size <= buffer->size && !buffer->packer && !receive->skip_status)) {
        copy_bytes(buffer->bytes, message->bytes, message->size);
        receive_finish(receive, 0);
    } else {
        hand_over_slowly(*message, receive);
    }
}

/* Ends a receive that leaves a message for another try, and returns whether it did. */
static ALWAYS_INLINE bool leaves(const struct tagged *message, struct tag_receive *receive)
{
    if (likely(message->size <= receive->match.buffer.size) || receive->match.oversized != OVERSIZED_STAYS ||
        (!message->is_whole && incoming_has_failed(message->incoming)))
        return false;
    note_match(message, receive);
    receive_finish(receive, receive_explain_size(receive));
    return true;
}

static ALWAYS_INLINE void arrive(const struct tagged *message)
{
    struct matcher *matcher = message->peer->matcher;
    for (struct tag_receive *receive; (receive = posted_find(matcher, message));) {
        posted_remove(matcher, receive);
        if (!leaves(message, receive)) {
            hand_over(message, receive);
            return;
        }
    }
    worker_add_events(&matcher->context->worker, message->space == SPACE_PROGRAM);
    int status = unexpected_append(message);
    if (likely(status == 0))
        return;
    channel_fail(message->peer->channel, status);
    if (!message->is_whole)
        incoming_drop(message->incoming, status);
}

/* A peer that has said goodbye on another channel may still have a message on its way on this one. */
static ALWAYS_INLINE int check_source(const struct tag_receive *receive, int reached)
{
    if (unlikely(reached < 0))
        return reached == -ESHUTDOWN && receive->peer && receive->peer->channel ? 0 : reached;
    return receive->peer || !receive->matcher->context->worker.closing ? 0 : fail(-ESHUTDOWN, "the module is closing");
}

static ALWAYS_INLINE void match_or_post(struct tag_receive *receive)
{
    struct matcher *matcher = receive->matcher;
    const struct pattern *pattern = &receive->match.pattern;
    int status = pattern->source ? tag_peer_reach(matcher, pattern->source, &receive->peer) : 0;
    struct btl_tag_message *copy = unexpected_find(matcher, receive->peer, pattern);
    if (!copy && unlikely((status = check_source(receive, status)) < 0)) {
        receive_finish(receive, status);
    } else if (!copy) {
        posted_append(matcher, receive->peer, receive);
    } else if (!leaves(&copy->message, receive)) {
        unexpected_remove(copy);
        hand_over(&copy->message, receive);
        unexpected_free(copy);
    }
}

/* The receive has its `match`. */
static ALWAYS_INLINE void receive_prepare(struct matcher *matcher, struct tag_receive *receive)
{
    receive->matcher = matcher;
    receive->peer = NULL;
    receive->source = NULL;
    receive->stuck = false;
    receive->skip_status = 0;
}
