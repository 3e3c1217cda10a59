/* Receiving what match.h leaves: messages in parts or by rendezvous, truncation, and failures. */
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
                receive->size, receive->match.size);
}

static ALWAYS_INLINE int check_size(const struct tag_receive *receive)
{
    return likely(receive->size <= receive->match.size) ? 0 : receive_explain_size(receive);
}

void budget_send_credit(struct tag_peer *peer, enum tag_space space)
{
    uint64_t returned = budget_of(peer, space)->to_return;
    struct record_parts parts = {{.kind = RECORD_TAG_CREDIT, .tag = space, .head = sizeof returned}, .head = &returned};
    /* A receive may have taken an unexpected message, and its caller may go on with no progress for long. */
    if (channel_post(peer->channel, LANE_RESULT, &parts, POST_FORCED) < 0)
        return;
    budget_of(peer, space)->to_return = 0;
    channel_transmit(peer->channel, LANE_RESULT);
}

static void scatter(const struct tag_match *match, size_t offset, const char *bytes, size_t size)
{
    for (const struct btl_piece *piece = match->pieces; piece < match->pieces + match->count; piece++) {
        size_t start = max_u64(piece->address, offset), end = min_u64(piece->address + piece->size, offset + size);
        if (start < end)
            memcpy((char *)piece->local + (start - piece->address), bytes + (start - offset), end - start);
    }
}

/* Takes the next bytes of the message, as far as they fit. */
static ALWAYS_INLINE void copy_in(struct tag_receive *receive, const void *bytes, size_t size)
{
    const struct tag_match *match = &receive->match;
    if (unlikely(match->pieces))
        scatter(match, receive->arrived, bytes, size);
    else if (likely(receive->arrived < match->size))
        copy_bytes((char *)match->buffer + receive->arrived, bytes, min_u64(size, match->size - receive->arrived));
    receive->arrived += size;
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

static int begin_get(const struct tagged *message, struct tag_receive *receive)
{
    const struct tag_match *match = &receive->match;
    struct channel *channel = message->peer->channel;
    size_t size = min_u64(message->size, match->size);
    receive->get = completion_inner(got);
    int status = match->pieces
                     ? rendezvous_get_list(channel, message->bytes, match->pieces, match->count, &receive->get)
                     : rendezvous_get(channel, message->bytes, match->buffer, size, &receive->get);
    if (status == 0) {
        receive->state = RECEIVE_GETTING;
        DL_APPEND(message->peer->getting, receive);
    }
    return status;
}

/* Says whether a receive can take a message. */
static int check_fit(const struct tagged *message, const struct tag_receive *receive)
{
    if (receive->skip_status)
        return receive->skip_status;
    if (message->form == TAGGED_FAILURE)
        return fail(message->status, "%s %" PRIu64 " has passed on a failure: %s",
                    message->space == SPACE_JOB ? "rank" : "proc", message->peer->endpoint->address.proc,
                    strerror(-message->status));
    if (message->form == TAGGED_RENDEZVOUS && !message->peer->channel)
        return endpoint_explain(message->peer->endpoint);
    return receive->match.oversized == OVERSIZED_IS_CUT ? 0 : check_size(receive);
}

static void await_parts(const struct tagged *message, struct tag_receive *receive)
{
    uint64_t id = ((const struct tag_envelope *)message->bytes)->id;
    receive->match.pattern = (struct pattern){receive->source, id, BTL_TAG_EXACT, SPACE_PARTS};
    if (message->form == TAGGED_DEFERRED && message->peer->channel)
        tag_tell(message->peer->channel, SPACE_PROGRAM, TAGGED_CLEARANCE, id, 0);
    post(receive);
}

static void decline(const struct tagged *message, int status)
{
    const struct rendezvous_request *request = message->bytes;
    struct saved_error error;
    error_save(&error, status);
    if (message->peer->channel)
        channel_decline(message->peer->channel, request->operation, status == -EMSGSIZE ? -ECANCELED : status);
    error_restate(&error);
}

/* A split message has few parts, so the calls that take those which have come already nest only a little. */
void hand_over_slowly(struct tagged message, struct tag_receive *receive)
{
    int status = check_fit(&message, receive);
    if (status == 0 && message.form == TAGGED_WHOLE) {
        copy_in(receive, message.bytes, message.size);
        if (receive->arrived >= receive->size)
            receive_finish(receive, check_size(receive));
        else if (message.size >= receive->size / MOST_PARTS)
            post(receive);
        else
            receive_finish(receive, fail(-EPROTO, "its sender has cut a message into too many parts"));
    } else if (status == 0 && message.form != TAGGED_RENDEZVOUS) {
        await_parts(&message, receive);
    } else if (status == 0 && is_carried(message.space, message.size)) {
        const struct tag_request *request = message.bytes;
        copy_in(receive, request->carried, message.size);
        channel_answer(message.peer->channel, request->request.operation, NULL, 0);
        receive_finish(receive, 0);
    } else if (status < 0 || (status = begin_get(&message, receive)) < 0) {
        if (message.form == TAGGED_RENDEZVOUS)
            decline(&message, status);
        receive_finish(receive, status);
    }
}

void tag_arrive(const struct tagged *message)
{
    arrive(message);
}

void tag_receive(struct matcher *matcher, struct tag_receive *receive, const struct tag_match *match)
{
    receive_prepare(matcher, receive, match);
    post(receive);
}

void tag_receive_claimed(struct tag_receive *receive, const struct tag_match *match, struct btl_tag_message *copy)
{
    receive_prepare(copy->message.peer->matcher, receive, match);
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
    receive_prepare(matcher, skip, &(struct tag_match){job_pattern(endpoint, tag), .done = skipped});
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

/* Ending one receive may take back or post any other, so the peer's are first moved to the front, in their order. */
static void gather_posted(struct matcher *matcher, const struct tag_peer *peer)
{
    struct tag_receive *theirs = NULL, *others = NULL, *receive, *following;
    posted_index(matcher);
    DL_FOREACH_SAFE(matcher->posted.all, receive, following) {
        struct tag_receive **list = receive->peer == peer ? &theirs : &others;
        DL_APPEND(*list, receive);
    }
    DL_CONCAT(theirs, others);
    matcher->posted.all = theirs;
}

void receives_fail(struct tag_peer *peer)
{
    struct matcher *matcher = peer->matcher;
    struct tag_receive *receive;
    if (peer->posted_count)
        gather_posted(matcher, peer);
    while (peer->posted_count && (receive = matcher->posted.all)) {
        posted_remove(matcher, receive);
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
