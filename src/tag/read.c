/* Reading and checking the matcher's records. */
#include "tag/match.h"

static ALWAYS_INLINE struct tag_peer *peer_on(struct channel *channel)
{
    return likely(*peer_place(channel)) ? *peer_place(channel) : tag_peer_make(channel);
}

/* A job receives from any source with an even tag, and takes that source for a rank. */
static ALWAYS_INLINE bool may_use_space(const struct channel *channel, unsigned space, uint64_t tag)
{
    return space == SPACE_PROGRAM || (space == SPACE_JOB && (tag % 2 || endpoint_is_member(channel->endpoint)));
}

static NOINLINE void arrive_slowly(struct tagged message)
{
    arrive(&message);
}

const char *read_tagged(struct channel *channel, enum lane lane, const char *at, const char *end)
{
    struct tag_peer *peer = peer_on(channel);
    (void)lane;
    if (unlikely(!peer))
        return NULL;
    if (unlikely(channel_is_congested(channel, LANE_OPERATION)))
        return at;
    do {
        struct record record;
        const char *next = record_take(at, end, &record);
        struct tagged message = {peer, 0, record.body, SPACE_PROGRAM, true, {record_head(at) + sizeof message.tag}};
        if (unlikely(!next || record.head != sizeof message.tag))
            return NULL;
        memcpy(&message.tag, record_head(at), sizeof message.tag);
        /* The commonest kind has its own copy of arrive, which is much shorter with its space as a constant. */
        if (likely(record.tag == SPACE_PROGRAM && budget_charge(channel, SPACE_PROGRAM, message.size + MESSAGE_COST))) {
            arrive(&message);
        } else if (may_use_space(channel, record.tag, message.tag) &&
                   budget_charge(channel, record.tag, message.size + MESSAGE_COST)) {
            message.space = record.tag;
            arrive_slowly(message);
        } else {
            return NULL;
        }
        at = next;
    } while (at != end && *at == RECORD_TAGGED);
    return at;
}

const char *read_tagged_offer(struct channel *channel, enum lane lane, const char *at, const char *end)
{
    struct record record;
    struct offered offered;
    const char *next = offer_read(channel, at, end, &record, &offered);
    struct tagged message = {.peer = next ? peer_on(channel) : NULL};
    if (!message.peer || record.body != sizeof message.tag)
        return NULL;
    memcpy(&message.tag, record_body(at, record), sizeof message.tag);
    if (!may_use_space(channel, record.tag, message.tag))
        return NULL;
    if (channel_is_congested(channel, lane))
        return at;
    message.space = record.tag;
    message.size = offered.offer.size;
    int status = incoming_open(channel, &offered, &message.incoming);
    if (status < 0)
        channel_fail(channel, status);
    else
        arrive_slowly(message);
    return next;
}
