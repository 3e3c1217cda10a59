/* The index behind the queues. A key leads to a few candidates at most, unless masks are of neither usual kind. */
#include "tag/queues.h"

static const uint64_t view_masks[VIEWS] = {UINT64_MAX, ~(uint64_t)UINT32_MAX, 0};

static enum view view_of(uint64_t mask)
{
    return mask == view_masks[VIEW_EXACT] ? VIEW_EXACT : ~mask & view_masks[VIEW_GROUP] ? VIEW_NONE : VIEW_GROUP;
}

/* An endpoint is aligned, so its low bits are free. */
static uint64_t key_of(const struct btl_endpoint *source, enum space space, enum view view, uint64_t tag)
{
    return index_key((uintptr_t)source | view << 1 | space, tag & view_masks[view]);
}

static uint64_t key_of_pattern(const struct pattern *pattern)
{
    return key_of(pattern->source, pattern->space, view_of(pattern->mask), pattern->tag);
}

void posted_unindex(struct matcher *matcher, struct tag_receive *receive)
{
    matcher->posted.indexed[view_of(receive->match.pattern.mask)]--;
    index_remove(&matcher->posted.index, &receive->entry);
}

static struct tag_receive *oldest_in_view(struct matcher *matcher, const struct btl_endpoint *source, enum view view,
                                          const struct tagged *message)
{
    INDEX_FOREACH(&matcher->posted.index, key_of(source, message->space, view, message->tag), entry)
        if (pattern_takes(&CONTAINER_OF(entry, struct tag_receive, entry)->match.pattern, message))
            return CONTAINER_OF(entry, struct tag_receive, entry);
    return NULL;
}

struct tag_receive *posted_search(struct matcher *matcher, struct posted_queue *queue, struct tagged message)
{
    struct tag_receive *best = NULL, *receive;
    for (; (receive = queue->unindexed); queue->unindexed = receive->next) {
        receive->is_indexed = true;
        matcher->posted.indexed[view_of(receive->match.pattern.mask)]++;
        index_append(&matcher->posted.index, &receive->entry, key_of_pattern(&receive->match.pattern));
    }
    for (enum view view = 0; view < VIEWS; view++)
        if (matcher->posted.indexed[view] &&
            (receive = oldest_in_view(matcher, queue->all->match.pattern.source, view, &message)) &&
            (!best || receive->serial < best->serial))
            best = receive;
    return best;
}

static void index_unexpected(struct matcher *matcher)
{
    for (struct btl_tag_message *copy; (copy = matcher->unexpected.unindexed);
         matcher->unexpected.unindexed = copy->later) {
        const struct tagged *message = &copy->message;
        copy->is_indexed = true;
        for (int is_any = 0; is_any < 2; is_any++)
            for (enum view view = 0; view < VIEW_NONE; view++)
                index_append(&matcher->unexpected.index, &copy->entries[is_any][view],
                             key_of(is_any ? NULL : message->peer->endpoint, message->space, view, message->tag));
    }
}

void unexpected_unindex(struct btl_tag_message *copy)
{
    for (int is_any = 0; is_any < 2; is_any++)
        for (enum view view = 0; view < VIEW_NONE; view++)
            index_remove(&copy->message.peer->matcher->unexpected.index, &copy->entries[is_any][view]);
}

struct btl_tag_message *unexpected_search(struct matcher *matcher, const struct tag_peer *peer,
                                          const struct pattern *pattern)
{
    enum view view = view_of(pattern->mask);
    struct btl_tag_message *copy = unexpected_oldest(matcher, peer, pattern);
    if (view == VIEW_NONE) {
        while (copy && !pattern_takes(pattern, &copy->message))
            copy = peer ? copy->next : copy->later;
        return copy;
    }
    size_t offset = (size_t)((char *)&copy->entries[!peer][view] - (char *)copy);
    index_unexpected(matcher);
    INDEX_FOREACH(&matcher->unexpected.index, key_of_pattern(pattern), entry) {
        copy = (void *)((char *)entry - offset);
        if (pattern_takes(pattern, &copy->message))
            return copy;
    }
    return NULL;
}

void unexpected_drop_all(struct tag_peer *peer)
{
    tag_peer_hold(peer);
    for (struct btl_tag_message *copy = peer->unexpected, *following; copy; copy = following) {
        following = copy->next;
        unexpected_remove(copy);
        if (!copy->message.is_whole)
            incoming_drop(copy->message.incoming, 0);
        unexpected_free(copy);
    }
    tag_peer_release(peer);
}
