/* A channel's paths: one for each way from a rail of ours to a rail of the peer's. Most channels have just one.
 *
 * Packets take the primary path, which is the best one that answers. Large puts and gets are striped over the active
 * paths. Hellos and welcomes travel on each path, and are how we learn which ones work. */
#pragma once
#include "channel/channel.h"

struct channel;
struct hello;

enum path_state {
    PATH_UNTRIED,
    PATH_TRYING,    /* we are saying hello on it for the first time */
    PATH_UP,        /* it answered our latest hello, or brought one of the peer's */
    PATH_BROKEN,    /* the link has reported an error on it, and its next welcome has yet to come */
    PATH_ABANDONED, /* we have cut it, for its silence or under a transfer, and the peer has yet to confirm that */
    PATH_DOWN,      /* both sides have cut it, so nothing can arrive late by it; we try it again now and then */
};

/* The greetings that a path has yet to send. */
enum { SEND_HELLO = 1 << 0, SEND_WELCOME = 1 << 1 };

struct path {
    struct link_route *route;
    struct link_way way;
    enum path_state state;
    bool is_active;
    bool has_answered; /* at any time */
    bool has_moved;    /* since the last keepalive check, bytes of ours are known to have crossed it */
    uint8_t pending;   /* SEND_HELLO and SEND_WELCOME */
    unsigned posted_transfers;
    uint64_t bytes;        /* of the puts and gets that it has carried */
    uint64_t packet_bytes; /* that it has sent, up to when it last ceased to be the primary */

    /* By the keepalive's clock. */
    uint64_t greeted_at;  /* when a greeting last became pending */
    uint64_t asked_at;    /* since when a hello of ours is unanswered, or NEVER */
    uint64_t answered_at; /* when it last showed that it works */
    uint64_t outlived_at; /* when another path was first seen to answer while this one did not, or NEVER */

    uint64_t retry_gap;    /* between hellos while it is down */
    uint64_t abandoned_at; /* when it last was */

    uint32_t stale_hello;          /* the welcomes to hellos up to this one tell of a time before its latest break */
    struct pending_error breakage; /* the link's latest error on it, until it is up again */
    /* What our next welcome on it repeats of the peer's latest hello. */
    uint32_t their_hello;
    uint16_t their_sent[LANES];
    struct link_way their_way;

    FLOOR_STATE(3) rma; /* see rdma/rdma.h */
};

struct paths {
    struct path *all; /* best first; an index stays good for the channel's life, but a pointer does not */
    uint8_t count, primary;
    uint8_t active;         /* how many paths are */
    bool peer_is_there;     /* the link's latest evidence was that the peer's port is open */
    uint64_t bytes_booked;  /* the sum of the paths' `packet_bytes` */
    uint64_t acknowledged;  /* the sum over the lanes, at the last check */
    struct link_route *rma; /* for the provider's RMA and atomics, where the primary route will not do */
};

/* Makes a route for each way to a port. `hello`, unless NULL, is the one that makes the channel. */
int paths_open(struct channel *channel, const struct port_names *names, const struct hello *hello);
/* Gives a new channel one path, on a route that it takes over whatever the result. */
int paths_begin_with(struct channel *channel, struct link_route *route);
void paths_close(struct channel *channel);

/* Has a greeting sent on a path, by the next worker_serve. */
void path_greet(struct channel *channel, unsigned index, unsigned greetings);

/* Chooses the primary and the active paths among those that are up. */
void paths_choose(struct channel *channel);
/* Whether a path would bring in a NIC, on either side, that no active path has. */
bool path_adds_nic(const struct channel *channel, const struct path *path);
/* Ends a path's connection, and puts it into PATH_ABANDONED or PATH_DOWN. */
void path_cut(struct channel *channel, struct path *path, enum path_state state);

/* Takes a hello, and has it answered on the path by which it came. */
void paths_take_hello(struct channel *channel, const struct hello *hello);
/* Takes a welcome. Returns whether it is fresh, and came by what is now the primary path. */
bool paths_take_welcome(struct channel *channel, const struct greeting *welcome);
/* Does connection_break for a route. */
COLD void path_fail(struct link_route *route, int status);
/* Takes the end of a route's connection, with its cause stated. */
COLD void path_lose(struct link_route *route, int status);
/* Takes an error of the link's on one path, with its cause stated. */
COLD void path_break(struct channel *channel, unsigned index, int status);
/* The paths that we have cut and the peer has yet to, as a hello says it. */
uint64_t paths_abandoned(const struct channel *channel);
/* Whether no connection that has broken can still write at the peer. Only then may a put be done again. */
bool paths_are_fenced(const struct channel *channel);

/* failover.c. Says hello on the ways that could serve for striping, if that is asked for. */
void paths_try_spare_rails(struct channel *channel);
/* The keepalive's check: tries other paths when one is silent, and gives up those that stay so. */
void paths_check(struct channel *channel);
/* What the link can find out about the peer, over all paths that have been tried. */
enum link_evidence paths_probe(struct channel *channel, bool suspect);

/* What we have sent, put and got on a path. */
uint64_t channel_path_bytes(const struct channel *channel, const struct path *path);

/* Gives the route on which the provider reaches the peer's registered memory by a path. */
int channel_rma_route(struct channel *channel, unsigned index, struct link_route **route);

static inline void path_begin_transfer(struct path *path)
{
    path->posted_transfers++;
}

/* `bytes` is 0 for a transfer that has failed. */
static inline void path_end_transfer(struct path *path, size_t bytes)
{
    path->posted_transfers--;
    path->bytes += bytes;
    path->has_moved |= bytes > 0;
}
