/* Statuses and goodbyes: the control packets that say no more than how far each lane has come. */
#pragma once
#include "wire/packet.h"

struct channel;

/* The control packets that a channel has yet to send. */
enum pending_control {
    SEND_STATUS = 1 << 0,   /* our acknowledgements and credits are due; a packet of any kind will do */
    SEND_QUESTION = 1 << 1, /* a status with PACKET_ASKS */
    SEND_GOODBYE = 1 << 2,
    SEND_GREETINGS = 1 << 3, /* some path has a hello or a welcome pending */
};

/* Sends those that are pending, as far as the link takes them. */
void channel_send_statuses(struct channel *channel);
/* Adds to the pending ones, and tries to send them during this call. */
void channel_send_now(struct channel *channel, unsigned packets);
/* Makes the peer acknowledge all that is on a lane without delay. */
void channel_ask(struct channel *channel, enum lane lane);
/* Measures the round trip of a channel that has only received so far. */
void channel_time_round_trip(struct channel *channel);
/* Returns false if the status is malformed. */
bool channel_take_status(struct channel *channel, const struct packet_header *header, const char *body, size_t size);
