#include "endpoint/peers.h"
#include "base/log.h"
#include "base/random.h"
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
    cause_release(endpoint->cause);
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

static void add_news(struct btl_endpoint *endpoint, enum endpoint_news news)
{
    if (!endpoint->unreported) {
        endpoint->users++;
        endpoint->next_lost = load_relaxed(&endpoint->peers->lost);
        store_relaxed(&endpoint->peers->lost, endpoint);
    }
    endpoint->unreported |= (uint8_t)news;
}

static void fail_locked(struct btl_endpoint *endpoint, int status)
{
    struct peers *peers = endpoint->peers;
    if (load_relaxed(&endpoint->status))
        return;
    if (peers->abort && endpoint->address.proc < peers->members)
        status = fail(-ECANCELED, "%s", peers->abort);
    endpoint->cause = cause_make();
    store_release(&endpoint->status, status);
    if (!endpoint->listed)
        return;
    if (endpoint->address.has_ticket)
        peers->dead_tickets.digests[peers->dead_ticket_count++ % COUNT_OF(peers->dead_tickets.digests)] =
            random_digest(endpoint->address.token);
    log_print(status == -ESHUTDOWN ? LOG_DEBUG : LOG_ERROR, "proc %" PRIu64 " is lost: %s", endpoint->address.proc,
              error_cause());
    if (!load_relaxed(&endpoint->kept))
        unlist(endpoint);
    add_news(endpoint, NEWS_OF_LOSS);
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
    *found = known && address_is_same_life(&known->address, head) ? known : NULL;
    if (!known || *found)
        return 0;
    if (known == peers->self)
        return fail(-EINVAL, "another module has our own proc, %" PRIu64 "; give each its own", head->proc);
    /* Lives are compared by clock, and two hosts' clocks may disagree. So the program may replace a failed endpoint
     * with an address that looks older. */
    if (head->life < known->address.life && !(trusted && load_relaxed(&known->status)))
        return fail(-ESTALE, "the address is of an earlier life of proc %" PRIu64, head->proc);
    bool lives_on = head->life == known->address.life;
    error_state(lives_on ? "it has given us up, and accepted us anew" : "it has restarted");
    fail_locked(known, -ECONNRESET);
    if (!lives_on)
        note_end(known);
    unlist(known);
    return 0;
}

int peers_add(struct peers *peers, const void *bytes, size_t size, struct btl_endpoint **endpoint)
{
    struct address head;
    *endpoint = NULL;
    int status = address_parse(peers->address, bytes, size, &head);
    if (status < 0)
        return status;
    guard_take(&peers->guard);
    status = find_life(peers, &head, true, endpoint);
    if (status == 0 && !*endpoint)
        status = create(peers, &head, bytes, true, endpoint);
    if (status == 0) {
        keep(*endpoint);
        store_relaxed(&(*endpoint)->is_added, true);
    }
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

static int meet(struct peers *peers, const struct address *address, struct btl_endpoint **endpoint, bool *is_new)
{
    int status = find_life(peers, address, false, endpoint);
    *is_new = !*endpoint;
    if (status == 0 && *is_new)
        status = admit(peers, address, endpoint);
    else if (status == 0 && load_relaxed(&(*endpoint)->status))
        status = -ECONNRESET;
    if (status == 0)
        (*endpoint)->users++;
    return status;
}

/* A ticket dies with its endpoint. */
static bool holds_ticket(struct peers *peers, const struct address *address, uint64_t token)
{
    struct btl_endpoint *known;
    HASH_FIND(hh, peers->table, &address->proc, sizeof address->proc, known);
    return known && token && load_relaxed(&known->ticket) == token && address_is_same_life(&known->address, address);
}

int peers_meet(struct peers *peers, const struct address *address, uint64_t token, struct btl_endpoint **endpoint)
{
    guard_take(&peers->guard);
    int status = token == peers->self->address.token || holds_ticket(peers, address, token)
                     ? meet(peers, address, endpoint, &(bool){false})
                     : -ECONNRESET;
    guard_leave(&peers->guard);
    return status;
}

static void give_ticket(struct btl_endpoint *endpoint)
{
    while (!load_relaxed(&endpoint->ticket))
        store_release(&endpoint->ticket, random_draw());
}

/* The client's next hello would end its old endpoint, and with that the ticket that we are about to give it. */
static void end_if_given_up(struct peers *peers, const struct address *address, const struct dead_tickets *dead)
{
    struct btl_endpoint *known;
    HASH_FIND(hh, peers->table, &address->proc, sizeof address->proc, known);
    if (!known || !load_relaxed(&known->ticket) || load_relaxed(&known->status))
        return;
    uint64_t digest = random_digest(load_relaxed(&known->ticket));
    for (size_t i = 0; i < COUNT_OF(dead->digests); i++) {
        if (dead->digests[i] == digest) {
            fail_locked(known, fail(-ECONNRESET, "it has given up on us and begun anew"));
            unlist(known);
        }
    }
}

struct dead_tickets peers_dead_tickets(struct peers *peers)
{
    guard_take(&peers->guard);
    struct dead_tickets dead = peers->dead_tickets;
    guard_leave(&peers->guard);
    return dead;
}

/* A client shows its own token. One that showed a ticket could pass for any peer whose address it has seen. */
int peers_meet_client(struct peers *peers, const struct address *address, const struct dead_tickets *dead,
                      struct btl_endpoint **endpoint, bool *is_new)
{
    guard_take(&peers->guard);
    end_if_given_up(peers, address, dead);
    int status = address->has_ticket ? fail(-EINVAL, "the address is not the client's own")
                                     : meet(peers, address, endpoint, is_new);
    if (status == 0)
        give_ticket(*endpoint);
    guard_leave(&peers->guard);
    return status;
}

int peers_meet_briefly(struct peers *peers, const struct address *address, struct btl_endpoint **endpoint)
{
    guard_take(&peers->guard);
    int status = create(peers, address, address, false, endpoint);
    if (status == 0) {
        (*endpoint)->users++;
        give_ticket(*endpoint); /* so that no hello of ours shows it our token */
    }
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
    if (status == 0) {
        keep(peers->self);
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
    return fail(status, "proc %" PRIu64 " is lost: %s", endpoint->address.proc, cause_text(endpoint->cause, status));
}
