/* The timers of a channel's paths. A link that goes down gives no error, and a peer that is stopped is just as silent.
 * So a silent path is given up only when the peer answers on another. */
#include "base/log.h"
#include "connection/connection.h"
#include <inttypes.h>

static uint64_t time_since(const struct channel *channel, uint64_t moment)
{
    return moment == NEVER ? 0 : liveness_of(channel->worker)->now - moment;
}

/* A path that carries bytes needs no hello to show that it works. */
static void note_movement(struct channel *channel)
{
    struct paths *paths = paths_of(channel);
    uint64_t acknowledged = 0;
    for (enum lane lane = 0; lane < LANES; lane++)
        acknowledged += channel_acknowledged(channel, lane);
    paths->all[paths->primary].has_moved |= acknowledged != paths->acknowledged;
    paths->acknowledged = acknowledged;
    for (struct path *path = paths->all; path < paths->all + paths->count; path++) {
        if (path->has_moved && path->state == PATH_UP) {
            path->asked_at = path->outlived_at = NEVER;
            path->answered_at = liveness_of(channel->worker)->now;
        }
    }
}

static bool is_in_trouble(const struct channel *channel, const struct path *path)
{
    /* At first contact, each way gets one check before the next is tried too. */
    if (path->state == PATH_TRYING)
        return !paths_of(channel)->active && time_since(channel, path->asked_at) >= CHECK_PERIOD;
    /* If the primary leads to an open port, the peer is only busy, and other paths would find it so too. */
    bool excused = path == &paths_of(channel)->all[paths_of(channel)->primary] && paths_of(channel)->peer_is_there;
    return (path->state == PATH_UP || path->state == PATH_BROKEN) && !excused &&
           time_since(channel, path->asked_at) >= TROUBLE_TIME;
}

/* Whether a path should be sent a hello now. `trouble` is since when some path has been silent, or NEVER. */
static bool is_due(const struct channel *channel, const struct path *path, uint64_t trouble)
{
    const struct paths *paths = paths_of(channel);
    uint64_t waited = time_since(channel, path->greeted_at);
    bool is_busy = channel->signs.spoke || trouble != NEVER || !paths->active;
    /* Greetings must not pile up. But one that is stuck, with no answer awaited, would hide the path's silence. */
    if ((path->route->posted_controls || (path->pending & SEND_HELLO)) &&
        (path->state != PATH_UP || path->asked_at != NEVER))
        return false;
    switch (path->state) {
    case PATH_UNTRIED:
        return trouble != NEVER || (is_busy && paths->active < channel->worker->shared->params.rails &&
                                    waited >= GUEST_TIME && path_adds_nic(channel, path));
    case PATH_UP:
        if (path->asked_at != NEVER)
            return waited >= RETRY_TIME;
        return (trouble != NEVER && path->answered_at <= trouble) || (path->posted_transfers && !path->has_moved) ||
               (path == &paths->all[paths->primary] && paths_abandoned(channel));
    case PATH_BROKEN:
        return waited >= GRACE_TIME;
    case PATH_ABANDONED:
        return false;
    default:
        return is_busy && waited >= (paths->active ? max_u64(path->retry_gap, RETRY_TIME) : RETRY_TIME);
    }
}

static void abandon_if_outlived(struct channel *channel, struct path *path)
{
    const struct paths *paths = paths_of(channel);
    if ((path->state != PATH_UP && path->state != PATH_BROKEN) || path->asked_at == NEVER)
        return;
    for (const struct path *other = paths->all; other < paths->all + paths->count; other++)
        if (other != path && other->state == PATH_UP && other->answered_at >= path->asked_at)
            path->outlived_at = min_u64(path->outlived_at, liveness_of(channel->worker)->now);
    if (time_since(channel, path->outlived_at) < GRACE_TIME || time_since(channel, path->asked_at) < 2 * TROUBLE_TIME)
        return;
    struct route_text text = route_describe(path->route);
    log_print(LOG_WARN, "proc %" PRIu64 " has fallen silent on %s, from %s to %s", channel->endpoint->address.proc,
              text.nic, text.ours, text.theirs);
    /* A path that passes hellos and drops large packets would be taken up and given up for ever. */
    bool relapses = path->retry_gap && time_since(channel, path->abandoned_at) < path->retry_gap + VERDICT_TIME;
    path->retry_gap = relapses ? min_u64(2 * path->retry_gap, OUTAGE_TIME) : RETRY_TIME;
    path->abandoned_at = path->greeted_at = liveness_of(channel->worker)->now;
    path_cut(channel, path, PATH_ABANDONED);
    paths_choose(channel);
    path_greet(channel, paths->primary, SEND_HELLO);
}

void paths_check(struct channel *channel)
{
    struct paths *paths = paths_of(channel);
    uint64_t trouble = NEVER;
    if (paths->count == 1)
        return;
    note_movement(channel);
    for (struct path *path = paths->all; path < paths->all + paths->count; path++) {
        abandon_if_outlived(channel, path);
        /* With no other path left to carry the news, only its own next welcome can show that the peer has cut it. */
        if (path->state == PATH_ABANDONED && !paths->active)
            path->state = PATH_BROKEN;
        if (is_in_trouble(channel, path))
            trouble = min_u64(trouble, path->asked_at);
    }
    bool has_tried_one = false;
    for (unsigned i = 0; i < paths->count; i++) {
        struct path *path = &paths->all[i];
        bool is_first_try = path->state == PATH_UNTRIED && !channel_knows_peer(channel);
        if (path->state == PATH_TRYING && paths->active && trouble == NEVER &&
            time_since(channel, path->asked_at) >= VERDICT_TIME) {
            path->state = PATH_UNTRIED;
            path->asked_at = NEVER;
            path->pending &= (uint8_t)~SEND_HELLO;
        } else if (is_due(channel, path, trouble) && !(is_first_try && has_tried_one)) {
            has_tried_one |= is_first_try;
            path_greet(channel, i, SEND_HELLO);
        } else if (path->pending) { /* the link has refused it so far */
            channel_send_soon(channel, SEND_GREETINGS);
        }
        path->has_moved = false;
    }
}

void paths_try_spare_rails(struct channel *channel)
{
    for (unsigned i = 0; i < paths_of(channel)->count && channel->worker->shared->params.rails > 1; i++)
        if (paths_of(channel)->all[i].state == PATH_UNTRIED && path_adds_nic(channel, &paths_of(channel)->all[i]))
            path_greet(channel, i, SEND_HELLO);
}

/* A link that has no way to look at the peer's port leaves us the errors of our own packets. */
static enum link_evidence probe_path(const struct path *path, bool suspect)
{
    enum link_evidence evidence = path->route->ops->probe(path->route, suspect && path->state != PATH_UNTRIED);
    if (evidence != LINK_UNKNOWN || !path->breakage.status || link_sees_host(path->route->link))
        return evidence;
    int status = cause_restate(path->breakage.cause, path->breakage.status);
    return suspect && (status == -ECONNREFUSED || status == -ENOENT) ? LINK_REFUSED : LINK_UNREACHABLE;
}

static void append_finding(char *findings, const struct path *path)
{
    size_t used = strlen(findings);
    struct route_text text = route_describe(path->route);
    snprintf(findings + used, ERROR_TEXT_SIZE - used, "%s%s by %s: %s", used ? "; " : "", text.theirs, text.nic,
             error_cause());
}

/* A way that has never answered may lead to another host or process. So what it says counts only where the ways that
 * have answered say nothing against it. */
enum link_evidence paths_probe(struct channel *channel, bool suspect)
{
    struct paths *paths = paths_of(channel);
    char findings[ERROR_TEXT_SIZE] = "";
    unsigned seen[2] = {0}; /* a bit for each kind of evidence, by whether the path has answered */
    bool best_refuses = false;
    for (const struct path *path = paths->all; path < paths->all + paths->count; path++) {
        enum link_evidence evidence = probe_path(path, suspect);
        best_refuses |= path == paths->all && evidence == LINK_REFUSED;
        if (path == &paths->all[paths->primary])
            paths->peer_is_there = evidence == LINK_ALIVE && path->has_answered;
        if (evidence == LINK_CLOSED || (evidence == LINK_NO_DESCRIPTORS && path == &paths->all[paths->primary]))
            return evidence;
        if (path->state != PATH_UNTRIED)
            seen[path->has_answered] |= 1U << evidence;
        if (evidence == LINK_UNREACHABLE || evidence == LINK_REFUSED)
            append_finding(findings, path);
    }
    if (*findings && seen[true])
        error_format("%s", findings);
    else if (*findings)
        error_format("no address answers, so see the interface parameter (tried %s)", findings);
    if (seen[true] & 1U << LINK_ALIVE)
        return LINK_ALIVE;
    if (seen[true] & 1U << LINK_REFUSED)
        return LINK_REFUSED;
    if (seen[false] & 1U << LINK_ALIVE)
        return LINK_ALIVE;
    if (!seen[true] && best_refuses)
        return LINK_REFUSED;
    unsigned kinds = seen[true] ? seen[true] : seen[false], absent = 1U << LINK_UNREACHABLE | 1U << LINK_REFUSED;
    bool primary_is_absent = paths->all[paths->primary].state != PATH_UP || suspect;
    return primary_is_absent && kinds && !(kinds & ~absent) ? LINK_UNREACHABLE : LINK_UNKNOWN;
}
