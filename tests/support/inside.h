/* Reads and changes the private state of this rank's module. */
#pragma once
#include <btl/btl.h>
#include <btl/job.h>
#include <stdbool.h>

/** Holds the lock of me.context to the end of the block, which keeps the background thread out. Whoever touches the
 * context's private state needs it. Calls of the library may be made meanwhile, except for closing. */
#define HOLD_CONTEXT __attribute__((cleanup(let_context_go), unused)) const int context_hold_ = hold_context()
int hold_context(void);
void let_context_go(const int *hold);

/** What the module holds at one moment. The channels, fragments and operations are those of me.context. */
struct holdings {
    size_t channels, fragments, operations;
    size_t endpoints, strangers;
    size_t stranger_credits; /* left in the pool */
    size_t credits_given;    /* on each lane, over all channels */
};

struct holdings holdings(void);

/** What a team has learnt of its hosts, which is all zero until it has. */
struct team_hosts {
    int count;
    bool has_segment;
    uint64_t rounds; /* the collectives that have gone through the segment */
};

struct team_hosts team_hosts(const btl_team *team);

/** Whether all other members on this host have asked to be woken at the team's board, which must exist. */
bool others_sleep_at_board(const btl_team *team);

/** These change a timeout, so that a short one need not cover a slow start. It is multiplied by TEST_SLOWNESS. */
void set_peer_timeout(int milliseconds);
void set_reconnect_timeout(int milliseconds);

/** Lets the provider work for a while, and make its connections, with nothing sent on them. */
void poll_provider_for(int milliseconds);

/** Frees me.module without a last progress call, to imitate a packet that arrives just too late for btl_close. */
void close_unheard(void);

/** Sends `span` bytes, a multiple of 8, as if they were one record. The channel to the peer must exist. */
void send_raw_record(btl_endpoint *peer, unsigned lane, const void *bytes, size_t span);

/** Frees the texts of errors that the context keeps for its completions. */
void forget_causes(void);
