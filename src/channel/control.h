/* Control packets, which are on no lane: hello, welcome, status and goodbye. */
#pragma once
#include "wire/packet.h"

struct channel;
struct worker;

/* The control packets that a channel has yet to send. */
enum pending_control {
    SEND_STATUS = 1 << 0,   /* our acknowledgements and credits are due; a packet of any kind will do */
    SEND_QUESTION = 1 << 1, /* a status with PACKET_ASKS */
    SEND_GOODBYE = 1 << 2,
    SEND_GREETINGS = 1 << 3, /* some path has one of the following pending; they may leave before the channel is open */
    SEND_HELLO = 1 << 4,
    SEND_WELCOME = 1 << 5,
};

/* Sends the pending control packets, as far as the link takes them. */
void channel_send_pending(struct channel *channel);
/* Adds to the pending control packets and tries to send them during this call. */
void channel_send_now(struct channel *channel, unsigned packets);

/* Sends some packet during this call, since that ends a sleep of the peer's. */
COLD void channel_wake_peer(struct channel *channel);

/* `channel` is NULL unless the header names one that has not failed. */
void control_arrived(struct worker *worker, struct channel *channel, const struct packet_header *header,
                     const char *body, size_t size);
