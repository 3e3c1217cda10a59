#include "tag/queues.h"

/* An endpoint is aligned, so its low bits are free for the space. */
static uintptr_t scope_of(const struct btl_endpoint *source, enum tag_space space)
{
    return (uintptr_t)source | space;
}

void posted_index(struct matcher *matcher)
{
    for (struct tag_receive *receive = matcher->posted.unindexed; receive; receive = receive->next) {
        const struct pattern *pattern = &receive->match.pattern;
        receive->is_indexed = true;
        receive->serial = ++matcher->posted.serial;
        if (pattern->mask == BTL_TAG_EXACT)
            index_append(&matcher->posted.exact, &receive->entry, scope_of(pattern->source, pattern->space),
                         pattern->tag);
        else
            DL_APPEND2(matcher->posted.masked, receive, masked.prev, masked.next);
    }
    matcher->posted.unindexed = NULL;
}

void posted_unindex(struct matcher *matcher, struct tag_receive *receive)
{
    if (receive->match.pattern.mask == BTL_TAG_EXACT)
        index_remove(&matcher->posted.exact, &receive->entry);
    else
        DL_DELETE2(matcher->posted.masked, receive, masked.prev, masked.next);
}

static struct tag_receive *oldest_exact(struct matcher *matcher, const struct btl_endpoint *source,
                                        const struct tagged *message)
{
    struct index_entry *entry = index_oldest(&matcher->posted.exact, scope_of(source, message->space), message->tag);
    return entry ? CONTAINER_OF(entry, struct tag_receive, entry) : NULL;
}

struct tag_receive *posted_search(struct matcher *matcher, struct tagged message)
{
    posted_index(matcher);
    struct tag_receive *named = oldest_exact(matcher, message.peer->endpoint, &message);
    struct tag_receive *any = oldest_exact(matcher, NULL, &message);
    struct tag_receive *best = any && (!named || any->serial < named->serial) ? any : named;
    for (struct tag_receive *masked = message.space == SPACE_PROGRAM ? matcher->posted.masked : NULL;
         masked && (!best || masked->serial < best->serial); masked = masked->masked.next)
        if (pattern_takes(&masked->match.pattern, &message))
            return masked;
    return best;
}

static void index_unexpected(struct matcher *matcher)
{
    for (struct btl_tag_message *copy = matcher->unexpected.unindexed; copy; copy = copy->later) {
        const struct tagged *message = &copy->message;
        copy->is_indexed = true;
        index_append(&matcher->unexpected.index, &copy->by_source, scope_of(message->peer->endpoint, message->space),
                     message->tag);
        index_append(&matcher->unexpected.index, &copy->by_tag, scope_of(NULL, message->space), message->tag);
    }
    matcher->unexpected.unindexed = NULL;
}

struct btl_tag_message *unexpected_search(struct matcher *matcher, const struct tag_peer *peer,
                                          const struct pattern *pattern)
{
    if (pattern->mask != BTL_TAG_EXACT) {
        struct btl_tag_message *copy = peer ? peer->unexpected : matcher->unexpected.all;
        while (copy && !pattern_takes(pattern, &copy->message))
            copy = peer ? copy->next : copy->later;
        return copy;
    }
    index_unexpected(matcher);
    struct index_entry *entry =
        index_oldest(&matcher->unexpected.index, scope_of(pattern->source, pattern->space), pattern->tag);
    if (!entry)
        return NULL;
    return peer ? CONTAINER_OF(entry, struct btl_tag_message, by_source)
                : CONTAINER_OF(entry, struct btl_tag_message, by_tag);
}

void queues_destroy(struct matcher *matcher)
{
    for (unsigned order = 0; order < COUNT_OF(matcher->unexpected.spare); order++)
        while (matcher->unexpected.spare[order])
            free(unexpected_allocate(matcher, order));
    index_destroy(&matcher->unexpected.index);
    index_destroy(&matcher->posted.exact);
}
