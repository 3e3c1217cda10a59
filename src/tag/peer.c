/* Opening and closing the matcher, and the life of what it keeps for each peer. */
#include "tag/queues.h"
#include <stdlib.h>

struct tag_peer *tag_peer_make(struct channel *channel)
{
    struct matcher *matcher = matcher_of(channel->worker);
    bool is_first = channel->worker->index == 0 && channel->far_context == 0;
    struct tag_peer *peer = is_first && channel->state != CHANNEL_CLOSED ? malloc(sizeof *peer) : NULL;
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
    int status = channel_to_first(&matcher->context->worker, endpoint, &channel);
    if (status < 0)
        HASH_FIND_PTR(matcher->peers, &endpoint, *peer);
    else if (!(*peer = *peer_place(channel)) && !(*peer = tag_peer_make(channel)))
        status = -ENOMEM;
    return status;
}

void tag_peer_free(struct tag_peer *peer)
{
    ids_destroy(&peer->deferred.all);
    endpoint_release(peer->endpoint);
    free(peer);
}

void tag_peer_retire(struct tag_peer *peer)
{
    if (peer->channel || peer->references || peer->getting || ids_count(&peer->deferred.all))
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
    deferred_fail(peer);
    clients_note_departure(peer);
    tag_peer_release(peer);
}

void matcher_open(struct matcher *matcher, struct btl_context *context)
{
    matcher->context = context;
    context->worker.shared->upcalls.matcher = matcher;
    context->worker.shared->upcalls.channel_lost = lose_channel;
    tag_register(context->worker.shared);
}

void matcher_stop(struct matcher *matcher)
{
    struct tag_receive *receive, *following;
    for (receive = matcher->posted.all; receive && matcher->posted.all; receive = following) {
        following = receive->next;
        if (!receive->peer) {
            posted_remove(matcher, receive);
            receive->match.done(receive, fail(-ESHUTDOWN, "our own module has closed"));
        }
    }
}

void matcher_close(struct matcher *matcher)
{
    struct tag_peer *peer, *next_peer;
    struct btl_tag_message *copy, *following;
    HASH_ITER(hh, matcher->peers, peer, next_peer) {
        DL_CONCAT(peer->unexpected, peer->claimed);
        DL_FOREACH_SAFE(peer->unexpected, copy, following)
            free(copy);
        peer->references = 0;
        tag_peer_retire(peer);
    }
    clients_close(&matcher->clients);
    queues_destroy(matcher);
    spare_receives_free(matcher);
}
