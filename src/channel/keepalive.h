/* The keepalive: each channel is checked a few times a second for evidence that its peer is gone. */
#pragma once
#include "wire/packet.h"

struct channel;
struct worker;

/* Set in `heard` by any sign of life. The other bits are those of the packets' forms. */
enum { HEARD = 0x80 };

/* The oldest packet of a lane that the peer has not acknowledged. */
struct overdue_packet {
    uint64_t number; /* its sequence number plus one; 0 if there is none */
    uint64_t since;
    unsigned answers; /* checks at which the peer had answered without acknowledging it */
};

struct keepalive {
    uint8_t heard;        /* since the last check */
    bool was_owed;        /* at the last check we were waiting for an answer from the peer */
    unsigned expecting;   /* waits for a message from the peer; see btl_expect */
    unsigned checks_gone; /* checks at which the peer has been seen to be gone */
    uint64_t quiet_since; /* when the peer last spoke, or last owed us nothing */
    uint64_t probed_at, probe_gap;
    struct overdue_packet overdue[LANES];
};

struct keepalive_clock {
    uint64_t now; /* stands still while nobody makes progress */
    uint32_t next_index;
};

void keepalive_init(struct channel *channel);

/* Checks some channels. `elapsed` is the time since the last call, which should be about worker_keepalive_period. */
void worker_keepalive(struct worker *worker, uint64_t elapsed);
uint64_t worker_keepalive_period(const struct worker *worker);

static ALWAYS_INLINE void keepalive_hear(struct keepalive *keepalive, unsigned form)
{
    keepalive->heard |= (uint8_t)(form | HEARD);
}

/* Begins or ends a wait for a message. Meanwhile the peer owes an answer. An end with no wait begun does nothing. */
static inline void keepalive_expect(struct keepalive *keepalive, bool expecting)
{
    if (expecting)
        keepalive->expecting++;
    else if (keepalive->expecting)
        keepalive->expecting--;
}
