/* Receiving what match.h leaves: offers, buffers with gaps, truncation, and failures. */
#include "tag/match.h"
#include <inttypes.h>
#include <stdlib.h>

static NOINLINE void post(struct tag_receive *receive)
{
    match_or_post(receive);
}

int receive_explain_size(const struct tag_receive *receive)
{
    return fail(-EMSGSIZE, "%s %" PRIu64 " sent %zu bytes, and there is room for %zu",
                receive->match.pattern.space == SPACE_JOB ? "rank" : "proc", receive->peer->endpoint->address.proc,
                receive->size, receive->match.buffer.size);
}

static ALWAYS_INLINE int check_size(const struct tag_receive *receive)
{
    return likely(receive->size <= receive->match.buffer.size) ? 0 : receive_explain_size(receive);
}

static void got(struct btl_completion *get)
{
    struct tag_receive *receive = CONTAINER_OF(get, struct tag_receive, get);
    struct tag_peer *peer = receive->peer;
    DL_DELETE(peer->getting, receive);
    receive->stuck = false;
    tag_peer_hold(peer); /* and with it the receive's source */
    receive_finish(receive,
                   get->status ? completion_explain(&receive->matcher->context->worker, get) : check_size(receive));
    tag_peer_release(peer);
}

/* Says whether a receive can take its message. */
static int check_fit(const struct tagged *message, const struct tag_receive *receive)
{
    if (receive->skip_status)
        return receive->skip_status;
    bool has_failed = !message->is_whole && incoming_has_failed(message->incoming);
    return has_failed || receive->match.oversized == OVERSIZED_IS_CUT ? 0 : check_size(receive);
}

void hand_over_slowly(struct tagged message, struct tag_receive *receive)
{
    int result = check_fit(&message, receive);
    if (result == 0 && message.is_whole) {
        buffer_write(&receive->match.buffer, 0, message.bytes, message.size);
    } else if (result == 0) {
        receive->get = completion_inner(got);
        if ((result = incoming_accept(message.incoming, &receive->match.buffer, &receive->get)) == 0) {
            receive->state = RECEIVE_GETTING;
            DL_APPEND(message.peer->getting, receive);
            return;
        }
    } else if (!message.is_whole) {
        incoming_drop(message.incoming, result == -EMSGSIZE ? -ECANCELED : result);
    }
    receive_finish(receive, result < 0 ? result : check_size(receive));
}

void tag_receive(struct matcher *matcher, struct tag_receive *receive, const struct tag_match *match)
{
    receive->match = *match;
    receive_prepare(matcher, receive);
    post(receive);
}

void tag_receive_claimed(struct tag_receive *receive, struct btl_tag_message *copy)
{
    hand_over(&copy->message, receive);
    unexpected_free(copy);
}

static void skipped(struct tag_receive *receive, int status)
{
    (void)status;
    free(receive);
}

/* Without memory for a skip the two ranks would no longer agree on what is to come, so the peer then fails. */
void tag_skip(struct matcher *matcher, struct btl_endpoint *endpoint, uint64_t tag, int status)
{
    struct tag_receive *skip = malloc(sizeof *skip);
    if (!skip) {
        endpoint_fail(endpoint, fail_memory());
        return;
    }
    skip->match = (struct tag_match){job_pattern(endpoint, tag), .done = skipped};
    receive_prepare(matcher, skip);
    skip->skip_status = status;
    post(skip);
}

void tag_withdraw(struct tag_receive *receive, int status)
{
    posted_remove(receive->matcher, receive);
    if (status)
        tag_skip(receive->matcher, receive->match.pattern.source, receive->match.pattern.tag, status);
}

void tag_abandon(struct tag_receive *receive)
{
    completion_disown(&receive->matcher->context->worker, &receive->get);
    DL_DELETE(receive->peer->getting, receive);
    tag_peer_retire(receive->peer);
}

void receives_fail(struct tag_peer *peer)
{
    struct matcher *matcher = peer->matcher;
    struct tag_receive *receive;
    while ((receive = peer->posted.all)) {
        posted_remove_from(matcher, peer, receive);
        /* A peer may answer our goodbye by cutting the connection, which is no news to a receive. */
        receive_finish(receive, matcher->context->worker.closing ? fail(-ESHUTDOWN, "our own module has closed")
                                                                 : endpoint_explain(peer->endpoint));
    }
    DL_FOREACH(peer->getting, receive) {
        if (completion_is_stuck(&receive->get)) {
            receive->stuck = true;
            receive->match.done(receive, endpoint_explain(peer->endpoint));
        }
    }
}

bool tag_has_failure(struct matcher *matcher, const struct pattern *pattern)
{
    const struct btl_tag_message *copy = unexpected_find(matcher, NULL, pattern);
    return copy && !copy->message.is_whole && incoming_has_failed(copy->message.incoming);
}
