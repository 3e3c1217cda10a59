/* The bound on what clients cost the matcher. A client is a peer that the program has not added, so any number of them
 * may come and go, and each may leave messages behind. */
#include "tag/queues.h"

enum {
    DEPARTED_SHARE = 8,
    /* A client may hold this much whatever the others do. A copy takes under four times its cost, so its
     * budget fits. */
    CLIENT_SHARE = 4 * BUDGET,
};

static const struct params *params_of(const struct matcher *matcher)
{
    return &matcher->context->worker.shared->params;
}

static size_t departed_cost(const struct tag_peer *peer)
{
    return peer->unexpected_bytes + sizeof *peer + sizeof *peer->endpoint + peer->endpoint->address.size;
}

static void drop_messages(struct tag_peer *peer)
{
    if (peer->unexpected)
        endpoint_note_drop(peer->endpoint);
    unexpected_drop_all(peer);
}

static void leave_departed(struct tag_peer *peer)
{
    struct clients *clients = &peer->matcher->clients;
    clients->departed_bytes -= departed_cost(peer);
    DL_DELETE(clients->departed, peer);
    peer->prev = NULL;
}

void clients_note_departure(struct tag_peer *peer)
{
    struct matcher *matcher = peer->matcher;
    struct clients *clients = &matcher->clients;
    if (!peer->unexpected || !endpoint_is_client(peer->endpoint) || matcher->context->worker.closing)
        return;
    /* The budget bounds a living client's parts. Those of one that has left count here. */
    for (struct btl_tag_message *copy = peer->unexpected; copy; copy = copy->next) {
        size_t kept = copy->message.is_whole ? 0 : incoming_kept_bytes(copy->message.incoming);
        copy->client_cost += kept;
        peer->unexpected_bytes += kept;
        clients->bytes += kept;
    }
    DL_APPEND(clients->departed, peer);
    clients->departed_bytes += departed_cost(peer);
    while ((peer = clients->departed) && peer->prev &&
           clients->departed_bytes > params_of(matcher)->client_memory / DEPARTED_SHARE) {
        leave_departed(peer);
        drop_messages(peer);
    }
}

void clients_note_freed(struct tag_peer *peer, size_t bytes)
{
    struct clients *clients = &peer->matcher->clients;
    peer->unexpected_bytes -= bytes;
    clients->bytes -= bytes;
    if (peer->prev)
        clients->departed_bytes -= bytes;
    if (peer->prev && !peer->unexpected)
        leave_departed(peer);
}

/* To leave its packets unread would hold up the bodies of the very messages that the program is receiving. */
int client_charge(struct tag_peer *peer, size_t bytes)
{
    struct clients *clients = &peer->matcher->clients;
    if (peer->unexpected_bytes + bytes > CLIENT_SHARE && endpoint_is_client(peer->endpoint) &&
        clients->bytes + bytes > params_of(peer->matcher)->client_memory)
        return fail(-ENOBUFS, "it has sent more unreceived tagged messages than client_memory allows");
    peer->unexpected_bytes += bytes;
    clients->bytes += bytes;
    return 0;
}

static void forget_oldest(struct clients *clients)
{
    struct tag_peer *peer = clients->shown;
    DL_DELETE(clients->shown, peer);
    clients->shown_count--;
    tag_peer_free(peer);
}

void clients_remember(struct tag_peer *peer)
{
    struct clients *clients = &peer->matcher->clients;
    uint64_t most = max_u64(params_of(peer->matcher)->strangers, 1);
    DL_APPEND(clients->shown, peer);
    if (++clients->shown_count > most)
        forget_oldest(clients);
}

void clients_close(struct clients *clients)
{
    while (clients->shown)
        forget_oldest(clients);
}
