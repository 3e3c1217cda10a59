/* Deferred sends: those of the program's that are synchronous, or beyond its budget or its operations.
 *
 *   sender                                         receiver
 *   the envelope: tag, size and an id          ->  matches it, now or later
 *                                              <-  a clearance for that id
 *   the body, in SPACE_PARTS under that id     ->  its receive is posted for just that
 *
 * Meanwhile the send holds no operation, no registration and no room in a packet. */
#include "tag/peer.h"
#include <stdlib.h>

/* The bodies that may be on their way to one peer. Each takes operations on both sides. */
enum { MOST_MOVING = 256 };

struct deferred {
    struct tag_peer *peer;
    struct btl_completion *completion; /* the program's; NULL once it has been cancelled */
    struct cancellable cancellable;
    struct btl_completion body;
    enum { DEFERRED_WAITING, DEFERRED_CLEARED, DEFERRED_MOVING } state;
    uint32_t id;
    unsigned flags;
    struct deferred *prev, *next;
    size_t size, count;
    struct iovec pieces[];
};

static struct worker *worker_of(const struct deferred *deferred)
{
    return &deferred->peer->matcher->context->worker;
}

static void report(struct deferred *deferred, int status)
{
    if (!deferred->completion)
        return;
    completion_remove(deferred->completion, &deferred->cancellable);
    completion_end(worker_of(deferred), deferred->completion, status);
    deferred->completion = NULL;
    if (deferred->peer->channel)
        channel_add_promised(deferred->peer->channel, -1);
}

static void finish(struct deferred *deferred, int status)
{
    report(deferred, status);
    ids_remove(&deferred->peer->deferred.all, deferred->id);
    free(deferred);
}

static void body_sent(struct btl_completion *body);

/* A body that cannot be sent fails its receive. */
static void start_cleared(struct tag_peer *peer)
{
    for (struct deferred *deferred; (deferred = peer->deferred.cleared) && peer->deferred.moving < MOST_MOVING;) {
        struct tag_send send = {peer->endpoint, deferred->id, deferred->pieces, deferred->count,
                                .size = deferred->size};
        DL_DELETE(peer->deferred.cleared, deferred);
        deferred->state = DEFERRED_MOVING;
        deferred->body = completion_inner(body_sent);
        int status = deferred->completion
                         ? tag_send_body(peer->channel, SPACE_PARTS, &send, deferred->flags, &deferred->body)
                         : -ECANCELED;
        peer->deferred.moving += status == 0;
        if (status < 0) {
            finish(deferred, status);
            tag_tell(peer->channel, SPACE_PARTS, TAGGED_FAILURE, send.tag, status);
        }
    }
}

static void body_sent(struct btl_completion *body)
{
    struct deferred *deferred = CONTAINER_OF(body, struct deferred, body);
    struct tag_peer *peer = deferred->peer;
    peer->deferred.moving--;
    finish(deferred, body->status ? completion_explain(worker_of(deferred), body) : 0);
    if (peer->channel)
        start_cleared(peer);
    else
        tag_peer_retire(peer);
}

bool deferred_take_clearance(struct tag_peer *peer, uint64_t id)
{
    struct deferred *deferred = id < MOST_DEFERRED ? ids_find(&peer->deferred.all, (uint32_t)id) : NULL;
    if (!deferred || deferred->state != DEFERRED_WAITING)
        return false;
    keepalive_expect(&peer->channel->keepalive, false);
    deferred->state = DEFERRED_CLEARED;
    DL_APPEND(peer->deferred.cleared, deferred);
    start_cleared(peer);
    return true;
}

/* The envelope stays with the peer, so the send keeps its id until that has been cleared. */
static void cancel(struct cancellable *cancellable)
{
    struct deferred *deferred = CONTAINER_OF(cancellable, struct deferred, cancellable);
    if (deferred->state == DEFERRED_MOVING)
        worker_cancel(worker_of(deferred), &deferred->body);
    else
        report(deferred, fail(-ECANCELED, "the send was cancelled"));
}

int tag_defer(struct tag_peer *peer, const struct tag_send *send, unsigned flags, struct btl_completion *completion)
{
    struct channel *channel = peer->channel;
    if (ids_count(&peer->deferred.all) >= MOST_DEFERRED)
        return worker_refuse(channel->worker, COUNT_refused_credits, refuse("too many sends wait for their receives"));
    struct deferred *deferred = malloc(sizeof *deferred + send->count * sizeof *send->pieces);
    if (deferred)
        *deferred = (struct deferred){peer, .flags = flags, .size = send->size, .count = send->count};
    if (!deferred || ids_add(&peer->deferred.all, deferred, MOST_DEFERRED, &deferred->id) < 0) {
        free(deferred);
        return fail_memory();
    }
    copy_bytes(deferred->pieces, send->pieces, send->count * sizeof *send->pieces);
    struct tag_envelope envelope = {deferred->id, send->size};
    struct record record = tagged_record(SPACE_PROGRAM, TAGGED_DEFERRED, sizeof envelope);
    int status = channel_post(channel, LANE_OPERATION, RECORD_PARTS(record, &send->tag, &envelope), POST_FORCED, NULL);
    if (status < 0) {
        finish(deferred, status);
        return status;
    }
    deferred->completion = completion;
    completion_add(completion, 1);
    completion_enter(completion, &deferred->cancellable, cancel);
    channel_add_promised(channel, 1);
    keepalive_expect(&channel->keepalive, true);
    return 0;
}

/* Sends whose bodies are on their way are left to end with their operations. */
void deferred_fail(struct tag_peer *peer)
{
    struct deferred *deferred;
    peer->deferred.cleared = NULL;
    IDS_FOREACH(&peer->deferred.all, deferred)
        if (deferred->state != DEFERRED_MOVING)
            finish(deferred, endpoint_explain(peer->endpoint));
}
