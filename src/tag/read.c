/* Reading and checking the matcher's records. */
#include "tag/match.h"

/* Fills in what a record's tag byte says. Returns false if its sender may not use that space. */
static ALWAYS_INLINE bool take_space(struct channel *channel, struct record record, struct tagged *message)
{
    message->space = record.tag >> TAGGED_SPACE_SHIFT;
    message->form = record.tag & TAGGED_FORM;
    return message->space == SPACE_JOB ? channel->endpoint->address.proc < channel->endpoint->peers->members
                                       : message->space < SPACES;
}

static ALWAYS_INLINE struct tag_peer *peer_on(struct channel *channel)
{
    return likely(*peer_place(channel)) ? *peer_place(channel) : tag_peer_make(channel);
}

/* Returns false if the sender has overspent. */
static ALWAYS_INLINE bool charge(struct tagged *message, size_t size)
{
    struct budget *budget = budget_of(message->peer, message->space);
    message->cost = (uint32_t)size + TAG_OVERHEAD;
    if (unlikely(budget->unread + message->cost > budget_size(message->space)))
        return false;
    budget->unread += message->cost;
    return true;
}

static void retract(struct tag_peer *peer, uint16_t operation, int status)
{
    struct btl_tag_message *copy;
    DL_FOREACH(peer->unexpected, copy) {
        struct tagged *message = &copy->message;
        if (message->form == TAGGED_RENDEZVOUS &&
            ((const struct rendezvous_request *)message->bytes)->operation == operation) {
            message->form = TAGGED_FAILURE;
            message->status = status;
            channel_decline(peer->channel, operation, status);
            return;
        }
    }
}

static bool take_envelope(struct tagged *message)
{
    struct tag_envelope envelope;
    if (message->space != SPACE_PROGRAM || message->size != sizeof envelope)
        return false;
    memcpy(&envelope, message->bytes, sizeof envelope);
    message->size = envelope.size;
    bool is_split = message->form == TAGGED_SPLIT;
    if (is_split != (envelope.id >= MOST_DEFERRED) || (is_split && !charge(message, 0)))
        return false;
    message->bytes = &envelope;
    tag_arrive(message);
    message->bytes = NULL;
    return true;
}

static NOINLINE bool take_other(struct tagged *message)
{
    int64_t status;
    if (message->form == TAGGED_SPLIT || message->form == TAGGED_DEFERRED)
        return take_envelope(message);
    if (message->size != sizeof status)
        return false;
    memcpy(&status, message->bytes, sizeof status);
    message->status = status_from_wire((int32_t)status);
    message->size = 0;
    if (message->form == TAGGED_FAILURE)
        tag_arrive(message);
    else if (message->form == TAGGED_RETRACTION)
        retract(message->peer, (uint16_t)message->tag, message->status);
    else
        return message->form == TAGGED_CLEARANCE && deferred_take_clearance(message->peer, message->tag);
    return true;
}

static NOINLINE bool take_any(struct channel *channel, struct record record, struct tagged message)
{
    if (!take_space(channel, record, &message))
        return false;
    if (message.form != TAGGED_WHOLE)
        return take_other(&message);
    /* A body that was cleared must find its receive posted, and so costs nothing. */
    bool is_free = message.space == SPACE_PARTS && message.tag < MOST_DEFERRED;
    message.tag &= message.space == SPACE_PARTS ? ~BODY_IS_AHEAD : UINT64_MAX;
    if (is_free ? !posted_find(message.peer->matcher, &message) : !charge(&message, message.size))
        return false;
    tag_arrive(&message);
    return true;
}

static const char *read_tagged(struct channel *channel, enum lane lane, const char *at, const char *end)
{
    struct tag_peer *peer = peer_on(channel);
    (void)lane;
    if (unlikely(!peer))
        return NULL;
    while (likely(!channel_is_congested(channel, LANE_OPERATION))) {
        struct record record;
        const char *next = record_take(at, end, &record);
        struct tagged message = {peer, SPACE_PROGRAM, TAGGED_WHOLE, .size = record.body,
                                 .bytes = record_head(at) + sizeof message.tag};
        if (unlikely(!next || record.head != sizeof message.tag))
            return NULL;
        memcpy(&message.tag, record_head(at), sizeof message.tag);
        /* The commonest kind has its own copy of arrive, which is much shorter with its space and form as constants. */
        if (likely(record.tag == tagged_record(SPACE_PROGRAM, TAGGED_WHOLE, 0).tag && charge(&message, message.size)))
            arrive(&message);
        else if (!take_any(channel, record, message))
            return NULL;
        if ((at = next) == end || *at != RECORD_TAGGED)
            break;
    }
    return at;
}

static const char *read_request(struct channel *channel, enum lane lane, const char *at, const char *end)
{
    struct record record;
    struct tag_request request;
    const char *next = rendezvous_read(channel, at, end, &record, &request.request);
    struct tagged message = {next ? peer_on(channel) : NULL, .bytes = &request};
    if (!message.peer || !take_space(channel, record, &message) || message.form != TAGGED_RENDEZVOUS)
        return NULL;
    message.size = request.request.key.size;
    size_t carried = is_carried(message.space, message.size) ? message.size : 0;
    if (record.body != sizeof message.tag + carried)
        return NULL;
    if (channel_is_congested(channel, lane))
        return at;
    memcpy(&message.tag, record_body(at, record), sizeof message.tag);
    memcpy(request.carried, record_body(at, record) + sizeof message.tag, carried);
    tag_arrive(&message);
    return next;
}

static const char *read_credit(struct channel *channel, enum lane lane, const char *at, const char *end)
{
    struct record record;
    struct tag_peer *peer = *peer_place(channel);
    const char *next = record_take(at, end, &record);
    uint64_t returned;
    (void)lane;
    if (!next || !peer || record.head != sizeof returned)
        return NULL;
    memcpy(&returned, record_head(at), sizeof returned);
    struct budget *budget = budget_of(peer, record.tag);
    if (returned > budget->spent)
        return NULL;
    budget->spent -= returned;
    deferred_start(peer);
    return next;
}

void tag_register(struct shared_state *shared)
{
    shared_set_reader(shared, LANE_OPERATION, RECORD_TAGGED, read_tagged);
    shared_set_reader(shared, LANE_OPERATION, RECORD_RENDEZVOUS, read_request);
    shared_set_reader(shared, LANE_RESULT, RECORD_TAG_CREDIT, read_credit);
}
