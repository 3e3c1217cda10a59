#include "endpoint/peers.h"
#include "base/log.h"
#include <btl/endpoint.h>
#include <inttypes.h>
#include <stdlib.h>

static void set_stranger(struct btl_endpoint *endpoint, bool stranger)
{
    endpoint->peers->strangers += (uint64_t)stranger - endpoint->stranger;
    endpoint->stranger = stranger;
}

static void unlist(struct btl_endpoint *endpoint)
{
    if (endpoint->listed)
        HASH_DEL(endpoint->peers->table, endpoint);
    endpoint->listed = false;
    set_stranger(endpoint, false);
}

static void destroy(struct btl_endpoint *endpoint)
{
    struct peers *peers = endpoint->peers;
    unlist(endpoint);
    ids_remove(&peers->all, endpoint->index);
    tally(&peers->count, (uint64_t)-1);
    free(endpoint->cause);
    free(endpoint);
}

/* The new endpoint has no user yet: the caller adds one before it lets go of the guard. */
static int create(struct peers *peers, const struct address *head, const void *bytes, bool listed,
                  struct btl_endpoint **created)
{
    struct btl_endpoint *endpoint = calloc(1, offsetof(struct btl_endpoint, address) + head->size);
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
    if (listed) {
        HASH_ADD(hh, peers->table, address.proc, sizeof head->proc, endpoint);
        if (!(endpoint->listed = HASH_TOOK(endpoint))) {
            destroy(endpoint);
            return fail_memory();
        }
    }
    *created = endpoint;
    return 0;
}

static void keep(struct btl_endpoint *endpoint)
{
    endpoint->users += !load_relaxed(&endpoint->kept);
    store_relaxed(&endpoint->kept, true);
    set_stranger(endpoint, false);
}

static void fail_locked(struct btl_endpoint *endpoint, int status)
{
    struct peers *peers = endpoint->peers;
    if (load_relaxed(&endpoint->status))
        return;
    if (peers->abort && endpoint->address.proc < peers->members)
        status = fail(-ECANCELED, "%s", peers->abort);
    endpoint->cause = strdup(error_cause());
    store_release(&endpoint->status, status);
    if (!endpoint->listed)
        return;
    log_print(status == -ESHUTDOWN ? LOG_DEBUG : LOG_ERROR, "proc %" PRIu64 " is lost: %s", endpoint->address.proc,
              error_cause());
    if (!load_relaxed(&endpoint->kept))
        unlist(endpoint);
    endpoint->users++;
    endpoint->next_lost = load_relaxed(&peers->lost);
    store_relaxed(&peers->lost, endpoint);
    /* A peer that closed is not counted, so its other channels stay open until each hears its own goodbye, which may
     * confirm what is still in flight there. */
    if (status != -ESHUTDOWN) {
        endpoint->is_lost = true;
        tally(&peers->failed, 1);
        endpoint->users += endpoint->address.proc < peers->members; /* keeps a rank until close, for its job to find */
        atomic_fetch_add(&peers->failures, 1);
    }
}

static void note_end(struct btl_endpoint *endpoint)
{
    endpoint->has_ended = true;
    atomic_fetch_add(&endpoint->peers->ends, 1);
}

/* Finds the endpoint of this life of a proc, or NULL. The endpoint of an earlier life is failed and unlisted. */
static int find_life(struct peers *peers, const struct address *head, bool trusted, struct btl_endpoint **found)
{
    struct btl_endpoint *known;
    HASH_FIND(hh, peers->table, &head->proc, sizeof head->proc, known);
    *found = known && known->address.life == head->life && known->address.token == head->token ? known : NULL;
    if (!known || *found)
        return 0;
    if (known == peers->self)
        return fail(-EINVAL, "another module has our own proc, %" PRIu64 "; give each its own", head->proc);
    /* Lives are compared by clock, and two hosts' clocks may disagree. So the program may replace a failed endpoint
     * with an address that looks older. */
    if (head->life < known->address.life && !(trusted && load_relaxed(&known->status)))
        return fail(-ESTALE, "the address is of an earlier life of proc %" PRIu64, head->proc);
    error_state("it has restarted");
    fail_locked(known, -ECONNRESET);
    note_end(known);
    unlist(known);
    return 0;
}

int peers_add(struct peers *peers, const void *bytes, size_t size, struct btl_endpoint **endpoint)
{
    struct address head;
    *endpoint = NULL;
    int status = address_parse(&peers->self->address, bytes, size, &head);
    if (status < 0)
        return status;
    guard_take(&peers->guard);
    status = find_life(peers, &head, true, endpoint);
    if (status == 0 && !*endpoint)
        status = create(peers, &head, bytes, true, endpoint);
    if (status == 0)
        keep(*endpoint);
    guard_leave(&peers->guard);
    return status;
}

void peers_delete(struct btl_endpoint *endpoint)
{
    struct peers *peers = endpoint->peers;
    guard_take(&peers->guard);
    if (load_relaxed(&endpoint->kept)) {
        store_relaxed(&endpoint->kept, false);
        set_stranger(endpoint, endpoint->listed);
        if (load_relaxed(&endpoint->status))
            unlist(endpoint);
        if (--endpoint->users == 0)
            destroy(endpoint);
    }
    guard_leave(&peers->guard);
}

static int admit(struct peers *peers, const struct address *address, struct btl_endpoint **endpoint)
{
    bool member = address->proc < peers->members;
    if (member && peers->given_up[address->proc])
        return -ECONNRESET;
    if (!member && peers->strangers >= peers->params->strangers)
        return -ECONNREFUSED;
    int status = create(peers, address, address, true, endpoint);
    if (status == 0 && member)
        keep(*endpoint);
    else if (status == 0)
        set_stranger(*endpoint, true);
    return status;
}

int peers_meet(struct peers *peers, const struct address *address, struct btl_endpoint **endpoint)
{
    guard_take(&peers->guard);
    int status = find_life(peers, address, false, endpoint);
    if (status == 0 && !*endpoint)
        status = admit(peers, address, endpoint);
    else if (status == 0 && load_relaxed(&(*endpoint)->status))
        status = -ECONNRESET;
    if (status == 0)
        (*endpoint)->users++;
    guard_leave(&peers->guard);
    return status;
}

int peers_meet_briefly(struct peers *peers, const struct address *address, struct btl_endpoint **endpoint)
{
    guard_take(&peers->guard);
    int status = create(peers, address, address, false, endpoint);
    if (status == 0)
        (*endpoint)->users++;
    guard_leave(&peers->guard);
    return status;
}

struct btl_endpoint *peers_find(struct peers *peers, uint64_t proc)
{
    struct btl_endpoint *endpoint;
    guard_take(&peers->guard);
    HASH_FIND(hh, peers->table, &proc, sizeof proc, endpoint);
    if (endpoint)
        endpoint->users++;
    guard_leave(&peers->guard);
    return endpoint;
}

struct btl_endpoint *peers_next_lost(struct peers *peers)
{
    guard_take(&peers->guard);
    struct btl_endpoint *endpoint = load_relaxed(&peers->lost);
    if (endpoint)
        store_relaxed(&peers->lost, endpoint->next_lost);
    guard_leave(&peers->guard);
    return endpoint;
}

int peers_visit_failed_members(struct peers *peers, int (*visit)(void *data, const struct btl_endpoint *endpoint),
                               void *data)
{
    const struct btl_endpoint *endpoint;
    int status = 0;
    guard_take(&peers->guard);
    IDS_FOREACH(&peers->all, endpoint)
        if (status == 0 && (endpoint->is_lost || endpoint->has_ended) && endpoint->address.proc < peers->members &&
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
        if (endpoint->listed && endpoint->address.proc - first < count && endpoint != peers->self)
            fail_locked(endpoint, status);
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
    if (endpoint->address.proc < endpoint->peers->members)
        store_release(&endpoint->peers->is_outcast, true);
}

void peers_forget_rejection(struct peers *peers)
{
    store_release(&peers->is_outcast, false);
}

void endpoint_note_goodbye(struct btl_endpoint *endpoint)
{
    guard_take(&endpoint->peers->guard);
    note_end(endpoint);
    guard_leave(&endpoint->peers->guard);
}

void peers_note_abort(struct peers *peers, const char *cause)
{
    guard_take(&peers->guard);
    peers->abort = cause;
    guard_leave(&peers->guard);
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
    int status = create(peers, ours, ours, true, &peers->self);
    if (status == 0)
        keep(peers->self);
    return status;
}

void peers_close(struct peers *peers)
{
    struct btl_endpoint *endpoint;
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
    keep(endpoint);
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

void endpoint_fail(struct btl_endpoint *endpoint, int status)
{
    guard_take(&endpoint->peers->guard);
    fail_locked(endpoint, status);
    guard_leave(&endpoint->peers->guard);
}

int endpoint_explain(const struct btl_endpoint *endpoint)
{
    int status = load_acquire(&endpoint->status);
    return fail(status, "proc %" PRIu64 " is lost: %s", endpoint->address.proc,
                endpoint->cause ? endpoint->cause : strerror(-status));
}
