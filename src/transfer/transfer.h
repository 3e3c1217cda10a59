/* A payload that travels apart from its message, whether that is active or tagged. There is one protocol.
 *
 *   sender                                        receiver
 *   an offer, perhaps with a key              ->  has a buffer for the payload, now or later
 *   parts, as far as the budget allows        ->  copies them to that buffer, or keeps them
 *                                             <-  gets the rest by RDMA, or asks for it with STEP_CLEAR
 *   the remaining parts, as credits allow     ->
 *   the send ends                             <-  STEP_DONE, unless the last part has told the sender enough
 *
 * On the local link parts are the faster way. There the key serves only while the sender is away. */
#pragma once
#include "base/index.h"
#include "rdma/rdma.h"
#include "transfer/buffer.h"
#include <btl/module.h>

/* What an offer says of its message. */
struct envelope {
    enum lane lane; /* the request lane for an active message, and the operation lane for a tagged one */
    uint8_t tag;    /* or the space */
    const void *header;
    size_t header_size;
};

/* An offer as it has come. */
struct offered {
    struct offer offer;
    bool has_key;
    struct key key;
};

struct incoming;

/* What an offer that waits takes at its receiver. */
enum { INCOMING_SIZE = 512 };

void transfers_register(struct shared_state *shared);

/* send.c. `flags` are those of the program's call, and only an active message may lack a `completion`. Returns 1 for
 * BTL_TAG_AT_ONCE. `id` gets 0 if the source is free on return, and otherwise what transfer_retract takes. */
int transfer_send(struct channel *channel, const struct envelope *envelope, const struct buffer *source, unsigned flags,
                  struct btl_completion *completion, uint64_t *id);
/* Offers an error in place of a message. */
int transfer_send_failure(struct channel *channel, const struct envelope *envelope, int status);
/* Turns a message into a failure, unless the receiver has all that it needs. The send's completion tells which. */
void transfer_retract(struct channel *channel, uint64_t id, int status);

/* Asks the receivers of a completion's tagged messages to give them back. Returns how many it has asked for. */
int transfers_recall(struct worker *worker, const struct btl_completion *completion);
/* Visits the program's tagged sends that wait for the peer. */
void transfers_list_sends(const struct channel *channel, btl_pending_visitor visit, void *data);

/* read.c. Takes the offer at `at`. Returns the record's end, or NULL if it is malformed. */
const char *offer_read(struct channel *channel, const char *at, const char *end, struct record *record,
                       struct offered *offered);

/* receive.c. Each offer is either declined or opened. What was opened is accepted or dropped, once, and is
 * then gone. */
void offer_decline(struct channel *channel, const struct offered *offered, int status);
int incoming_open(struct channel *channel, const struct offered *offered, struct incoming **opened);
/* Takes as much as fits `sink`, which must stay valid meanwhile. Returns 1 if that is over already, 0 if `completion`
 * counts it, or the message's error. */
int incoming_accept(struct incoming *incoming, const struct buffer *sink, struct btl_completion *completion);
/* A sender that still waits is given `status`. */
void incoming_drop(struct incoming *incoming, int status);
/* Does incoming_drop after the worker has closed. */
void incoming_abandon(struct incoming *incoming);
/* Has flushes wait for a payload that is about to be accepted. */
int incoming_hold_flush(struct incoming *incoming);
/* Its sender can recall it until this is called again with NULL. */
void incoming_set_unmatched(struct incoming *incoming, struct btl_tag_message *message);
bool incoming_has_failed(const struct incoming *incoming);
/* The memory that the parts take which have come so far. */
size_t incoming_kept_bytes(const struct incoming *incoming);
