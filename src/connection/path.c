/* Making a channel's paths, and choosing among them. failover.c has their timers. */
#include "base/host.h"
#include "base/log.h"
#include "connection/connection.h"
#include <inttypes.h>
#include <stdlib.h>

/* Returns the number of paths for a route that only serves the provider's RMA. */
static unsigned index_of(const struct link_route *route)
{
    const struct paths *paths = paths_of(route->owner);
    unsigned index = 0;
    while (index < paths->count && paths->all[index].route != route)
        index++;
    return index;
}

void path_fail(struct link_route *route, int status)
{
    connection_break(route->owner, index_of(route), status);
}

void path_lose(struct link_route *route, int status)
{
    struct channel *channel = route->owner;
    unsigned index = index_of(route);
    if (index == paths_of(channel)->count)
        return;
    connection_break(channel, index, status);
    struct path *path = &paths_of(channel)->all[index];
    if ((path->state != PATH_BROKEN && path->state != PATH_TRYING) || !channel_takes_records(channel))
        return;
    /* A hello that was under way has gone with the connection, and an unread welcome speaks of that one. */
    path->stale_hello = connection_of(channel)->hellos;
    path_greet(channel, index, SEND_HELLO);
}

static int connect_by(struct channel *channel, enum link_kind kind, const struct port_names *names, struct link_way way,
                      struct link_route **route)
{
    struct worker *worker = channel->worker;
    struct link_port *port = worker->ports.of[kind];
    int state = cancellation_hold();
    int status = port->ops->connect(port, names->bytes[kind], names->sizes[kind], way, route);
    cancellation_resume(state);
    if (status < 0)
        return status;
    route_set_owner(*route, channel->endpoint->address.life, path_lose, channel);
    worker_add_routes(worker, *route, 1);
    return 0;
}

static void disconnect(struct worker *worker, struct link_route *route)
{
    if (!route)
        return;
    worker_add_routes(worker, route, -1);
    int state = cancellation_hold();
    route->ops->disconnect(route);
    cancellation_resume(state);
}

static int add_path(struct channel *channel, enum link_kind kind, const struct port_names *names, struct link_way way)
{
    struct paths *paths = paths_of(channel);
    struct path *all = reallocarray(paths->all, paths->count + 1U, sizeof *all);
    if (!all)
        return fail_memory();
    paths->all = all;
    all[paths->count] = (struct path){.way = way, .asked_at = NEVER, .outlived_at = NEVER};
    int status = connect_by(channel, kind, names, way, &all[paths->count].route);
    paths->count = (uint8_t)(paths->count + (status == 0));
    return status;
}

/* A way as the peer sees it. */
static struct link_way reverse(struct link_way way)
{
    return (struct link_way){way.theirs, way.ours};
}

static bool is_local_way(struct link_way way)
{
    return way.ours == LINK_NO_RAIL;
}

static int add_fabric_paths(struct channel *channel, const struct port_names *names, const struct hello *hello)
{
    int opened = worker_need_fabric(channel->worker);
    if (opened < 0)
        return opened;
    struct link_port *port = channel->worker->ports.of[LINK_FABRIC];
    struct link_way ways[LINK_MAX_WAYS];
    if (!port || !names->sizes[LINK_FABRIC])
        return fail(-EHOSTUNREACH, "the local link does not reach it, and %s opened no fabric; set local=off",
                    port ? "it has" : "we have");
    int state = cancellation_hold();
    int count = port->ops->list_ways(port, names->bytes[LINK_FABRIC], names->sizes[LINK_FABRIC], ways), status = count;
    cancellation_resume(state);
    for (int i = 0; i < count && status != -ENOMEM; i++)
        status = add_path(channel, LINK_FABRIC, names, ways[i]);
    /* The peer has found a way that we did not think of. */
    if (!paths_of(channel)->count && status != -ENOMEM && hello && !is_local_way(hello->greeting.way))
        status = add_path(channel, LINK_FABRIC, names, reverse(hello->greeting.way));
    return paths_of(channel)->count ? 0 : status;
}

/* States why the local link was not tried for a peer on this machine. */
static void explain_no_local(const struct channel *channel)
{
    const struct shared_state *shared = channel->worker->shared;
    if (!endpoint_shares_host(channel->endpoint))
        error_state("it is in another pid namespace, as in another container");
    else if (shared->params.local == TRI_OFF)
        error_state("we have local=off");
    else if (shared->params.local == TRI_AUTO && fabric_provider_is_named(&shared->params))
        error_state("we have named a provider; set local=on for both links");
    else
        error_state("our local link did not open");
}

/* If the peer is on this machine and takes the fabric, `no_local` says why. */
static void log_link(const struct channel *channel, const struct saved_error *no_local)
{
    const struct link_route *route = channel->route;
    uint64_t proc = channel->endpoint->address.proc;
    if (route_is_local(route)) {
        log_print(LOG_INFO, "proc %" PRIu64 " takes the local link", proc);
        return;
    }
    struct route_text text = route_describe(route);
    log_print(LOG_INFO, "proc %" PRIu64 " takes the fabric, on %s from %s to %s%s%s", proc, text.nic, text.ours,
              text.theirs, no_local->status ? ", though it is on this host: " : "",
              no_local->status ? no_local->cause : "");
}

/* Each side picks the link for its own packets, so the two directions of a channel may differ. */
int paths_open(struct channel *channel, const struct port_names *names, const struct hello *hello)
{
    const struct btl_endpoint *endpoint = channel->endpoint;
    struct saved_error no_local;
    int status = -EHOSTUNREACH;
    error_forget(&no_local);
    if (channel->worker->ports.of[LINK_LOCAL] && endpoint_shares_host(endpoint)) {
        status = add_path(channel, LINK_LOCAL, names, (struct link_way){LINK_NO_RAIL, LINK_NO_RAIL});
        /* Where there is a fabric, a peer that seems to have gone is asked there too. */
        if (status == -ECONNRESET && channel->worker->ports.of[LINK_FABRIC] && names->sizes[LINK_FABRIC])
            status = -EHOSTUNREACH;
        if (status == -EHOSTUNREACH)
            error_save(&no_local, status);
    } else if (hosts_share_machine(endpoint->address.host, endpoint->peers->self->address.host)) {
        explain_no_local(channel);
        error_save(&no_local, status);
    }
    if (status == -EHOSTUNREACH)
        status = add_fabric_paths(channel, names, hello);
    if (status < 0)
        return status;
    channel_set_route(channel, paths_of(channel)->all[0].route);
    log_link(channel, &no_local);
    return 0;
}

int paths_begin_with(struct channel *channel, struct link_route *route)
{
    struct paths *paths = paths_of(channel);
    if (!(paths->all = malloc(sizeof *paths->all))) {
        route->ops->disconnect(route);
        return fail_memory();
    }
    paths->all[paths->count++] = (struct path){.route = route, .asked_at = NEVER, .outlived_at = NEVER};
    worker_add_routes(channel->worker, route, 1);
    channel_set_route(channel, route);
    return 0;
}

void paths_close(struct channel *channel)
{
    disconnect(channel->worker, paths_of(channel)->rma);
    for (unsigned i = 0; i < paths_of(channel)->count; i++) {
        disconnect(channel->worker, paths_of(channel)->all[i].route);
        cause_release(paths_of(channel)->all[i].breakage.cause);
    }
    free(paths_of(channel)->all);
}

int channel_rma_route(struct channel *channel, unsigned index, struct link_route **route)
{
    struct paths *paths = paths_of(channel);
    int status = 0;
    if (channel_has_direct_rma(channel)) {
        *route = paths->all[index].route;
        return 0;
    }
    if (!paths->rma) {
        struct port_names names = address_names(&channel->endpoint->address, 0);
        struct link_way way = route_is_local(channel->route) ? (struct link_way){0, 0} : paths->all[index].way;
        status = connect_by(channel, LINK_FABRIC, &names, way, &paths->rma);
    }
    *route = paths->rma;
    return status;
}

void path_greet(struct channel *channel, unsigned index, unsigned greetings)
{
    struct path *path = &paths_of(channel)->all[index];
    path->pending |= (uint8_t)greetings;
    path->greeted_at = liveness_of(channel->worker)->now;
    if (greetings & SEND_HELLO) {
        path->asked_at = min_u64(path->asked_at, path->greeted_at);
        path->state = path->state == PATH_UNTRIED ? PATH_TRYING : path->state;
    }
    channel_send_soon(channel, SEND_GREETINGS);
}

bool path_adds_nic(const struct channel *channel, const struct path *path)
{
    bool ours_is_new = true, theirs_is_new = true;
    for (const struct path *other = paths_of(channel)->all; other < paths_of(channel)->all + paths_of(channel)->count;
         other++) {
        ours_is_new &= !other->is_active || other->route->our_nic != path->route->our_nic;
        theirs_is_new &= !other->is_active || other->route->their_nic != path->route->their_nic;
    }
    return ours_is_new || theirs_is_new;
}

uint64_t channel_path_bytes(const struct channel *channel, const struct path *path)
{
    uint64_t unbooked = channel->transmit.bytes - paths_of(channel)->bytes_booked;
    return path->bytes + path->packet_bytes + (path == channel_primary(channel) ? unbooked : 0);
}

static void change_primary(struct channel *channel, unsigned index)
{
    struct paths *paths = paths_of(channel);
    struct path *former = &paths->all[paths->primary];
    former->packet_bytes += channel->transmit.bytes - paths->bytes_booked;
    paths->bytes_booked = channel->transmit.bytes;
    paths->primary = (uint8_t)index;
    channel_set_route(channel, paths->all[index].route);
    channel_mark_busy(channel);
    if (!former->has_answered)
        return;
    struct route_text text = route_describe(channel->route);
    log_print(former->state == PATH_UP ? LOG_INFO : LOG_WARN, "traffic to proc %" PRIu64 " moves to %s, from %s to %s",
              channel->endpoint->address.proc, text.nic, text.ours, text.theirs);
    /* A hello on the new path finds out which packets went down with the old one. */
    if (former->state != PATH_UP) {
        paths->all[index].stale_hello = connection_of(channel)->hellos;
        path_greet(channel, index, SEND_HELLO);
    }
}

void paths_choose(struct channel *channel)
{
    struct paths *paths = paths_of(channel);
    uint64_t wanted = channel_has_direct_rma(channel) ? channel->worker->shared->params.rails : 1;
    paths->active = 0;
    for (unsigned i = 0; i < paths->count; i++)
        paths->all[i].is_active = false;
    for (unsigned i = 0; i < paths->count && paths->active < wanted; i++) {
        struct path *path = &paths->all[i];
        if (path->state != PATH_UP || !path_adds_nic(channel, path))
            continue;
        if (paths->active++ == 0 && i != paths->primary)
            change_primary(channel, i);
        path->is_active = true;
    }
    if (operations_of(channel)->queue.first)
        channel_mark_busy(channel);
}

static void come_up(struct channel *channel, struct path *path)
{
    if (path->state != PATH_UP && path->route->ops->answered)
        path->route->ops->answered(path->route);
    path->state = PATH_UP;
    path->has_answered = true;
    pending_error_set(&path->breakage, 0);
    paths_choose(channel);
}

static struct path *find_path(const struct channel *channel, struct link_way way)
{
    for (struct path *path = paths_of(channel)->all; path < paths_of(channel)->all + paths_of(channel)->count; path++)
        if (path->way.ours == way.ours && path->way.theirs == way.theirs)
            return path;
    return NULL;
}

static uint64_t bit_of(struct link_way way)
{
    return is_local_way(way) ? 0 : UINT64_C(1) << (way.ours * LINK_MAX_RAILS + way.theirs);
}

uint64_t paths_abandoned(const struct channel *channel)
{
    uint64_t ways = 0;
    for (unsigned i = 0; i < paths_of(channel)->count; i++)
        if (paths_of(channel)->all[i].state == PATH_ABANDONED)
            ways |= bit_of(paths_of(channel)->all[i].way);
    return ways;
}

bool paths_are_fenced(const struct channel *channel)
{
    for (unsigned i = 0; i < paths_of(channel)->count; i++)
        if (paths_of(channel)->all[i].state == PATH_BROKEN || paths_of(channel)->all[i].state == PATH_ABANDONED)
            return false;
    return true;
}

void path_cut(struct channel *channel, struct path *path, enum path_state state)
{
    path->route->ops->cut(path->route);
    path->state = state;
    path->pending = 0;
    route_set_posted_controls(path->route, 0);
    path->asked_at = path->outlived_at = NEVER;
    path->stale_hello = connection_of(channel)->hellos;
}

/* The peer has abandoned a path. It may have taken a new connection there since, so its word is no fence for our own
 * transfers. A path that we have cut before loses only its connection, on which the peer may have written. If it forgot
 * its hello too, the two sides could go on cutting each other's. */
static void follow_cut(struct channel *channel, struct path *path)
{
    if (path->state == PATH_ABANDONED || path->state == PATH_DOWN) {
        path->route->ops->cut(path->route);
        route_set_posted_controls(path->route, 0);
    } else {
        path_cut(channel, path, path->posted_transfers || path->state == PATH_BROKEN ? PATH_ABANDONED : PATH_DOWN);
    }
}

/* The path on which to answer a hello. One that came by the other link, or by a way that we cannot take, is answered on
 * the primary. */
static unsigned path_of_hello(struct channel *channel, const struct hello *hello)
{
    struct paths *paths = paths_of(channel);
    struct link_way way = reverse(hello->greeting.way);
    if (is_local_way(way) || route_is_local(channel->route))
        return paths->primary;
    const struct path *path = find_path(channel, way);
    if (path)
        return (unsigned)(path - paths->all);
    bool added = paths->count < 2 * LINK_MAX_WAYS && add_path(channel, LINK_FABRIC, &hello->names, way) == 0;
    return added ? paths->count - 1U : paths->primary;
}

static void adopt_connection(struct channel *channel, const struct path *path, const struct greeting *greeting)
{
    struct link_port *port = channel->worker->ports.of[LINK_FABRIC];
    if (port && greeting->connection.id)
        port->ops->adopt(port, route_is_local(path->route) ? NULL : path->route, &greeting->connection,
                         channel->state == CHANNEL_OPENING);
}

void paths_take_hello(struct channel *channel, const struct hello *hello)
{
    const struct greeting *greeting = &hello->greeting;
    struct paths *paths = paths_of(channel);
    unsigned index = path_of_hello(channel, hello);
    struct path *path = &paths->all[index];
    adopt_connection(channel, path, greeting);
    if (sequence_after(greeting->serial, path->their_hello)) {
        path->their_hello = greeting->serial;
        path->their_way = greeting->way;
        memcpy(path->their_sent, greeting->sent, sizeof greeting->sent);
        for (struct path *other = paths->all; other < paths->all + paths->count; other++)
            if (other != path && (greeting->abandoned & bit_of(reverse(other->way))))
                follow_cut(channel, other);
    }
    if (path->state == PATH_BROKEN || path->state == PATH_ABANDONED)
        paths_choose(channel);
    else
        come_up(channel, path);
    path_greet(channel, index, SEND_WELCOME);
    /* The peer waits for something, and asks by another path than the one that our answers take. Ours may be dead. */
    if ((greeting->flags & GREETING_WAITS) && index != paths->primary && paths->all[paths->primary].asked_at == NEVER)
        path_greet(channel, paths->primary, SEND_HELLO);
}

bool paths_take_welcome(struct channel *channel, const struct greeting *welcome)
{
    struct paths *paths = paths_of(channel);
    struct path *path = find_path(channel, welcome->way);
    if (path)
        adopt_connection(channel, path, welcome);
    if (!path || path->state == PATH_ABANDONED || !sequence_after(welcome->serial, path->stale_hello))
        return false;
    for (struct path *other = paths->all; other < paths->all + paths->count; other++)
        if (other->state == PATH_ABANDONED && sequence_after(welcome->serial, other->stale_hello))
            other->state = PATH_DOWN;
    path->asked_at = path->outlived_at = NEVER;
    path->answered_at = liveness_of(channel->worker)->now;
    route_set_posted_controls(path->route, 0); /* a provider may never give back those that a reset has swallowed */
    come_up(channel, path);
    return path == &paths->all[paths->primary] && sequence_after(welcome->serial, path->stale_hello);
}

void path_break(struct channel *channel, unsigned index, int status)
{
    struct path *path = &paths_of(channel)->all[index];
    pending_error_set(&path->breakage, status);
    if (path->state != PATH_UP)
        return;
    log_print(LOG_INFO, "a connection to proc %" PRIu64 " has broken: %s", channel->endpoint->address.proc,
              error_cause());
    path->state = PATH_BROKEN;
    route_set_posted_controls(path->route, 0);
    path->stale_hello = connection_of(channel)->hellos;
    path_greet(channel, index, SEND_HELLO);
    paths_choose(channel);
}
