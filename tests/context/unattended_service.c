/* Listeners and clients whose program makes no call. */
#include "unattended.h"
#include <unistd.h>

/* Rank 0 listens. Returns where, on both ranks. */
static const char *listen_with(btl_accept_handler handler, void *data)
{
    static char where[32];
    struct btl_listen_options options = {.size = sizeof options, .handler = handler, .data = data};
    btl_listener *listener;
    if (me.rank == 0) {
        MUST(btl_listen(me.context, "127.0.0.1:0", &options, &listener));
        snprintf(where, sizeof where, "127.0.0.1:%d", btl_listener_port(listener));
    }
    broadcast(0, where, sizeof where);
    quiet_barrier();
    return where;
}

RANKS_TEST(threads_unattended_service, a_listener_with_no_handler_accepts, .start = START_OPEN)
{
    struct btl_connection server = {.size = sizeof server};
    struct exposed exposed = expose(KIB, ALL_ACCESS, HEAP_MEMORY);
    const char *where = listen_with(NULL, NULL);
    if (me.rank == 1) {
        MUST(btl_connect(me.context, where, &server, -1, NULL));
        RETRY(btl_put(me.context, server.endpoint, "hello", 5, exposed.next->address, exposed.next->key, 0, NULL));
        MUST(btl_flush(me.context, server.endpoint));
    }
    quiet_barrier();
    CHECK(me.rank == 1 || has_become(exposed.memory, "hello", 5));
    withdraw(&exposed);
}

static int note_client(struct btl_client *client, void *thread)
{
    (void)client;
    *(_Atomic pid_t *)thread = gettid();
    return 0;
}

/* The server sleeps at first, so that its own background thread meets the client. */
RANKS_TEST(threads_unattended_service, a_client_goes_on_and_an_accept_handler_waits, .start = START_OPEN)
{
    static _Atomic pid_t accepter;
    struct btl_connection server = {.size = sizeof server};
    struct btl_completion done = {0};
    const char *where = listen_with(note_client, &accepter);
    if (me.rank == 1)
        MUST(btl_connect(me.context, where, &server, -1, &done));
    quiet_barrier();
    if (me.rank == 0) {
        step_for(NULL, 200);
        CHECK_EQ(accepter, 0);
        UNTIL(accepter);
        CHECK_EQ(accepter, gettid());
    }
    quiet_barrier();
    if (me.rank == 1) {
        MUST(btl_wait(me.context, &done, -1));
        CHECK(server.endpoint);
    }
    quiet_barrier();
}
