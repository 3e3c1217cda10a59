/* A worker's channels, by id and by endpoint. */
#pragma once
#include "base/ids.h"

struct channel;

/* A worker's channels to one endpoint. */
struct peer_channels {
    struct channel *home;  /* the one that our requests take; never NULL, but may be `no_channel` */
    struct channel *first; /* all of them, linked by `sibling` */
};

/* A channel's id is its index in the low bits, under a serial number that tells it from earlier users of that index. */
enum { CHANNEL_INDEX_BITS = 20, CHANNEL_INDEX_MASK = (1 << CHANNEL_INDEX_BITS) - 1 };

struct channel_table {
    struct peer_channels *by_endpoint;
    uint32_t endpoints; /* the length of `by_endpoint` */
    uint32_t serial;
    struct id_table by_index;
};

/* Matches no endpoint and has no room, so that the fast paths need no test for NULL. */
extern struct channel no_channel;

/* Gives the channel its id. */
int table_add(struct channel_table *table, struct channel *channel);
void table_set_home(struct channel_table *table, struct channel *channel);
void table_remove(struct channel_table *table, struct channel *channel);
void table_destroy(struct channel_table *table);
