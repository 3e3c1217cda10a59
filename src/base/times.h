/* The library's constants of time. Each stands for one thing in the world, and serves all who wait for that thing. */
#pragma once
#include "base/clock.h"

/* A program whose polls are further apart than this is working between them. */
#define SPINNING_GAP (2 * MICROSECOND)
/* About what it costs to sleep and be woken. */
#define SLEEP_COST (10 * MICROSECOND)
/* About what it costs to hand the core to another thread and get it back. No shorter pause is worth taking. */
#define SWITCH_COST (20 * MICROSECOND)
/* A round trip on a local network is over by then. */
#define ROUND_TRIP_TIME (150 * MICROSECOND)
/* Calls that are further apart than this are not part of one exchange. */
#define EXCHANGE_TIME (200 * MICROSECOND)
/* Below this round trip the usual credits fill the wire, and more would only fill the caches. */
#define LONG_WIRE (500 * MICROSECOND)
/* A yield that switches for less than this has let other waiters run, and they may be whom we wait for. A longer one
 * has gone to somebody who computes, and who keeps the core for a whole time slice. */
#define LONGEST_SWITCH (500 * MICROSECOND)
/* Whatever can change with no wake-up is looked at this often. */
#define CHORE_PERIOD MILLISECOND
/* A context whose users have made no progress for this long is served by the others. */
#define UNATTENDED (10 * MILLISECOND)
/* A striped path's window holds the bytes of this long, beyond two round trips. */
#define STRIPED_WINDOW_TIME (20 * MILLISECOND)
/* The keepalive's period. A peer that is running has answered by then. */
#define CHECK_PERIOD (100 * MILLISECOND)
/* Things that happen together on different paths, or inside the provider, have all shown by then. */
#define GRACE_TIME (200 * MILLISECOND)
/* A lone path's window holds the bytes of this long, which is what a probe may have to wait behind. */
#define WINDOW_TIME (250 * MILLISECOND)
/* A path that has answered before is in trouble after this much silence. */
#define TROUBLE_TIME (400 * MILLISECOND)
/* The keepalive's period while nothing is in doubt. Each wakes a sleeper once, and the background thread twice. */
#define CALM_PERIOD (400 * MILLISECOND)
/* A peer that has begun to greet us, or to leave, has done so on all its contexts by then. */
#define GREETING_TIME (500 * MILLISECOND)
/* Between tries of something that has got no answer. */
#define RETRY_TIME SECOND
/* The kernel sends a second SYN after a second, and then waits ever longer. A new try gets through sooner. */
#define CONNECT_TIME (1250 * MILLISECOND)
/* A peer that has been quiet for this long is idle or stopped, and needs no close watch. */
#define IDLE_TIME (2 * SECOND)
/* A firewall may refuse for a moment, and a killed process takes a while to exit. What lasts this long is so. */
#define VERDICT_TIME (3 * SECOND)
/* Somebody who has connected gets this long to say who they are. */
#define GUEST_TIME (10 * SECOND)
/* The longest outage that is ridden out by default, and the longest gap between probes. */
#define OUTAGE_TIME (30 * SECOND)

_Static_assert(SLEEP_COST < SWITCH_COST && SWITCH_COST < ROUND_TRIP_TIME, "a wait polls before it yields");
_Static_assert(2 * CHECK_PERIOD <= TROUBLE_TIME && WINDOW_TIME < TROUBLE_TIME, "a probe gets its chance first");
_Static_assert(RETRY_TIME < CONNECT_TIME && 2 * CONNECT_TIME < VERDICT_TIME, "a verdict rests on several tries");
_Static_assert(CALM_PERIOD < IDLE_TIME && VERDICT_TIME < OUTAGE_TIME, "a death is found before an outage is given up");
