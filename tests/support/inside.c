#include "inside.h"
#include "collective/hosts.h"
#include "module/module.h"
#include "support/harness.h"

int hold_context(void)
{
    return (int)lock_take(&me.context->lock);
}

void let_context_go(const int *hold)
{
    lock_leave(&me.context->lock, (enum hold)(*hold));
}

struct holdings holdings(void)
{
    HOLD_CONTEXT;
    const struct worker *worker = &me.context->worker;
    struct peers *peers = &worker->shared->peers;
    const struct channel *channel;
    guard_take(&peers->guard);
    struct holdings held = {.channels = ids_count(&worker->channels.by_index),
                            .fragments = worker->transmit.fragments.in_use - worker->transmit.fragments.kept -
                                         (worker->transmit.reserve != NULL),
                            .operations = operation_pool_of(worker)->in_use,
                            .endpoints = peers->count,
                            .strangers = peers->strangers,
                            .stranger_credits = peers->stranger_credits};
    guard_leave(&peers->guard);
    IDS_FOREACH(&worker->channels.by_index, channel)
        if (channel->state < CHANNEL_REFUSING)
            held.credits_given += channel->receive.window;
    return held;
}

struct team_hosts team_hosts(const btl_team *team)
{
    HOLD_CONTEXT;
    const struct hosts *hosts = hosts_of(team);
    return hosts ? (struct team_hosts){hosts->count, hosts->segment != NULL, hosts->all.round + hosts->pair.round}
                 : (struct team_hosts){0};
}

bool others_sleep_at_board(const btl_team *team)
{
    const struct board *board = &hosts_of(team)->all;
    for (int seat = 0; seat < board->size; seat++)
        if (seat != board->seat && board->seats[seat].sleeps_for != board->seat + 1)
            return false;
    return board->seats->sleepers == (unsigned)board->size - 1;
}

void set_peer_timeout(int milliseconds)
{
    HOLD_CONTEXT;
    me.module->shared.params.peer_timeout = (uint64_t)milliseconds * slowness() * MILLISECOND;
}

void set_reconnect_timeout(int milliseconds)
{
    HOLD_CONTEXT;
    me.module->shared.params.reconnect_timeout = (uint64_t)milliseconds * slowness() * MILLISECOND;
}

void poll_provider_for(int milliseconds)
{
    HOLD_CONTEXT;
    struct link_port *port = me.context->worker.ports.of[LINK_FABRIC];
    for (double end = now() + milliseconds * 1e-3 * slowness(); now() < end; step(NULL))
        port_poll(port, clock_now());
}

void forget_causes(void)
{
    HOLD_CONTEXT;
    worker_forget_errors(&me.context->worker);
    *errors_of(&me.context->worker) = (struct worker_errors){0};
}

void close_unheard(void)
{
    MUST(module_destroy(me.module));
    me.module = NULL;
    me.context = NULL;
}

/* A sound record of the same span is packed first, and then overwritten. */
void send_raw_record(btl_endpoint *peer, unsigned lane, const void *bytes, size_t span)
{
    HOLD_CONTEXT;
    struct channel *channel = channel_peek(&me.context->worker, peer);
    struct record placeholder = {.body = (uint16_t)(span - sizeof placeholder)};
    MUST(channel_post(channel, lane, RECORD_PARTS(placeholder, NULL, bytes), POST_FORCED | POST_LATER));
    CHECK(channel->transmit.lanes[lane].cursor);
    memcpy((char *)channel->transmit.lanes[lane].cursor - span, bytes, span);
    channel_transmit(channel, lane);
}
