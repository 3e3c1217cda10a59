/* Each rank opens a second module, which contacts the next rank without having been added there. That stranger is
 * greeted, floods a handler that does not return, and closes with the flood still on its way. */
#include "check.h"
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#define QUIET_SECONDS 0.05

static struct {
    atomic_bool greeted, over;
    uint64_t accepted;
} visit;

static _Atomic uint64_t flood_received;

static uint64_t stranger_proc(int rank)
{
    return (uint64_t)run.info.ranks + (uint64_t)rank;
}

static void on_greeting(const struct btl_message *message, void *unused)
{
    (void)unused;
    uint64_t proc = btl_endpoint_proc(message->source);
    VERIFY_FOR(STRANGERS, proc == stranger_proc(neighbour(-1)), "a greeting names a wrong sender, proc %llu",
               (unsigned long long)proc);
    VERIFY_FOR(STRANGERS, btl_reply(message, message->tag, NULL, 0, &proc, sizeof proc, 0) == 0,
               "a reply to a stranger: %s", btl_last_error());
}

static void on_welcome(const struct btl_message *message, void *unused)
{
    (void)unused;
    VERIFY(*(const uint64_t *)message->data == stranger_proc(run.info.rank), "the answer was meant for another");
    visit.greeted = true;
}

/* Stays in the handler until the flood is over. Nested progress takes packets in but handles none, which is the worst
 * case for the receiver's memory. */
static void on_flood(const struct btl_message *message, void *unused)
{
    (void)unused;
    for (double end = now() + PATIENCE_SECONDS; !run.arenas[REGISTERED]->flood_over; usleep(100))
        if (btl_progress(message->context) < 0 || now() > end)
            fail_for(HANDLERS, "progress inside a handler did not serve the atomic that ends a flood");
    VERIFY_FOR(DELIVERY,
               message->size == run.attributes.max_eager &&
                   first_wrong(message->data, message->size, mix(run.seed, flood_received)) == message->size,
               "message %llu of a sender that is closing is wrong", (unsigned long long)flood_received);
    flood_received++;
}

/* Sends until it is refused. Each message fills a packet, and an accepted packet is within either the peer's credits or
 * our backlog, so those two bound the count. */
static void flood(btl_context *context, btl_endpoint *host)
{
    size_t size = run.attributes.max_eager;
    uint64_t bound = 2 * (parameter("credits") + parameter("backlog")) + 2;
    unsigned char *data = allocate(1, size);
    begin(BOUNDS, "sending messages of %zu bytes to rank %d, whose handler does not return", size, neighbour(1));
    /* The count is also the host's signal, so it must not stay 0 when a busy core has kept this thread waiting. */
    for (double accepted_at = now(); !visit.accepted || now() - accepted_at < QUIET_SECONDS;) {
        fill(data, size, mix(run.seed, visit.accepted));
        int result = btl_send(context, host, tag_of(FLOOD, 0), data, size, 0);
        if (result == -EAGAIN) {
            wait_a_little(context, accepted_at, "room");
            continue;
        }
        must(result);
        accepted_at = now();
        VERIFY(++visit.accepted <= bound, "%llu were accepted, more than credits and backlog allow",
               (unsigned long long)visit.accepted);
    }
    free(data);
}

static void *pay_visit(void *unused)
{
    (void)unused;
    begin(STRANGERS, "greeting rank %d from a module that it has not added", neighbour(1));
    btl_endpoint *host;
    btl_module *module = open_stranger(neighbour(1), stranger_proc(run.info.rank), &host);
    if (!module)
        fail("%s", btl_last_error());
    btl_context *context = btl_context_current(module);
    must(btl_set_handler(module, tag_of(GREETING, 0), on_welcome, NULL));
    POST(context, btl_send(context, host, tag_of(GREETING, 0), NULL, 0, 0));
    AWAIT(context, visit.greeted, "the answer");

    flood(context, host);
    begin(DELIVERY, "closing at once, with %llu messages and an atomic on their way to rank %d",
          (unsigned long long)visit.accepted, neighbour(1));
    struct span flag = {neighbour(1), REGISTERED, offsetof(struct arena, flood_over), sizeof(uint64_t)};
    POST(context, btl_atomic(context, host, BTL_SWAP, BTL_UINT64, &visit.accepted, NULL, address_of(&flag),
                             key_of(&flag), 0, NULL));
    must(btl_close(module));
    visit.over = true;
    return NULL;
}

/* The visit has a thread of its own, since this one must play the host meanwhile. */
void exercise_strangers(struct worker *worker)
{
    begin(DELIVERY, "receiving from a module of rank %d that closes at once", neighbour(-1));
    pthread_t thread;
    if (pthread_create(&thread, NULL, pay_visit, NULL) != 0)
        fail("cannot start a thread");
    const _Atomic uint64_t *sent = &run.arenas[REGISTERED]->flood_over;
    AWAIT(worker->context, visit.over && *sent && flood_received >= *sent, "its messages");
    pthread_join(thread, NULL);
    meet();
    VERIFY_FOR(DELIVERY, flood_received == *sent, "a sender that closed had sent %llu messages, but %llu came",
               (unsigned long long)*sent, (unsigned long long)flood_received);
}

/* A reset may swallow the goodbye of a stranger whose flood has arrived, and its close then looks like a death. */
bool is_strangers_end(const struct btl_error *error)
{
    return error->peer_lost && error->status == -ECONNRESET && flood_received &&
           btl_endpoint_proc(error->endpoint) == stranger_proc(neighbour(-1));
}

void strangers_start(void)
{
    listen_to(GREETING, on_greeting);
    listen_to(FLOOD, on_flood);
}
