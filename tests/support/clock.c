#include "clock.h"
#include "connection/keepalive.h"
#include "context/context.h"
#include "support/harness.h"
#include "support/inside.h"

void jump_clock(uint64_t nanoseconds)
{
    clock_lead += nanoseconds;
}

/* A step is as long as the longest pause between real rounds, all of which the keepalive counts. */
void let_time_pass(uint64_t nanoseconds)
{
    HOLD_CONTEXT;
    while (nanoseconds) {
        uint64_t stride = min_u64(nanoseconds, CALM_PERIOD);
        nanoseconds -= stride;
        jump_clock(stride);
        /* After a short last step no round may be due. */
        for (uint64_t moment = clock_now(); me.context->checked_at + CHECK_PERIOD <= moment;)
            MUST(btl_progress(me.context));
    }
}

uint64_t watched_time(void)
{
    HOLD_CONTEXT;
    return liveness_of(&me.context->worker)->now;
}
