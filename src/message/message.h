/* Active messages. */
#pragma once
#include "rdma/rdma.h"

/* What a handler gets. The program sees only its first member. */
struct delivery {
    struct btl_message message;
    struct channel *channel;
};

/* A large payload as its receiver knows it: a key to exactly its bytes, and the sender's operation. */
struct offer {
    struct key key;
    uint16_t operation;
};

/* offer.c. The sender exposes the payload and sends `key` in a record for `operation`, which then awaits the answer. */
int offer_make(struct channel *channel, const void *data, size_t size, struct btl_completion *completion,
               bool needs_handler, struct operation **operation, const struct key **key);
/* Reads an offer out of a record's head. False if its key is not the sender's. */
bool offer_read(const struct channel *channel, struct record record, const void *key, struct offer *offer);
/* Takes the first `size` bytes and answers the sender. After an error the offer still stands. */
int offer_take(struct channel *channel, const struct offer *offer, void *buffer, size_t size,
               struct btl_completion *completion);
void offers_register(struct node *node);

/* send.c */
int gather_size(const struct iovec *pieces, size_t count, size_t *size);
void gather(char *to, const struct iovec *pieces, size_t count);
/* Like channel_post_for, with the body in pieces. */
int post_gathered(struct channel *channel, enum lane lane, struct record record, const void *head,
                  const struct iovec *pieces, size_t count, unsigned flags, struct operation *operation);

/* deliver.c */
void messages_register(struct node *node);
/* Turns a message away, and reports that here. The caller tells the sender. */
COLD void message_turn_away(struct channel *channel, unsigned tag, int status);

/* large.c */
const char *read_large(struct channel *channel, enum lane lane, const char *at, const char *end);

static inline struct delivery delivery_on(struct channel *channel)
{
    return (struct delivery){{.source = channel->endpoint, .context = context_of(channel->hub)}, channel};
}

static inline void count_sent(struct hub *hub, size_t bytes)
{
    tally(&hub->counters.messages_sent, 1);
    tally(&hub->counters.bytes_sent, bytes);
}

static inline void count_received(struct hub *hub, unsigned messages, size_t bytes)
{
    tally(&hub->counters.messages_received, messages);
    tally(&hub->counters.bytes_received, bytes);
    hub->events += messages;
}
