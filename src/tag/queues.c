#include "tag/queues.h"
#include <stdlib.h>

enum {
    /* An honest sender's budgets, operations and deferred messages allow fewer unexpected ones than this. */
    MOST_UNEXPECTED = 2 * MOST_DEFERRED,
    /* This much memory of messages that have been read is kept for reuse, so that a stream allocates nothing. */
    MOST_SPARE = 2 * PROGRAM_BUDGET,
};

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

struct tag_receive *posted_search(struct matcher *matcher, const struct tagged *message)
{
    posted_index(matcher);
    struct tag_receive *named = oldest_exact(matcher, message->peer->endpoint, message);
    struct tag_receive *any = oldest_exact(matcher, NULL, message);
    struct tag_receive *best = any && (!named || any->serial < named->serial) ? any : named;
    for (struct tag_receive *masked = message->space == SPACE_PROGRAM ? matcher->posted.masked : NULL;
         masked && (!best || masked->serial < best->serial); masked = masked->masked.next)
        if (pattern_takes(&masked->match.pattern, message))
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

static struct btl_tag_message *allocate(struct matcher *matcher, unsigned order)
{
    struct btl_tag_message *copy = matcher->unexpected.spare[order];
    if (!copy)
        return malloc((size_t)1 << order);
    matcher->unexpected.spare[order] = copy->next;
    matcher->unexpected.spare_bytes -= (size_t)1 << order;
    return copy;
}

static size_t size_to_keep(const struct tagged *message)
{
    if (message->form == TAGGED_SPLIT || message->form == TAGGED_DEFERRED)
        return sizeof(struct tag_envelope);
    if (message->form == TAGGED_RENDEZVOUS)
        return offsetof(struct tag_request, carried) + (is_carried(message->space, message->size) ? message->size : 0);
    return message->size;
}

bool unexpected_append(const struct tagged *message)
{
    struct tag_peer *peer = message->peer;
    struct matcher *matcher = peer->matcher;
    size_t size = size_to_keep(message);
    unsigned order = 64 - (unsigned)__builtin_clzll(sizeof(struct btl_tag_message) + size - 1);
    struct btl_tag_message *copy = peer->unexpected_count < MOST_UNEXPECTED ? allocate(matcher, order) : NULL;
    if (!copy)
        return false;
    copy->message = *message;
    copy->message.bytes = copy + 1;
    copy->order = order;
    copy->is_indexed = false;
    copy_bytes(copy + 1, message->bytes, size);
    DL_APPEND(peer->unexpected, copy);
    DL_APPEND2(matcher->unexpected.all, copy, earlier, later);
    if (!matcher->unexpected.unindexed)
        matcher->unexpected.unindexed = copy;
    peer->unexpected_count++;
    return true;
}

void unexpected_remove(struct btl_tag_message *copy)
{
    struct tag_peer *peer = copy->message.peer;
    struct matcher *matcher = peer->matcher;
    if (copy->is_indexed) {
        index_remove(&matcher->unexpected.index, &copy->by_source);
        index_remove(&matcher->unexpected.index, &copy->by_tag);
    } else if (matcher->unexpected.unindexed == copy) {
        matcher->unexpected.unindexed = copy->later;
    }
    DL_DELETE(peer->unexpected, copy);
    DL_DELETE2(matcher->unexpected.all, copy, earlier, later);
}

void unexpected_free(struct btl_tag_message *copy)
{
    struct tag_peer *peer = copy->message.peer;
    struct matcher *matcher = peer->matcher;
    if (matcher->unexpected.spare_bytes < MOST_SPARE) {
        matcher->unexpected.spare_bytes += (size_t)1 << copy->order;
        LL_PREPEND(matcher->unexpected.spare[copy->order], copy);
    } else {
        free(copy);
    }
    if (--peer->unexpected_count == 0 && unlikely(!peer->channel))
        tag_peer_retire(peer);
}

void queues_destroy(struct matcher *matcher)
{
    for (unsigned order = 0; order < COUNT_OF(matcher->unexpected.spare); order++)
        while (matcher->unexpected.spare[order])
            free(allocate(matcher, order));
    index_destroy(&matcher->unexpected.index);
    index_destroy(&matcher->posted.exact);
}
