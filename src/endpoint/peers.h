/* The peer table: a module's endpoints, by proc. Every call here is safe from any thread. */
#pragma once
#include "base/cause.h"
#include "base/error.h"
#include "base/ids.h"
#include "base/lock.h"
#include "base/table.h"
#include "wire/address.h"

/* What the error handler has yet to hear of an endpoint. */
enum endpoint_news { NEWS_OF_LOSS = 1 << 0, NEWS_OF_DROP = 1 << 1 };

/* What the table lists an endpoint under. Most go by their proc. One of a btl_connect with a completion exists before
 * its proc is known, so it goes by a random session alone, and is a connection of its own. The client's session is
 * even, and the server's is the next number. */
struct peer_name {
    uint64_t proc, session;
};

/* An idle peer costs this and its names, and no more: what traffic needs is in each context's channels. */
struct btl_endpoint {
    uint32_t index; /* small and dense, for the contexts' tables */
    atomic_int status;
    uint64_t owner;          /* see address_owner */
    _Atomic uint64_t ticket; /* the token that we have given it alone, as a client of a listener; or 0 */
    struct peers *peers;
    void *data;
    struct cause *cause; /* why it failed; set before `status` */
    struct btl_endpoint *next_lost;

    uint32_t
        users; /* one for the program while `kept`, one for each channel, one for a pending report, and `retained` */
    uint32_t retained;
    uint32_t connects;        /* calls of btl_connect that have given it, less those of btl_disconnect */
    atomic_uint channels;     /* of all contexts, that have not been cleaned up */
    atomic_uint undrained;    /* those of them that may still have traffic to confirm */
    atomic_bool is_pending;   /* btl_connect has yet to learn its address, and `address` is a stand-in */
    atomic_bool is_leaving;   /* btl_disconnect was called */
    _Atomic uint8_t receiver; /* the one of its receivers that our first context sends to */
    atomic_bool has_channel;  /* or has had one */
    atomic_bool kept;
    bool listed; /* it is the one that the table has for its proc */
    bool stranger;
    atomic_bool is_added;  /* the program has had its address, and so bounds the number of its kind */
    uint8_t unreported;    /* enum endpoint_news; it stands in the table's `lost` while this is not 0 */
    bool is_lost;          /* it failed while it was listed, and other than by closing */
    atomic_bool has_ended; /* it has said goodbye, or a later life of its proc has appeared */
    struct peer_name name;
    UT_hash_handle hh;
    struct address address; /* its names follow */
};

struct error_handler {
    btl_error_handler function;
    void *data;
};

struct peers {
    /* Read by every progress call. */
    atomic_uint changes;               /* how often an endpoint has been lost, connected, or begun to leave */
    struct btl_endpoint *_Atomic lost; /* the error handler has yet to hear of these */

    _Alignas(APART) struct guard guard;
    const struct params *params;
    struct btl_endpoint *self;
    const struct address *_Atomic address; /* that of `self`, or a later one with more names */
    struct btl_endpoint *table;
    struct id_table all;
    struct error_handler error_handler;
    uint64_t members;         /* procs below this belong to our job, and are never strangers */
    atomic_bool members_part; /* they have all met to leave */
    bool *given_up; /* for each member: its job has lost it, so its hello is refused even if it has no endpoint */
    uint64_t strangers, stranger_credits;
    struct dead_tickets dead_tickets; /* a ring */
    unsigned dead_ticket_count;
    struct btl_endpoint *unreached[256]; /* a ring: those of failed connects, which the program may still be using */
    unsigned unreached_count;
    const char *abort;      /* once our job is aborted: the cause of each member's failure, whatever is noticed first */
    atomic_bool is_outcast; /* a member has given us up, and will have told the others */
    atomic_uint ends;       /* how often an endpoint's `has_ended` has been set */
    _Atomic uint64_t count, failed;
};

int peers_open(struct peers *peers, const struct params *params, const struct address *ours, uint64_t members,
               bool threads);
/* Takes over an address of ours from malloc, unless the one that we have is not confined. */
void peers_widen_address(struct peers *peers, struct address *address);
void peers_close(struct peers *peers);
/* The peer has given us up. */
void endpoint_note_rejection(const struct btl_endpoint *endpoint);
/* The other members have not followed the one that gave us up. */
void peers_forget_rejection(struct peers *peers);
void endpoint_note_goodbye(struct btl_endpoint *endpoint);
/* `cause` must last until the table closes. */
void peers_note_abort(struct peers *peers, const char *cause);
/* All members have met to leave, so from now on one that vanishes has left. */
void peers_note_parting(struct peers *peers);

void peers_delete(struct btl_endpoint *endpoint);

/* meet.c */
int peers_add(struct peers *peers, const void *bytes, size_t size, struct btl_endpoint **endpoint);
/* Makes a pending endpoint, which is kept, and held for the caller too. */
int peers_begin_session(struct peers *peers, struct btl_endpoint **endpoint);
/* Gives a pending endpoint the address with which its server has answered. */
int endpoint_bind(struct btl_endpoint *endpoint, const void *bytes, size_t size, unsigned receiver);
/* Fails a pending endpoint for the stated cause, and takes over the caller's hold. */
void endpoint_give_up_connect(struct btl_endpoint *endpoint, int status);
/* These count btl_connects. The second returns true for the last one, and otherwise takes one off. */
void endpoint_add_connect(struct btl_endpoint *endpoint);
bool endpoint_end_connect(struct btl_endpoint *endpoint);

/* Gives the endpoint of a hello's sender, held for the caller. `token` and `session` are those that the hello bears. An
 * error is the reason to refuse it, but for -EAGAIN: it has overtaken the answer to our btl_connect. */
int peers_meet(struct peers *peers, const struct address *address, uint64_t token, uint64_t session,
               struct btl_endpoint **endpoint);
/* Likewise for a client of a listener, which gets a ticket. `*is_new` says that we did not know it before. */
int peers_meet_client(struct peers *peers, const struct address *address, uint64_t session,
                      const struct dead_tickets *dead, struct btl_endpoint **endpoint, bool *is_new);
struct dead_tickets peers_dead_tickets(struct peers *peers);
/* Gives an endpoint outside the table, for a channel that only carries a refusal. */
int peers_meet_briefly(struct peers *peers, const struct address *address, struct btl_endpoint **endpoint);

/* The endpoint that the table has for a proc, held for the caller; or NULL. */
struct btl_endpoint *peers_find(struct peers *peers, uint64_t proc);

/* The next failed endpoint to report, held for the caller; or NULL. `*news` is a set of enum endpoint_news. */
struct btl_endpoint *peers_next_lost(struct peers *peers, unsigned *news);
/* Has the error handler told that the messages which a lost peer left behind were dropped. */
void endpoint_note_drop(struct btl_endpoint *endpoint);

/* Calls `visit`, under the guard, for each of a job's ranks that is lost or has ended. It stops at an error,
 * which it returns. */
int peers_visit_failed_members(struct peers *peers, int (*visit)(void *data, const struct btl_endpoint *endpoint),
                               void *data);
/* Fails the endpoints, other than our own, of `count` procs from `first` on, for the stated cause. */
void peers_fail_members(struct peers *peers, uint64_t first, uint64_t count, int status);
/* As peers_fail_members for one member, which is also refused from now on. */
void peers_give_up(struct peers *peers, uint64_t member, int status);

/* Takes up to `wanted` credits from the pool that strangers share, and returns how many it got. */
unsigned peers_lend_credits(struct peers *peers, unsigned wanted);
void peers_return_credits(struct peers *peers, unsigned count);

void peers_set_error_handler(struct peers *peers, struct error_handler handler);
struct error_handler peers_error_handler(struct peers *peers);

void endpoint_hold(struct btl_endpoint *endpoint);
void endpoint_keep(struct btl_endpoint *endpoint);
void endpoint_release(struct btl_endpoint *endpoint);

/* Has every context end its channels to the peer in good order. */
void endpoint_begin_leaving(struct btl_endpoint *endpoint);

/* Fails an endpoint, for the cause that this thread stated last. Only the first failure counts. */
void endpoint_fail(struct btl_endpoint *endpoint, int status);

/* States why a failed endpoint failed, and returns its status. */
COLD int endpoint_explain(const struct btl_endpoint *endpoint);

static inline int endpoint_check(const struct btl_endpoint *endpoint)
{
    return likely(load_acquire(&endpoint->status) == 0) ? 0 : endpoint_explain(endpoint);
}

static inline unsigned endpoint_receiver_for(const struct btl_endpoint *endpoint, unsigned context)
{
    return (context + load_relaxed(&endpoint->receiver)) % endpoint->address.receivers;
}

/* Contexts that have sent to the endpoint already keep their receiver, and with it their order. */
static inline void endpoint_set_receiver(struct btl_endpoint *endpoint, unsigned receiver)
{
    store_relaxed(&endpoint->receiver, (uint8_t)receiver);
}

static inline void endpoint_note_channel(struct btl_endpoint *endpoint)
{
    store_relaxed(&endpoint->has_channel, true);
    atomic_fetch_add(&endpoint->channels, 1);
    atomic_fetch_add(&endpoint->undrained, 1);
}

static inline void endpoint_note_drained(struct btl_endpoint *endpoint)
{
    atomic_fetch_sub(&endpoint->undrained, 1);
}

static inline void endpoint_note_channel_end(struct btl_endpoint *endpoint)
{
    atomic_fetch_sub(&endpoint->channels, 1);
}

static inline bool endpoint_is_pending(const struct btl_endpoint *endpoint)
{
    return load_acquire(&endpoint->is_pending);
}

/* Whether it stands for a rank of our job. */
static inline bool endpoint_is_member(const struct btl_endpoint *endpoint)
{
    return !endpoint->name.session && endpoint->address.proc < endpoint->peers->members;
}

/* The session under which the peer lists us, or 0. */
static inline uint64_t endpoint_far_session(const struct btl_endpoint *endpoint)
{
    return endpoint->name.session ? endpoint->name.session ^ 1 : 0;
}

/* A number that tells this endpoint from others, also once it has been freed. */
static inline uint64_t endpoint_mark(const struct btl_endpoint *endpoint)
{
    return endpoint->name.session ? endpoint->name.session : endpoint->owner;
}

/* Whether the peer came by itself, so that only our parameters bound how many there are like it. */
static inline bool endpoint_is_client(const struct btl_endpoint *endpoint)
{
    return !load_relaxed(&endpoint->is_added) && !endpoint_is_member(endpoint) && endpoint != endpoint->peers->self;
}

static inline bool endpoint_shares_host(const struct btl_endpoint *endpoint)
{
    return endpoint->address.host == endpoint->peers->self->address.host;
}
