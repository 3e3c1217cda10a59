/* Opening and closing the matcher, and the life of what it keeps for each peer. */
#include "tag/queues.h"
#include <stdlib.h>

struct tag_peer *tag_peer_make(struct channel *channel)
{
    struct matcher *matcher = matcher_of(channel->worker);
    bool is_twin = matcher && channel->far_context == channel->worker->index;
    struct tag_peer *peer = is_twin && channel->state != CHANNEL_CLOSED ? malloc(sizeof *peer) : NULL;
    if (peer) {
        *peer = (struct tag_peer){.endpoint = channel->endpoint,
                                  .matcher = matcher,
                                  .channel = channel,
                                  .is_client = endpoint_is_client(channel->endpoint)};
        HASH_ADD_PTR(matcher->peers, endpoint, peer);
    }
    if (!peer || !HASH_TOOK(peer)) {
        free(peer);
        error_state("memory has run out");
        return NULL;
    }
    endpoint_hold(peer->endpoint);
    return *peer_place(channel) = peer;
}

int tag_peer_reach_slowly(struct matcher *matcher, struct btl_endpoint *endpoint, struct tag_peer **peer)
{
    struct channel *channel;
    struct worker *worker = &matcher->context->worker;
    int status = worker->index < endpoint->address.receivers
                     ? channel_to_receiver(worker, endpoint, worker->index, &channel)
                     : fail(-EINVAL, "the peer has no tagged context %u; raise its receivers", worker->index);
    if (status < 0)
        HASH_FIND_PTR(matcher->peers, &endpoint, *peer);
    else if (!(*peer = *peer_place(channel)) && !(*peer = tag_peer_make(channel)))
        status = -ENOMEM;
    return status;
}

void tag_peer_free(struct tag_peer *peer)
{
    endpoint_release(peer->endpoint);
    free(peer);
}

void tag_peer_retire(struct tag_peer *peer)
{
    if (peer->channel || peer->references || peer->getting)
        return;
    HASH_DEL(peer->matcher->peers, peer);
    if (peer->was_shown && !load_relaxed(&peer->endpoint->kept))
        clients_remember(peer);
    else
        tag_peer_free(peer);
}

/* The messages that came whole can still be received after their sender is lost. */
static void lose_channel(struct channel *channel)
{
    struct tag_peer *peer = *peer_place(channel);
    if (!peer)
        return;
    *peer_place(channel) = NULL;
    peer->channel = NULL;
    tag_peer_hold(peer);
    receives_fail(peer);
    clients_note_departure(peer);
    tag_peer_release(peer);
}

static void withdraw_offer(struct btl_tag_message *copy)
{
    unexpected_remove(copy);
    unexpected_free(copy);
}

void tag_register(struct shared_state *shared)
{
    shared_set_reader(shared, LANE_OPERATION, RECORD_TAGGED, read_tagged);
    shared_set_reader(shared, LANE_OPERATION, RECORD_OFFER, read_tagged_offer);
    shared->upcalls.fail_receives = lose_channel;
    shared->upcalls.withdraw_offer = withdraw_offer;
}

void matcher_open(struct matcher *matcher, struct btl_context *context)
{
    matcher->context = context;
    *FLOOR_OF(struct matcher *, context->worker.matcher) = matcher;
}

void matcher_stop(struct matcher *matcher)
{
    for (struct tag_receive *receive; (receive = matcher->posted.wildcards.all);) {
        posted_remove(matcher, receive);
        receive->match.done(receive, fail(-ESHUTDOWN, "our own module has closed"));
    }
}

void matcher_close(struct matcher *matcher)
{
    struct tag_peer *peer, *next_peer;
    struct btl_tag_message *copy, *following;
    HASH_ITER(hh, matcher->peers, peer, next_peer) {
        DL_CONCAT(peer->unexpected, peer->claimed);
        DL_FOREACH_SAFE(peer->unexpected, copy, following) {
            if (!copy->message.is_whole)
                incoming_abandon(copy->message.incoming);
            free(copy);
        }
        peer->references = 0;
        tag_peer_retire(peer);
    }
    clients_close(&matcher->clients);
    index_destroy(&matcher->unexpected.index);
    index_destroy(&matcher->posted.index);
}
