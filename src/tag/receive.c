/* Matching arrivals with posted receives, and keeping whichever comes first. */
#include "tag/peer.h"
#include <stdlib.h>

enum {
    /* An honest sender's budget and operations allow fewer unexpected messages than this. */
    MOST_UNEXPECTED = 1 << 17,
    /* This much memory of messages that have been read is kept for reuse, so that a chain's restart allocates nothing.
     */
    MOST_SPARE = 2 * TAG_BUDGET,
};

/* A message that has arrived. It is copied, and called unexpected, only if no receive is posted for it. */
struct unexpected {
    int rank;
    enum tagged_form form;
    int status;
    unsigned order; /* the copy has 2^order bytes */
    uint64_t tag;
    size_t size;
    const void *bytes;                  /* the payload, or a struct rendezvous_request */
    struct unexpected *prev, *next;     /* among its sender's */
    struct unexpected *earlier, *later; /* in the matcher's list */
};

static struct unexpected *allocate(struct matcher *matcher, unsigned order)
{
    struct unexpected *message = matcher->spare[order];
    if (!message)
        return malloc((size_t)1 << order);
    matcher->spare[order] = message->next;
    matcher->spare_bytes -= (size_t)1 << order;
    return message;
}

static void recycle(struct matcher *matcher, struct unexpected *message)
{
    if (matcher->spare_bytes >= MOST_SPARE) {
        free(message);
        return;
    }
    matcher->spare_bytes += (size_t)1 << message->order;
    LL_PREPEND(matcher->spare[message->order], message);
}

static void finish(struct tag_receive *receive, int status)
{
    receive->state = RECEIVE_IDLE;
    receive->match.done(receive, status);
}

static void got(struct btl_completion *get)
{
    struct tag_receive *receive = CONTAINER_OF(get, struct tag_receive, get);
    DL_DELETE(receive->matcher->peers[receive->match.rank]->getting, receive);
    receive->stuck = false;
    finish(receive, get->status ? completion_explain(&receive->matcher->context->worker, get) : 0);
}

static void return_budget(struct tag_peer *peer, size_t size)
{
    peer->unread -= size + TAG_OVERHEAD;
    peer->to_return += size + TAG_OVERHEAD;
    if (peer->to_return < TAG_BUDGET / 4 || !peer->channel)
        return;
    uint64_t returned = peer->to_return;
    struct record_parts parts = {.record = {.kind = RECORD_TAG_CREDIT, .head = sizeof returned}, .head = &returned};
    if (channel_post(peer->channel, LANE_RESULT, &parts, POST_FORCED | POST_LATER, NULL) == 0)
        peer->to_return = 0;
}

static int begin_get(struct tag_peer *peer, const struct rendezvous_request *request, struct tag_receive *receive)
{
    receive->get = completion_inner(got);
    int status = rendezvous_get(peer->channel, request, receive->match.buffer, receive->match.size, &receive->get);
    if (status == 0) {
        receive->state = RECEIVE_GETTING;
        DL_APPEND(peer->getting, receive);
    }
    return status;
}

/* Gives a receive the rank and size of its message, and says whether it can take that. */
static int check_fit(const struct unexpected *message, struct tag_receive *receive)
{
    size_t room = receive->match.size;
    receive->match.rank = message->rank;
    receive->match.size = message->size;
    if (receive->skip_status)
        return receive->skip_status;
    if (message->form == TAGGED_FAILURE)
        return fail(message->status, "rank %d has passed on a failure: %s", message->rank, strerror(-message->status));
    if (message->size > room)
        return fail(-EMSGSIZE, "rank %d sent %zu bytes, and there is room for %zu", message->rank, message->size, room);
    return 0;
}

/* The receive is on no list. */
static void hand_over(struct tag_peer *peer, const struct unexpected *message, struct tag_receive *receive)
{
    int status = check_fit(message, receive);
    if (message->form == TAGGED_WHOLE) {
        if (status == 0)
            copy_bytes(receive->match.buffer, message->bytes, message->size);
        return_budget(peer, message->size);
    } else if (message->form == TAGGED_RENDEZVOUS) {
        const struct rendezvous_request *request = message->bytes;
        if (status == 0 && (status = begin_get(peer, request, receive)) == 0)
            return;
        struct saved_error error;
        error_save(&error, status);
        channel_decline(peer->channel, request->operation, status == -EMSGSIZE ? -ECANCELED : status);
        error_restate(&error);
    }
    finish(receive, status);
}

static bool stays_queued(const struct unexpected *message, const struct tag_receive *receive)
{
    return receive->match.leaves_oversized && message->form != TAGGED_FAILURE && message->size > receive->match.size;
}

static void unpost(struct matcher *matcher, struct tag_receive *receive)
{
    receive->state = RECEIVE_IDLE;
    if (receive->match.rank == ANY_RANK) {
        DL_DELETE(matcher->any_posted, receive);
        return;
    }
    struct tag_peer *peer = matcher->peers[receive->match.rank];
    DL_DELETE(peer->posted, receive);
    if (!receive->skip_status && peer->channel)
        keepalive_expect(&peer->channel->keepalive, false);
}

static int post(struct matcher *matcher, struct tag_receive *receive)
{
    struct tag_peer *peer;
    struct channel *channel;
    if (receive->match.rank == ANY_RANK) {
        DL_APPEND(matcher->any_posted, receive);
        return 0;
    }
    /* A rank that has said goodbye on another channel may still have a message on its way on this one. */
    int status = tag_peer_reach(matcher, receive->match.rank, &peer, &channel);
    if (status == -ESHUTDOWN && peer->channel)
        channel = peer->channel;
    else if (status < 0)
        return status;
    peer->channel = channel;
    if (!receive->skip_status)
        keepalive_expect(&channel->keepalive, true);
    DL_APPEND(peer->posted, receive);
    return 0;
}

static void match_or_post(struct matcher *matcher, struct tag_receive *receive)
{
    struct unexpected *message = matcher->unexpected;
    if (receive->match.rank != ANY_RANK) {
        const struct tag_peer *peer = matcher->peers[receive->match.rank];
        DL_SEARCH_SCALAR(peer ? peer->unexpected : NULL, message, tag, receive->match.tag);
    }
    if (!message) {
        int status = post(matcher, receive);
        if (status < 0)
            finish(receive, status);
        else
            receive->state = RECEIVE_POSTED;
    } else if (stays_queued(message, receive)) {
        finish(receive, check_fit(message, receive));
    } else {
        struct tag_peer *peer = matcher->peers[message->rank];
        DL_DELETE(peer->unexpected, message);
        peer->unexpected_count--;
        if (message->tag == PROGRAM_TAG)
            DL_DELETE2(matcher->unexpected, message, earlier, later);
        hand_over(peer, message, receive);
        recycle(matcher, message);
    }
}

void tag_receive(struct matcher *matcher, struct tag_receive *receive, const struct tag_match *match)
{
    receive->match = *match;
    receive->matcher = matcher;
    receive->stuck = false;
    receive->skip_status = 0;
    match_or_post(matcher, receive);
}

static void skipped(struct tag_receive *receive, int status)
{
    (void)status;
    free(receive);
}

/* Without memory for a skip the two ranks would no longer agree on what is to come, so the channel then fails. */
static struct tag_receive *new_skip(struct matcher *matcher, int rank, uint64_t tag, int status)
{
    struct tag_receive *skip = malloc(sizeof *skip);
    const struct tag_peer *peer = matcher->peers[rank];
    if (skip)
        *skip = (struct tag_receive){.match = {.rank = rank, .tag = tag, .done = skipped},
                                     .state = RECEIVE_POSTED,
                                     .skip_status = status,
                                     .matcher = matcher};
    else if (peer && peer->channel)
        channel_fail(peer->channel, fail_memory());
    return skip;
}

void tag_skip(struct matcher *matcher, int rank, uint64_t tag, int status)
{
    struct tag_receive *skip = new_skip(matcher, rank, tag, status);
    if (skip)
        match_or_post(matcher, skip);
}

void tag_withdraw(struct tag_receive *receive, int status)
{
    struct matcher *matcher = receive->matcher;
    struct tag_receive *skip = status ? new_skip(matcher, receive->match.rank, receive->match.tag, status) : NULL;
    if (skip)
        DL_PREPEND_ELEM(matcher->peers[receive->match.rank]->posted, receive, skip);
    unpost(matcher, receive);
}

void tag_abandon(struct tag_receive *receive)
{
    completion_disown(&receive->matcher->context->worker, &receive->get);
    DL_DELETE(receive->matcher->peers[receive->match.rank]->getting, receive);
}

static bool keep_unexpected(struct matcher *matcher, struct tag_peer *peer, const struct unexpected *arrived)
{
    size_t size = arrived->form == TAGGED_RENDEZVOUS ? sizeof(struct rendezvous_request) : arrived->size;
    unsigned order = 64 - (unsigned)__builtin_clzll(sizeof *arrived + size - 1);
    struct unexpected *message = peer->unexpected_count < MOST_UNEXPECTED ? allocate(matcher, order) : NULL;
    if (!message)
        return false;
    *message = *arrived;
    message->order = order;
    copy_bytes(message + 1, arrived->bytes, size);
    message->bytes = message + 1;
    DL_APPEND(peer->unexpected, message);
    peer->unexpected_count++;
    if (message->tag == PROGRAM_TAG)
        DL_APPEND2(matcher->unexpected, message, earlier, later);
    return true;
}

static void arrive(struct channel *channel, struct tag_peer *peer, struct unexpected *message)
{
    struct matcher *matcher = matcher_of(channel);
    message->rank = (int)channel->endpoint->address.proc;
    peer->channel = channel;
    for (;;) {
        struct tag_receive *receive;
        DL_SEARCH_SCALAR(peer->posted, receive, match.tag, message->tag);
        if (!receive && message->tag == PROGRAM_TAG)
            receive = matcher->any_posted;
        if (!receive)
            break;
        unpost(matcher, receive);
        if (!stays_queued(message, receive)) {
            hand_over(peer, message, receive);
            return;
        }
        finish(receive, check_fit(message, receive));
    }
    if (!keep_unexpected(matcher, peer, message))
        channel_fail(channel, fail(-ENOMEM, "there was no memory to keep its message"));
}

static void turn_into_failure(struct unexpected *message, int status)
{
    message->form = TAGGED_FAILURE;
    message->status = status;
}

static void retract(struct tag_peer *peer, uint16_t operation, int status)
{
    struct unexpected *message;
    DL_FOREACH(peer->unexpected, message) {
        if (message->form == TAGGED_RENDEZVOUS &&
            ((const struct rendezvous_request *)message->bytes)->operation == operation) {
            turn_into_failure(message, status);
            channel_decline(peer->channel, operation, status);
            return;
        }
    }
}

static const char *read_tagged(struct channel *channel, enum lane lane, const char *at, const char *end)
{
    struct record record;
    struct tag_peer *peer = tag_peer_on(channel);
    const char *next = record_take(at, end, &record);
    if (unlikely(!next || !peer || record.head != sizeof(uint64_t)))
        return NULL;
    if (channel_is_congested(channel, lane))
        return at;
    struct unexpected message = {.form = record.tag, .size = record.body, .bytes = record_body(at, record)};
    int64_t status;
    memcpy(&message.tag, record_head(at), sizeof message.tag);

    if (message.form == TAGGED_WHOLE && peer->unread + message.size + TAG_OVERHEAD <= TAG_BUDGET) {
        peer->unread += message.size + TAG_OVERHEAD;
    } else if ((message.form == TAGGED_FAILURE || message.form == TAGGED_RETRACTION) && record.body == sizeof status) {
        memcpy(&status, message.bytes, sizeof status);
        message.status = status_from_wire((int32_t)status);
        message.size = 0;
    } else {
        return NULL;
    }
    if (message.form == TAGGED_RETRACTION)
        retract(peer, (uint16_t)message.tag, message.status);
    else
        arrive(channel, peer, &message);
    return next;
}

static const char *read_tagged_request(struct channel *channel, enum lane lane, const char *at, const char *end)
{
    struct record record;
    struct rendezvous_request request;
    struct tag_peer *peer = tag_peer_on(channel);
    const char *next = rendezvous_read(channel, at, end, &record, &request);
    if (!next || !peer || record.body != sizeof(uint64_t))
        return NULL;
    if (channel_is_congested(channel, lane))
        return at;
    struct unexpected message = {.form = TAGGED_RENDEZVOUS, .size = request.key.size, .bytes = &request};
    memcpy(&message.tag, record_body(at, record), sizeof message.tag);
    arrive(channel, peer, &message);
    return next;
}

/* The messages that came whole can still be received after their sender is lost. */
static void lose_channel(struct channel *channel)
{
    struct tag_peer *peer = tag_peer_on(channel);
    struct unexpected *message;
    struct tag_receive *receive;
    if (!peer || peer->channel != channel)
        return;
    peer->channel = NULL;
    DL_FOREACH(peer->unexpected, message)
        if (message->form == TAGGED_RENDEZVOUS)
            turn_into_failure(message, load_acquire(&channel->endpoint->status));
    while ((receive = peer->posted)) {
        unpost(matcher_of(channel), receive);
        finish(receive, endpoint_explain(channel->endpoint));
    }
    DL_FOREACH(peer->getting, receive) {
        if (completion_is_stuck(&receive->get)) {
            receive->stuck = true;
            receive->match.done(receive, endpoint_explain(channel->endpoint));
        }
    }
}

int matcher_open(struct matcher *matcher, struct btl_context *context, int ranks,
                 int (*find_endpoint)(struct matcher *matcher, int rank, struct btl_endpoint **endpoint))
{
    struct shared_state *shared = context->worker.shared;
    struct tag_peer **peers = calloc((size_t)ranks, sizeof *peers);
    if (!peers)
        return fail_memory();
    *matcher = (struct matcher){.context = context, .ranks = ranks, .find_endpoint = find_endpoint, .peers = peers};
    shared_set_matcher(shared, matcher, lose_channel);
    shared_set_reader(shared, LANE_OPERATION, RECORD_TAGGED, read_tagged);
    shared_set_reader(shared, LANE_OPERATION, RECORD_RENDEZVOUS, read_tagged_request);
    shared_set_reader(shared, LANE_RESULT, RECORD_TAG_CREDIT, read_tag_credit);
    return 0;
}

void matcher_close(struct matcher *matcher)
{
    for (int rank = 0; rank < matcher->ranks; rank++) {
        struct unexpected *message, *following;
        DL_FOREACH_SAFE(matcher->peers[rank] ? matcher->peers[rank]->unexpected : NULL, message, following)
            free(message);
        free(matcher->peers[rank]);
    }
    free(matcher->peers);
    for (unsigned order = 0; order < COUNT_OF(matcher->spare); order++)
        while (matcher->spare[order])
            free(allocate(matcher, order));
}
