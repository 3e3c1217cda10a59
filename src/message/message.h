/* Active messages. */
#pragma once
#include "transfer/transfer.h"

/* What a handler gets. The program sees only its first member. */
struct delivery {
    struct btl_message message;
    struct channel *channel;
};

/* Memory of the library's into which a payload comes, for a handler that takes whole messages. */
struct landing {
    struct channel_ref ref;
    struct channel *channel;
    struct btl_completion completion;
    struct landing *prev, *next;
    uint64_t id; /* of its offer */
    char *bytes;
    size_t size;
    size_t cost; /* out of `prefetch`; 0 for the message whose turn it is */
};

/* What this floor keeps in a channel. */
struct payloads {
    struct landing *landings; /* in the order of their offers */
    size_t prefetched;        /* the sum of their costs */
    uint32_t announced;       /* handles that the program has yet to fetch */
};

static inline struct payloads *payloads_of(const struct channel *channel)
{
    return FLOOR_OF(struct payloads, channel->payloads);
}

/* The sum of the costs of all of a worker's landings. */
static inline size_t *prefetched_by(const struct worker *worker)
{
    return FLOOR_OF(size_t, worker->prefetched);
}

/* landing.c. Accepts an offer into a new landing. Before the message's turn, `is_early`, it returns -EAGAIN while
 * enough are under way. */
int landing_start(struct channel *channel, const struct offered *offered, bool is_early);
void landing_free(struct landing *landing);

/* payload.c. Makes the handle that the program passes to btl_fetch. */
int payload_announce(struct channel *channel, const struct offered *offered, btl_payload **announced);

/* send.c. Sends a message that fits a packet, with an operation if there is a completion. */
int message_post(struct channel *channel, const struct record_parts *parts, unsigned flags,
                 struct btl_completion *completion);

/* deliver.c */
void messages_register(struct shared_state *shared);
/* Turns a message away, and reports that here. The caller tells the sender. */
COLD void message_turn_away(struct channel *channel, unsigned tag, int status);

/* large.c */
const char *read_large(struct channel *channel, enum lane lane, const char *at, const char *end);
const char *preview_requests(struct channel *channel, enum lane lane, const char *at, const char *end);

static inline struct delivery delivery_on(struct channel *channel)
{
    return (struct delivery){{.source = channel->endpoint, .context = context_of(channel->worker)}, channel};
}

static inline void count_received(struct worker *worker, unsigned messages, size_t bytes)
{
    worker_count(worker, COUNT_messages_received, messages);
    worker_count(worker, COUNT_bytes_received, bytes);
    worker_add_events(worker, messages);
}
