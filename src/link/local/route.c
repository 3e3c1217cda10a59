/* The writing side: a slot in a peer's inbox. */
#include "base/host.h"
#include "link/local/write.h"
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static bool claim_slot(struct local_route *route)
{
    pid_t self = getpid();
    for (route->index = 0; route->index < INBOX_SLOTS; route->index++) {
        atomic_int *sender = &route->inbox->senders[route->index];
        if (!load_relaxed(sender) && atomic_compare_exchange_strong(sender, &(int){0}, self))
            return true;
    }
    return false;
}

static int attach(struct local_route *route, const struct local_name *name, int file)
{
    const struct local_link *local = route->local;
    if (file < 0 && far_file_is_gone(&name->inbox))
        return fail(-ECONNRESET, "it has closed or exited");
    if (file < 0)
        return fail(-EHOSTUNREACH,
                    "its inbox cannot be opened through /proc, as when it is another user's or not dumpable");
    if (!(route->inbox = shared_file_map(file, 0, local->inbox_size)))
        return fail(-EHOSTUNREACH, "its inbox cannot be mapped");
    route->facts = route->inbox->facts;
    route->route.presence = &route->inbox->presence;
    if (route->facts.nonce != name->nonce || route->facts.ring_size != local->ring_size ||
        route->facts.bell.pid != route->pid || (route->facts.heap_size && route->facts.heap.pid != route->pid))
        return fail(-EHOSTUNREACH, "its inbox is not the one that it named");
    if (!claim_slot(route))
        return fail(-EHOSTUNREACH, "%d contexts send to its inbox already", INBOX_SLOTS);
    if (!(route->slot = shared_file_map(file, slot_offset(local, route->index), local->slot_size))) {
        store_release(&route->inbox->senders[route->index], 0);
        return fail_memory();
    }
    slot_rings(local, route->slot, route->rings);
    route->route.transfers = local->cross_memory && cross_memory_works(route);
    return 0;
}

int local_connect(struct link_port *port, const void *name, size_t name_size, struct link_way way,
                  struct link_route **connected)
{
    struct local_link *local = local_link_of(port->link);
    struct local_name peer;
    (void)way;
    if (name_size != sizeof peer)
        return fail(-EHOSTUNREACH, "it has no local link, as with local=off or a provider named");
    memcpy(&peer, name, sizeof peer);
    struct local_route *route = malloc(sizeof *route);
    if (!route)
        return fail_memory();
    *route = (struct local_route){.route = {.ops = port->ops, .link = port->link, .port = port},
                                  .bell = -1,
                                  .local = local,
                                  .pid = peer.inbox.pid,
                                  .thread = peer.inbox.pid};

    guard_take(&local->guard);
    close_descriptor(&local->spare);
    int file = far_file_open(&peer.inbox, slot_offset(local, INBOX_SLOTS));
    int status = attach(route, &peer, file);
    close_descriptor(&file);
    local->spare = spare_descriptor();
    guard_leave(&local->guard);
    if (status < 0)
        local_disconnect(&route->route);
    else
        *connected = &route->route;
    return status;
}

void local_disconnect(struct link_route *base)
{
    struct local_route *route = local_route_of(base);
    local_unmap(route);
    if (route->slot) {
        store_release(&route->slot->closed, 1);
        munmap(route->slot, route->local->slot_size);
    }
    if (route->inbox)
        munmap(route->inbox, route->local->inbox_size);
    close_descriptor(&route->bell);
    free(route);
}

/* Gives back the pages that a backlog has made the ring use, once it is empty again. The reader polls one of them. */
static void trim(struct ring *ring)
{
    size_t page = host_page_size(), usual = round_up(RING_USUAL_SIZE, page);
    size_t polled = (ring->size - ring_to_end(ring)) & ~(page - 1), after = max_u64(polled + page, usual);
    if (ring->reach <= usual || load_acquire(ring->shared_freed) != ring->position)
        return;
    if (polled > usual)
        madvise(ring->bytes + usual, polled - usual, MADV_REMOVE);
    madvise(ring->bytes + after, ring->size - after, MADV_REMOVE);
    ring->reach = 0;
}

/* A peer that closed before reading our hello sends no goodbye, and its process may live on. Only its inbox shows that
 * it is gone. */
enum link_evidence local_probe(struct link_route *base, bool suspect)
{
    (void)suspect;
    for (size_t stream = 0; stream < LINK_STREAMS; stream++)
        trim(&local_route_of(base)->rings[stream]);
    if (!load_acquire(&local_route_of(base)->inbox->closed))
        return LINK_ALIVE;
    error_state("it has closed");
    return LINK_CLOSED;
}

static COLD void call(struct local_route *route)
{
    atomic_fetch_or(&route->inbox->callers[route->index / 64], UINT64_C(1) << route->index % 64);
    atomic_store(&route->inbox->called, 1);
    full_fence();
}

/* The bell is written before `sleeping` is cleared. In the other order, a sender that was killed in between would leave
 * the reader asleep, and no later sender would wake it. */
static COLD void wake(struct local_route *route, unsigned sleep)
{
    int state = cancellation_hold();
    if (route->bell < 0)
        route->bell = far_file_open(&route->facts.bell, 0);
    if (route->bell >= 0 && write(route->bell, "", 1) == 1)
        atomic_compare_exchange_strong(&route->inbox->sleeping, &sleep, 0);
    cancellation_resume(state);
}

void local_alert(struct local_route *route)
{
    if (!load_relaxed(&route->slot->polled))
        call(route);
    unsigned sleep = load_relaxed(&route->inbox->sleeping);
    if (sleep)
        wake(route, sleep);
}

/* The first free chunk is the one most likely to be in a cache. */
char *local_claim_large(struct local_route *route, struct ring *ring, size_t size)
{
    if (!ring_claim(ring, CACHE_LINE))
        return NULL;
    for (unsigned i = 0; i < INBOX_CHUNKS && !route->chunk; i++) {
        atomic_uint *user = &route->inbox->chunk_users[i];
        if (!load_relaxed(user) && atomic_compare_exchange_strong(user, &(unsigned){0}, route->index + 1))
            route->chunk = i + 1;
    }
    return route->chunk ? chunk_at(route->local, route->inbox, route->chunk - 1) : ring_claim(ring, size);
}

int local_inject(void *base, unsigned stream, const void *packet, size_t size)
{
    char *place = local_claim(base, stream, size);
    if (!place)
        return -EAGAIN;
    memcpy(place + sizeof(uint64_t), (const char *)packet + sizeof(uint64_t), size - sizeof(uint64_t));
    local_publish(base, stream, size);
    return 0;
}
