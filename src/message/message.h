/* Active messages. */
#pragma once
#include "rendezvous/rendezvous.h"

/* What a handler gets. The program sees only its first member. */
struct delivery {
    struct btl_message message;
    struct channel *channel;
};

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

static inline void count_sent(struct worker *worker, size_t bytes)
{
    worker_count(worker, COUNT_messages_sent, 1);
    worker_count(worker, COUNT_bytes_sent, bytes);
}

static inline void count_received(struct worker *worker, unsigned messages, size_t bytes)
{
    worker_count(worker, COUNT_messages_received, messages);
    worker_count(worker, COUNT_bytes_received, bytes);
    worker_add_events(worker, messages);
}
