/* The keepalive, which alone decides whether a peer lives. Each check of a channel gathers evidence, and one table
 * says how long each kind must stand before the peer is lost. A check also probes, and looks for lost packets. */
#pragma once
#include "channel/channel.h"

/* What speaks against a peer. Each comes with its cause stated. */
enum evidence {
    EVIDENCE_NONE,
    EVIDENCE_LOST,           /* another context has lost it */
    EVIDENCE_EXITED,         /* its process, on this host, is gone */
    EVIDENCE_CLOSED,         /* the link says that it has closed its module */
    EVIDENCE_NO_DESCRIPTORS, /* one side has none for a connection */
    EVIDENCE_REFUSED,        /* nobody listens at its port, or another module does */
    EVIDENCE_UNREACHABLE,    /* its host does not answer */
    EVIDENCE_MUTE,           /* a provider that tells nothing more takes no packet for it */
};

/* The moments are by the keepalive's clock. */
struct keepalive {
    bool was_owed;        /* at the last check we were waiting for an answer from the peer */
    uint16_t arrived;     /* the sum of the lanes' arrivals at the last check */
    uint64_t due;         /* when it must be checked, even if nothing happens */
    uint64_t quiet_since; /* when the peer last spoke, or last owed us nothing */
    uint64_t asked_at;    /* since when a probe is unanswered, or NEVER */
    uint64_t probed_at, probe_gap;
    uint64_t watched_until, owed_until;

    enum evidence evidence;
    uint64_t evidence_since; /* since when that very evidence has stood */
    uint64_t absent_since;   /* since when there has been any */

    uint64_t oldest[LANES]; /* at the last check, the first unacknowledged packet's number plus one; 0 for none */
    /* The loss that welcomes have been reporting, while no more of our packets arrive. */
    uint64_t lost_since, arrived_then;
    unsigned reports;
    uint64_t suspect; /* the serial of the oldest operation that may vanish */
    unsigned answers; /* checks at which the peer has answered, while the provider kept `suspect` */
};

/* What this floor keeps in a worker. */
struct liveness {
    uint64_t now;                        /* the keepalive's clock, which stands still while nobody makes progress */
    bool is_calm;                        /* the last round of checks found nothing that the next must look at soon */
    unsigned changes_seen;               /* the peer table's count, when we last looked at our endpoints */
    unsigned refusing;                   /* channels that exist only to refuse a hello */
    struct pending_error port_error;     /* why a port cannot take new peers, until that has been reported */
    uint64_t port_failed_at[LINK_KINDS]; /* or 0 */
};

static ALWAYS_INLINE struct liveness *liveness_of(const struct worker *worker)
{
    return FLOOR_OF(struct liveness, worker->liveness);
}

void keepalive_init(struct channel *channel);

/* Checks the channels that have traffic or are due. `elapsed` is the time since the last call, which should be about
 * worker_keepalive_period. */
void worker_keepalive(struct worker *worker, uint64_t elapsed);
uint64_t worker_keepalive_period(const struct worker *worker);
/* How long a thread that has nothing else to do may leave the checks. */
uint64_t worker_keepalive_pause(const struct worker *worker);

/* For how long a probe has been unanswered. */
uint64_t keepalive_silence(const struct channel *channel);

/* verdict.c. Gathers the evidence against a peer, and fails the channel once that has stood for long enough. */
void verdict_weigh(struct channel *channel);
/* Takes what a welcome says is missing, and fails the channel if that stays so however often it is sent. */
void verdict_take_report(struct channel *channel, const struct greeting *welcome);
/* Whether the peer's pid shows that it lives, so that it needs no probe while it is idle or silent. */
bool verdict_goes_by_pid(const struct channel *channel);

/* For the next moments, probes the peer as often as one that owes an answer. peer_timeout applies only if it `owes`. */
void keepalive_watch(struct channel *channel, bool owes);
