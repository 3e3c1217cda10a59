/* The life of an endpoint in the table, from its making to its failure and its end. */
#include "base/log.h"
#include "base/random.h"
#include "endpoint/roll.h"
#include <btl/endpoint.h>
#include <inttypes.h>
#include <stdlib.h>

void roll_set_stranger(struct btl_endpoint *endpoint, bool stranger)
{
    endpoint->peers->strangers += (uint64_t)stranger - endpoint->stranger;
    endpoint->stranger = stranger;
}

void roll_unlist(struct btl_endpoint *endpoint)
{
    if (endpoint->listed)
        HASH_DEL(endpoint->peers->table, endpoint);
    endpoint->listed = false;
    roll_set_stranger(endpoint, false);
}

static void destroy(struct btl_endpoint *endpoint)
{
    struct peers *peers = endpoint->peers;
    roll_unlist(endpoint);
    ids_remove(&peers->all, endpoint->index);
    tally(&peers->count, (uint64_t)-1);
    cause_release(endpoint->cause);
    free(endpoint);
}

int roll_create(struct peers *peers, const struct address *head, const void *bytes, size_t room,
                const struct peer_name *name, struct btl_endpoint **created)
{
    struct btl_endpoint *endpoint = calloc(1, offsetof(struct btl_endpoint, address) + room);
    if (!endpoint || ids_add(&peers->all, endpoint, UINT32_MAX, &endpoint->index) < 0) {
        free(endpoint);
        return fail_memory();
    }
    memcpy((char *)endpoint + offsetof(struct btl_endpoint, address), bytes, head->size);
    endpoint->owner = address_owner(head);
    endpoint->peers = peers;
    if (peers->self)
        endpoint_set_receiver(endpoint, (unsigned)(peers->self->address.proc % head->receivers));
    tally(&peers->count, 1);
    if (name) {
        endpoint->name = *name;
        HASH_ADD(hh, peers->table, name, sizeof *name, endpoint);
        if (!(endpoint->listed = HASH_TOOK(endpoint))) {
            destroy(endpoint);
            return fail_memory();
        }
    }
    *created = endpoint;
    return 0;
}

struct btl_endpoint *roll_find(const struct peers *peers, struct peer_name name)
{
    struct btl_endpoint *endpoint;
    HASH_FIND(hh, peers->table, &name, sizeof name, endpoint);
    return endpoint;
}

void roll_keep(struct btl_endpoint *endpoint)
{
    endpoint->users += !load_relaxed(&endpoint->kept);
    store_relaxed(&endpoint->kept, true);
    roll_set_stranger(endpoint, false);
}

static void add_news(struct btl_endpoint *endpoint, enum endpoint_news news)
{
    if (!endpoint->unreported) {
        endpoint->users++;
        endpoint->next_lost = load_relaxed(&endpoint->peers->lost);
        store_relaxed(&endpoint->peers->lost, endpoint);
    }
    endpoint->unreported |= (uint8_t)news;
}

void roll_fail(struct btl_endpoint *endpoint, int status)
{
    struct peers *peers = endpoint->peers;
    if (load_relaxed(&endpoint->status))
        return;
    if (peers->abort && endpoint_is_member(endpoint))
        status = fail(-ECANCELED, "%s", peers->abort);
    endpoint->cause = cause_make();
    store_release(&endpoint->status, status);
    /* The completion of btl_connect tells of a server that was never reached, so the error handler does not. */
    if (endpoint_is_pending(endpoint)) {
        roll_unlist(endpoint);
        atomic_fetch_add(&peers->changes, 1);
    }
    if (!endpoint->listed)
        return;
    if (endpoint->address.has_ticket && !endpoint->name.session)
        peers->dead_tickets.digests[peers->dead_ticket_count++ % COUNT_OF(peers->dead_tickets.digests)] =
            random_digest(endpoint->address.token);
    log_print(status == -ESHUTDOWN ? LOG_DEBUG : LOG_ERROR, "proc %" PRIu64 " is lost: %s", endpoint->address.proc,
              error_cause());
    if (!load_relaxed(&endpoint->kept))
        roll_unlist(endpoint);
    add_news(endpoint, NEWS_OF_LOSS);
    /* A peer that closed is not counted, so its other channels stay open until each hears its own goodbye, which may
     * confirm what is still in flight there. */
    if (status != -ESHUTDOWN) {
        endpoint->is_lost = true;
        tally(&peers->failed, 1);
        endpoint->users += endpoint_is_member(endpoint); /* keeps a rank until close, for its job to find */
        atomic_fetch_add(&peers->changes, 1);
    }
}

void roll_note_end(struct btl_endpoint *endpoint)
{
    endpoint->has_ended = true;
    atomic_fetch_add(&endpoint->peers->ends, 1);
}

void peers_delete(struct btl_endpoint *endpoint)
{
    struct peers *peers = endpoint->peers;
    guard_take(&peers->guard);
    if (load_relaxed(&endpoint->kept)) {
        store_relaxed(&endpoint->kept, false);
        endpoint->connects = 0;
        roll_set_stranger(endpoint, endpoint->listed);
        if (load_relaxed(&endpoint->status))
            roll_unlist(endpoint);
        if (--endpoint->users == 0)
            destroy(endpoint);
    }
    guard_leave(&peers->guard);
}

struct btl_endpoint *peers_find(struct peers *peers, uint64_t proc)
{
    guard_take(&peers->guard);
    struct btl_endpoint *endpoint = roll_find(peers, (struct peer_name){.proc = proc});
    if (endpoint)
        endpoint->users++;
    guard_leave(&peers->guard);
    return endpoint;
}

struct btl_endpoint *peers_next_lost(struct peers *peers, unsigned *news)
{
    guard_take(&peers->guard);
    struct btl_endpoint *endpoint = load_relaxed(&peers->lost);
    if (endpoint) {
        store_relaxed(&peers->lost, endpoint->next_lost);
        *news = endpoint->unreported;
        endpoint->unreported = 0;
    }
    guard_leave(&peers->guard);
    return endpoint;
}

void endpoint_note_drop(struct btl_endpoint *endpoint)
{
    guard_take(&endpoint->peers->guard);
    add_news(endpoint, NEWS_OF_DROP);
    guard_leave(&endpoint->peers->guard);
}

int peers_visit_failed_members(struct peers *peers, int (*visit)(void *data, const struct btl_endpoint *endpoint),
                               void *data)
{
    const struct btl_endpoint *endpoint;
    int status = 0;
    guard_take(&peers->guard);
    IDS_FOREACH(&peers->all, endpoint)
        if (status == 0 && (endpoint->is_lost || endpoint->has_ended) && endpoint_is_member(endpoint) &&
            endpoint != peers->self)
            status = visit(data, endpoint);
    guard_leave(&peers->guard);
    return status;
}

void peers_fail_members(struct peers *peers, uint64_t first, uint64_t count, int status)
{
    struct btl_endpoint *endpoint;
    guard_take(&peers->guard);
    IDS_FOREACH(&peers->all, endpoint)
        if (endpoint->listed && !endpoint->name.session && endpoint->address.proc - first < count &&
            endpoint != peers->self)
            roll_fail(endpoint, status);
    guard_leave(&peers->guard);
}

void peers_give_up(struct peers *peers, uint64_t member, int status)
{
    guard_take(&peers->guard);
    peers->given_up[member] = true;
    guard_leave(&peers->guard);
    peers_fail_members(peers, member, 1, status);
}

void endpoint_note_rejection(const struct btl_endpoint *endpoint)
{
    if (endpoint_is_member(endpoint))
        store_release(&endpoint->peers->is_outcast, true);
}

void peers_forget_rejection(struct peers *peers)
{
    store_release(&peers->is_outcast, false);
}

void endpoint_note_goodbye(struct btl_endpoint *endpoint)
{
    guard_take(&endpoint->peers->guard);
    roll_note_end(endpoint);
    guard_leave(&endpoint->peers->guard);
}

void peers_note_abort(struct peers *peers, const char *cause)
{
    guard_take(&peers->guard);
    peers->abort = cause;
    guard_leave(&peers->guard);
}

void peers_note_parting(struct peers *peers)
{
    store_relaxed(&peers->members_part, true);
}

unsigned peers_lend_credits(struct peers *peers, unsigned wanted)
{
    guard_take(&peers->guard);
    unsigned lent = (unsigned)min_u64(wanted, peers->stranger_credits);
    peers->stranger_credits -= lent;
    guard_leave(&peers->guard);
    return lent;
}

void peers_return_credits(struct peers *peers, unsigned count)
{
    guard_take(&peers->guard);
    peers->stranger_credits += count;
    guard_leave(&peers->guard);
}

int peers_open(struct peers *peers, const struct params *params, const struct address *ours, uint64_t members,
               bool threads)
{
    peers->members = members;
    guard_init(&peers->guard, threads);
    peers->params = params;
    peers->stranger_credits = params->stranger_credits;
    if (members && !(peers->given_up = calloc(members, sizeof *peers->given_up)))
        return fail_memory();
    int status = roll_create(peers, ours, ours, ours->size, &(struct peer_name){.proc = ours->proc}, &peers->self);
    if (status == 0) {
        roll_keep(peers->self);
        peers->address = &peers->self->address;
    }
    return status;
}

void peers_widen_address(struct peers *peers, struct address *address)
{
    const struct address *first = &peers->self->address;
    if (!first->is_confined || !atomic_compare_exchange_strong(&peers->address, &first, address))
        free(address);
}

void peers_close(struct peers *peers)
{
    struct btl_endpoint *endpoint;
    if (peers->self && peers->address != &peers->self->address)
        free((void *)peers->address);
    IDS_FOREACH(&peers->all, endpoint)
        destroy(endpoint);
    ids_destroy(&peers->all);
    free(peers->given_up);
}

void peers_set_error_handler(struct peers *peers, struct error_handler handler)
{
    guard_take(&peers->guard);
    peers->error_handler = handler;
    guard_leave(&peers->guard);
}

struct error_handler peers_error_handler(struct peers *peers)
{
    guard_take(&peers->guard);
    struct error_handler handler = peers->error_handler;
    guard_leave(&peers->guard);
    return handler;
}

void endpoint_hold(struct btl_endpoint *endpoint)
{
    guard_take(&endpoint->peers->guard);
    endpoint->users++;
    guard_leave(&endpoint->peers->guard);
}

void endpoint_keep(struct btl_endpoint *endpoint)
{
    guard_take(&endpoint->peers->guard);
    roll_keep(endpoint);
    guard_leave(&endpoint->peers->guard);
}

void endpoint_release(struct btl_endpoint *endpoint)
{
    struct peers *peers = endpoint->peers;
    guard_take(&peers->guard);
    if (--endpoint->users == 0)
        destroy(endpoint);
    guard_leave(&peers->guard);
}

bool endpoint_end_connect(struct btl_endpoint *endpoint)
{
    guard_take(&endpoint->peers->guard);
    bool is_last = endpoint->connects <= 1;
    endpoint->connects -= !is_last;
    guard_leave(&endpoint->peers->guard);
    return is_last;
}

void endpoint_begin_leaving(struct btl_endpoint *endpoint)
{
    store_release(&endpoint->is_leaving, true);
    atomic_fetch_add(&endpoint->peers->changes, 1);
}

void endpoint_fail(struct btl_endpoint *endpoint, int status)
{
    guard_take(&endpoint->peers->guard);
    roll_fail(endpoint, status);
    guard_leave(&endpoint->peers->guard);
}

int endpoint_explain(const struct btl_endpoint *endpoint)
{
    int status = load_acquire(&endpoint->status);
    return fail(status, "proc %" PRIu64 " is lost: %s", endpoint->address.proc, cause_text(endpoint->cause, status));
}
