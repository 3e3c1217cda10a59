/* Who a peer is: finding or making the endpoint for an address that the program, a hello or a listener brings. */
#include "base/random.h"
#include "endpoint/roll.h"
#include <btl/endpoint.h>
#include <inttypes.h>

/* Finds the endpoint of this life of a proc, or NULL. The endpoint of an earlier life is failed and unlisted. */
static int find_life(struct peers *peers, const struct address *head, bool trusted, struct btl_endpoint **found)
{
    struct btl_endpoint *known = roll_find(peers, (struct peer_name){.proc = head->proc});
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
    roll_fail(known, -ECONNRESET);
    if (!lives_on)
        roll_note_end(known);
    roll_unlist(known);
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
        status = roll_create(peers, &head, bytes, head.size, &(struct peer_name){.proc = head.proc}, endpoint);
    if (status == 0) {
        roll_keep(*endpoint);
        store_relaxed(&(*endpoint)->is_added, true);
    }
    guard_leave(&peers->guard);
    return status;
}

int peers_begin_session(struct peers *peers, struct btl_endpoint **endpoint)
{
    struct address stand_in = {
        .receivers = peers->self->address.receivers, .size = sizeof stand_in, .proc = UINT64_MAX};
    struct peer_name name = {.session = (random_draw() | 2) & ~UINT64_C(1)};
    guard_take(&peers->guard);
    int status = roll_create(peers, &stand_in, &stand_in, BTL_MAX_ADDRESS_SIZE, &name, endpoint);
    if (status == 0) {
        roll_keep(*endpoint);
        (*endpoint)->users++;
        endpoint_set_receiver(*endpoint, 0);
        store_relaxed(&(*endpoint)->is_added, true);
        store_relaxed(&(*endpoint)->is_pending, true);
    }
    guard_leave(&peers->guard);
    return status;
}

int endpoint_bind(struct btl_endpoint *endpoint, const void *bytes, size_t size, unsigned receiver)
{
    struct peers *peers = endpoint->peers;
    struct address head;
    int status = address_parse(peers->address, bytes, size, &head);
    guard_take(&peers->guard);
    if (status == 0 && (status = endpoint_check(endpoint)) == 0) {
        memcpy((char *)endpoint + offsetof(struct btl_endpoint, address), bytes, head.size);
        endpoint->owner = address_owner(&head);
        endpoint_set_receiver(endpoint, receiver);
        store_release(&endpoint->is_pending, false);
        atomic_fetch_add(&peers->changes, 1);
    }
    guard_leave(&peers->guard);
    return status;
}

/* The program may still hold this endpoint, or may never release it. So it stays valid while it is in `unreached`. */
void endpoint_give_up_connect(struct btl_endpoint *endpoint, int status)
{
    struct peers *peers = endpoint->peers;
    guard_take(&peers->guard);
    roll_fail(endpoint, status);
    struct btl_endpoint **place = &peers->unreached[peers->unreached_count++ % COUNT_OF(peers->unreached)],
                        *oldest = *place;
    *place = endpoint;
    guard_leave(&peers->guard);
    peers_delete(endpoint);
    if (oldest)
        endpoint_release(oldest);
}

void endpoint_add_connect(struct btl_endpoint *endpoint)
{
    guard_take(&endpoint->peers->guard);
    endpoint->connects++;
    guard_leave(&endpoint->peers->guard);
}

static int admit(struct peers *peers, const struct address *address, uint64_t session, struct btl_endpoint **endpoint)
{
    struct peer_name name = {session ? 0 : address->proc, session};
    bool member = !session && address->proc < peers->members;
    if (member && peers->given_up[address->proc])
        return -ECONNRESET;
    if (!member && peers->strangers >= peers->params->strangers)
        return -ECONNREFUSED;
    int status = roll_create(peers, address, address, address->size, &name, endpoint);
    if (status == 0 && member)
        roll_keep(*endpoint);
    else if (status == 0)
        roll_set_stranger(*endpoint, true);
    return status;
}

static int meet(struct peers *peers, const struct address *address, struct btl_endpoint **endpoint, bool *is_new)
{
    int status = find_life(peers, address, false, endpoint);
    *is_new = !*endpoint;
    if (status == 0 && *is_new)
        status = admit(peers, address, 0, endpoint);
    else if (status == 0 && load_relaxed(&(*endpoint)->status))
        status = -ECONNRESET;
    if (status == 0)
        (*endpoint)->users++;
    return status;
}

/* A ticket dies with its endpoint. */
static bool holds_ticket(struct peers *peers, const struct address *address, uint64_t token)
{
    struct btl_endpoint *known = roll_find(peers, (struct peer_name){.proc = address->proc});
    return known && token && load_relaxed(&known->ticket) == token && address_is_same_life(&known->address, address);
}

/* Only a listener begins a session, so a hello can merely find one. */
static int meet_in_session(struct peers *peers, const struct address *address, uint64_t token, uint64_t session,
                           struct btl_endpoint **endpoint)
{
    struct btl_endpoint *known = *endpoint = roll_find(peers, (struct peer_name){.session = session});
    uint64_t ticket = known ? load_relaxed(&known->ticket) : 0;
    if (!known || token != (ticket ? ticket : peers->self->address.token) || load_relaxed(&known->status))
        return -ECONNRESET;
    if (endpoint_is_pending(known))
        return -EAGAIN;
    if (known->address.proc != address->proc || !address_is_same_life(&known->address, address))
        return -ECONNRESET;
    known->users++;
    return 0;
}

int peers_meet(struct peers *peers, const struct address *address, uint64_t token, uint64_t session,
               struct btl_endpoint **endpoint)
{
    int status = -ECONNRESET;
    guard_take(&peers->guard);
    if (session)
        status = meet_in_session(peers, address, token, session, endpoint);
    else if (token == peers->self->address.token || holds_ticket(peers, address, token))
        status = meet(peers, address, endpoint, &(bool){false});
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
    struct btl_endpoint *known = roll_find(peers, (struct peer_name){.proc = address->proc});
    /* A client that has disconnected may be back before the program has heard of that. */
    if (known && load_relaxed(&known->status) == -ESHUTDOWN)
        roll_unlist(known);
    if (!known || !load_relaxed(&known->ticket) || load_relaxed(&known->status))
        return;
    uint64_t digest = random_digest(load_relaxed(&known->ticket));
    for (size_t i = 0; i < COUNT_OF(dead->digests); i++) {
        if (dead->digests[i] == digest) {
            roll_fail(known, fail(-ECONNRESET, "it has given up on us and begun anew"));
            roll_unlist(known);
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

/* A request is repeated if its answer was lost. The client then never used the earlier endpoint. */
static int admit_session(struct peers *peers, const struct address *address, uint64_t session,
                         struct btl_endpoint **endpoint)
{
    struct btl_endpoint *known = roll_find(peers, (struct peer_name){.session = session});
    if (known && (known->address.token != address->token || !load_relaxed(&known->ticket)))
        return fail(-EINVAL, "the session is another client's");
    if (known) {
        roll_fail(known, fail(-ECONNRESET, "it has given up on us and begun anew"));
        roll_unlist(known);
    }
    int status = admit(peers, address, session, endpoint);
    if (status == 0)
        (*endpoint)->users++;
    return status;
}

/* A client shows its own token. One that showed a ticket could pass for any peer whose address it has seen. */
int peers_meet_client(struct peers *peers, const struct address *address, uint64_t session,
                      const struct dead_tickets *dead, struct btl_endpoint **endpoint, bool *is_new)
{
    if (address->has_ticket)
        return fail(-EINVAL, "the address is not the client's own");
    guard_take(&peers->guard);
    end_if_given_up(peers, address, dead);
    *is_new = true;
    int status =
        session ? admit_session(peers, address, session | 1, endpoint) : meet(peers, address, endpoint, is_new);
    if (status == 0)
        give_ticket(*endpoint);
    guard_leave(&peers->guard);
    return status;
}

int peers_meet_briefly(struct peers *peers, const struct address *address, struct btl_endpoint **endpoint)
{
    guard_take(&peers->guard);
    int status = roll_create(peers, address, address, address->size, NULL, endpoint);
    if (status == 0) {
        (*endpoint)->users++;
        give_ticket(*endpoint); /* so that no hello of ours shows it our token */
    }
    guard_leave(&peers->guard);
    return status;
}
