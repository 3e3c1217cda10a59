/* Deferred sends: those of the program's that are synchronous, or beyond its budget or its operations.
 *
 *   sender                                         receiver
 *   the envelope: tag, size and an id          ->  matches it, now or later
 *                                              <-  a clearance for that id
 *   the body, in SPACE_PARTS under that id     ->  its receive is posted for just that
 *
 * Meanwhile the send holds no operation, no registration and no room in a packet. A small one that is not synchronous
 * sends its body ahead of the clearance as soon as the budget has room, since its receiver may want a later
 * one first. */
#include "tag/peer.h"
#include <stdlib.h>

/* The bodies that may be on their way to one peer. Each takes operations on both sides. */
enum { MOST_MOVING = 256 };

struct deferred {
    struct tag_peer *peer;
    struct btl_completion *completion; /* the program's; NULL once it has been cancelled */
    struct cancellable cancellable;
    struct btl_completion body;
    enum {
        DEFERRED_WAITING,
        DEFERRED_CLEARED,
        DEFERRED_MOVING,
        DEFERRED_AHEAD, /* it is moving, and has yet to be cleared */
        DEFERRED_SENT,  /* it has ended, and keeps its id until it is cleared */
    } state;
    uint32_t id;
    unsigned flags;
    struct deferred *prev, *next; /* among its peer's `cleared` or `small`; NULL if it is in neither */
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

static void leave_list(struct deferred **list, struct deferred *deferred)
{
    DL_DELETE(*list, deferred);
    deferred->prev = NULL;
}

static int send_body(struct deferred *deferred, uint64_t tag)
{
    struct tag_peer *peer = deferred->peer;
    struct tag_send send = {peer->endpoint, tag, deferred->pieces, deferred->count, .size = deferred->size};
    deferred->body = completion_inner(body_sent);
    int status = deferred->completion
                     ? tag_send_body(peer->channel, SPACE_PARTS, &send, deferred->flags, &deferred->body)
                     : -ECANCELED;
    peer->deferred.moving += status == 0;
    return status;
}

/* A body that cannot be sent once it is cleared fails its receive. One that cannot go ahead waits to be cleared. */
void deferred_start(struct tag_peer *peer)
{
    struct deferred *deferred;
    while ((deferred = peer->deferred.cleared) && peer->deferred.moving < MOST_MOVING) {
        uint32_t id = deferred->id;
        leave_list(&peer->deferred.cleared, deferred);
        deferred->state = DEFERRED_MOVING;
        int status = send_body(deferred, id);
        if (status < 0) {
            finish(deferred, status);
            tag_tell(peer->channel, SPACE_PARTS, TAGGED_FAILURE, id, status);
        }
    }
    while ((deferred = peer->deferred.small) && peer->deferred.moving < MOST_MOVING &&
           fits_budget(peer, SPACE_PARTS, deferred->size + TAG_OVERHEAD)) {
        leave_list(&peer->deferred.small, deferred);
        if (send_body(deferred, deferred->id | BODY_IS_AHEAD) < 0)
            continue;
        deferred->state = DEFERRED_AHEAD;
        budget_of(peer, SPACE_PARTS)->spent += deferred->size + TAG_OVERHEAD;
        channel_expect(peer->channel, false);
    }
}

static void body_sent(struct btl_completion *body)
{
    struct deferred *deferred = CONTAINER_OF(body, struct deferred, body);
    struct tag_peer *peer = deferred->peer;
    peer->deferred.moving--;
    int status = body->status ? completion_explain(worker_of(deferred), body) : 0;
    if (deferred->state == DEFERRED_AHEAD) {
        deferred->state = DEFERRED_SENT;
        report(deferred, status);
    } else {
        finish(deferred, status);
    }
    if (peer->channel)
        deferred_start(peer);
    else
        tag_peer_retire(peer);
}

bool deferred_take_clearance(struct tag_peer *peer, uint64_t id)
{
    struct deferred *deferred = id < MOST_DEFERRED ? ids_find(&peer->deferred.all, (uint32_t)id) : NULL;
    if (!deferred || deferred->state == DEFERRED_CLEARED || deferred->state == DEFERRED_MOVING)
        return false;
    if (deferred->state == DEFERRED_AHEAD) {
        deferred->state = DEFERRED_MOVING;
    } else if (deferred->state == DEFERRED_SENT) {
        finish(deferred, 0);
    } else {
        channel_expect(peer->channel, false);
        if (deferred->prev)
            leave_list(&peer->deferred.small, deferred);
        deferred->state = DEFERRED_CLEARED;
        DL_APPEND(peer->deferred.cleared, deferred);
        deferred_start(peer);
    }
    return true;
}

/* The envelope stays with the peer, so the send keeps its id until that has been cleared. */
static void cancel(struct cancellable *cancellable)
{
    struct deferred *deferred = CONTAINER_OF(cancellable, struct deferred, cancellable);
    if (deferred->state == DEFERRED_MOVING || deferred->state == DEFERRED_AHEAD)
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
    int status = channel_post(channel, LANE_OPERATION, RECORD_PARTS(record, &send->tag, &envelope), POST_FORCED);
    if (status < 0) {
        finish(deferred, status);
        return status;
    }
    deferred->completion = completion;
    completion_add(completion, 1);
    completion_enter(completion, &deferred->cancellable, cancel);
    channel_add_promised(channel, 1);
    channel_expect(channel, true);
    if ((flags & BTL_TAG_SYNC) || send->size > channel->worker->shared->max_eager)
        return 0;
    DL_APPEND(peer->deferred.small, deferred);
    return 0;
}

/* Sends whose bodies are on their way are left to end with their operations. */
void deferred_fail(struct tag_peer *peer)
{
    struct deferred *deferred;
    peer->deferred.cleared = peer->deferred.small = NULL;
    IDS_FOREACH(&peer->deferred.all, deferred) {
        if (deferred->state == DEFERRED_AHEAD)
            deferred->state = DEFERRED_MOVING;
        else if (deferred->state != DEFERRED_MOVING)
            finish(deferred, endpoint_explain(peer->endpoint));
    }
}
