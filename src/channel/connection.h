/* The life of a channel's connection. docs/architecture.md has the diagram, and connection.c every transition. */
#pragma once
#include "base/clock.h"
#include "wire/address.h"
#include "wire/packet.h"

/* How long a peer gets to return our goodbye. Closing a socket that has unread input can undo our last packets. */
#define GOODBYE_WAIT (100 * MILLISECOND)

struct btl_endpoint;
struct channel;
struct path;
struct worker;

/* The order matters: channel.h tells groups of states apart by comparison. */
enum connection_state {
    CONNECTION_OPENING,   /* we have said hello, and records wait for the peer's id for the channel */
    CONNECTION_REOPENING, /* the link has failed us; records wait for the welcome to a new hello */
    CONNECTION_OPEN,      /* records flow both ways */
    CONNECTION_CLOSING,   /* we have said goodbye, and take no more records */
    CONNECTION_REFUSING,  /* the channel exists only to tell a peer why its hello is refused */
    CONNECTION_FAILED,    /* the peer is lost or has closed; the next worker_serve cleans up */
    CONNECTION_CLOSED,    /* cleaned up; the channel is freed once nothing refers to it */
};

struct connection {
    enum connection_state state;
    int refusal; /* what CONNECTION_REFUSING tells the peer */
    uint16_t far_context;
    uint32_t hellos; /* how many we have said, which numbers them */
    uint32_t reconnections;
    bool has_cut;       /* we have cut a connection to get a buffer back, and have not been welcomed since */
    bool is_excused;    /* the peer has said that it did */
    uint64_t let_go_by; /* see channel_is_letting_go; 0 until that is first called */
    bool close_is_extended;
    uint64_t goodbye_at;     /* when we last said it */
    uint64_t close_deadline; /* NEVER until our module's close has come to this channel */
};

/* A hello whose sizes and address have been checked. */
struct hello {
    struct greeting greeting;
    const struct address *address;
    struct port_names names;
};

/* Finds or opens this worker's channel to one receiver of a living endpoint. */
int connection_reach(struct worker *worker, struct btl_endpoint *endpoint, unsigned receiver, struct channel **channel);
/* Does that for the receiver that this worker's requests take, and makes the channel the endpoint's home. */
COLD int connection_open(struct worker *worker, struct btl_endpoint *endpoint, struct channel **channel);

/* What our next hello or welcome says, apart from the address and names. */
struct greeting connection_greeting(struct channel *channel, const struct path *path, bool hello);

/* What each control packet does to a connection. Those that return false have found the packet malformed. */
void connection_take_hello(struct worker *worker, const struct packet_header *header, const struct hello *hello);
bool connection_take_probe(struct channel *channel, const struct packet_header *header, const struct hello *hello);
bool connection_take_welcome(struct channel *channel, const struct packet_header *header,
                             const struct greeting *greeting);
bool connection_take_goodbye(struct channel *channel, const struct packet_header *header);

/* Whether close must go on waiting for this channel's traffic. */
bool connection_has_work(const struct channel *channel);
/* One step of an orderly close. Call it between turns until the channel has failed; `last_chance` makes it fail now. */
void connection_close(struct channel *channel, uint64_t now, bool last_chance);

/* Fails a channel and its endpoint, for the stated cause. It only marks them, so it is safe at any depth. */
COLD void channel_fail(struct channel *channel, int status);
/* Takes an error of the link's on a path, with its cause stated. The connection is made again if that may help, and
 * otherwise the channel fails. */
COLD void connection_break(struct channel *channel, unsigned path, int status);
/* Takes the error, or the -EAGAIN, with which the link has refused a packet. */
COLD void connection_note_refusal(struct channel *channel, unsigned path, int status);

/* Where the link connects: has it leave our memory alone from now on. A living channel then connects again. */
void connection_cut(struct channel *channel);

/* cancel.c. Has the provider give back the requests of a failed channel, and returns true while that is worth waiting
 * for. */
bool channel_is_letting_go(struct channel *channel);
/* Ends the operations of a failed channel and drops its packets. Returns false if that was done already. */
bool connection_clean_up(struct channel *channel);
/* Frees a closed channel if nothing refers to it. Returns whether the next worker_serve should try again. */
bool connection_retire(struct channel *channel);
/* After the ports have closed: fails the channel, and ends even the operations that the link never gave back. */
void connection_abandon(struct channel *channel);
void connection_destroy(struct channel *channel);
