/* The keepalive. Each channel is checked a few times a second: for packets that seem lost, for evidence that its peer
 * is gone, and against the timeouts. */
#pragma once
#include "wire/packet.h"

struct channel;
struct worker;

struct keepalive {
    bool heard;             /* the peer has shown a sign of life since the last check */
    bool transferred;       /* a native operation has ended since the last check */
    bool was_owed;          /* at the last check we were waiting for an answer from the peer */
    bool probing;           /* we have probed, and heard nothing since */
    uint16_t arrived;       /* the sum of the lanes' arrivals at the last check */
    unsigned expecting;     /* waits for a message from the peer; see btl_expect */
    unsigned checks_gone;   /* checks at which the peer has been seen to be gone */
    unsigned checks_silent; /* checks since a probe went unanswered */
    unsigned checks_passed; /* checks at which the peer has answered, while the provider kept `suspect` */
    uint64_t suspect;       /* the serial of the oldest operation that may vanish */
    uint64_t quiet_since;   /* when the peer last spoke, or last owed us nothing */
    uint64_t probed_at, probe_gap;
    uint64_t watched_until, owed_until;
    uint64_t absent_since;   /* since when the peer cannot be reached, or NEVER */
    uint64_t refusing_since; /* since when its host has said that nobody listens, or NEVER */
    uint64_t oldest[LANES];  /* at the last check, the first unacknowledged packet's number plus one; 0 for none */
};

struct keepalive_clock {
    uint64_t now; /* stands still while nobody makes progress */
    uint32_t next_index;
    bool is_calm; /* the last round of checks found nothing that the next must look at soon */
};

void keepalive_init(struct channel *channel);

/* Checks some channels. `elapsed` is the time since the last call, which should be about worker_keepalive_period. */
void worker_keepalive(struct worker *worker, uint64_t elapsed);
uint64_t worker_keepalive_period(const struct worker *worker);
/* How long a thread that has nothing else to do may leave the checks. */
uint64_t worker_keepalive_pause(const struct worker *worker);

/* For the next moments, probes the peer as often as one that owes an answer. peer_timeout applies only if it `owes`. */
void keepalive_watch(struct channel *channel, bool owes);

/* Bytes have moved by RDMA, which is as good a sign of life as a packet. */
static inline void keepalive_note_transfer(struct keepalive *keepalive)
{
    keepalive->heard = keepalive->transferred = true;
}

/* Begins or ends a wait for a message. Meanwhile the peer owes an answer. An end with no wait begun does nothing. */
static inline void keepalive_expect(struct keepalive *keepalive, bool expecting)
{
    if (expecting)
        keepalive->expecting++;
    else if (keepalive->expecting)
        keepalive->expecting--;
}
