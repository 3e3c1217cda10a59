/* The matcher's part of btl_list_pending. The library's own messages are left out, since their tags are hashes. */
#include "tag/peer.h"
#include <btl/tag.h>

static void list_posted(const struct posted_queue *queue, btl_pending_visitor visit, void *data)
{
    for (const struct tag_receive *receive = queue->all; receive; receive = receive->next) {
        const struct pattern *pattern = &receive->match.pattern;
        if (pattern->space == SPACE_PROGRAM)
            visit(&(struct btl_pending){BTL_PENDING_RECEIVE, pattern->source, pattern->tag, pattern->mask,
                                        .size = receive->match.buffer.size},
                  data);
    }
}

static void list_getting(const struct tag_peer *peer, btl_pending_visitor visit, void *data)
{
    for (const struct tag_receive *receive = peer->getting; receive; receive = receive->next)
        if (receive->match.pattern.space == SPACE_PROGRAM)
            visit(&(struct btl_pending){BTL_PENDING_ARRIVAL, peer->endpoint, receive->tag, BTL_TAG_EXACT,
                                        .size = receive->size},
                  data);
}

static void list_unexpected(const struct matcher *matcher, btl_pending_visitor visit, void *data)
{
    for (const struct btl_tag_message *copy = matcher->unexpected.all; copy; copy = copy->later) {
        const struct tagged *message = &copy->message;
        if (message->space == SPACE_PROGRAM)
            visit(&(struct btl_pending){BTL_PENDING_MESSAGE, message->peer->endpoint, message->tag, BTL_TAG_EXACT,
                                        .size = message->size},
                  data);
    }
}

void matcher_list_pending(const struct matcher *matcher, btl_pending_visitor visit, void *data)
{
    list_posted(&matcher->posted.wildcards, visit, data);
    for (const struct tag_peer *peer = matcher->peers; peer; peer = peer->hh.next) {
        list_posted(&peer->posted, visit, data);
        list_getting(peer, visit, data);
        if (peer->channel)
            transfers_list_sends(peer->channel, visit, data);
    }
    list_unexpected(matcher, visit, data);
}
