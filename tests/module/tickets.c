/* A client of a listener gets a token of its own, and never the module's. */
#include "module/module.h"
#include "support/inside.h"
#include "support/service.h"
#include <stdlib.h>

enum { TAG = 4 };

static btl_endpoint *clients[MAX_RANKS];
static atomic_int arrivals;

/* The greeting makes the server's hello the first thing that the client sees of it. */
static int greet(struct btl_client *client, void *verdict)
{
    clients[btl_endpoint_proc(client->endpoint)] = client->endpoint;
    MUST(btl_send(client->context, client->endpoint, TAG, "hi", 2, 0));
    return verdict ? *(int *)verdict : 0;
}

static btl_endpoint *call(int port)
{
    struct btl_connection server = {.size = sizeof server};
    MUST(btl_connect(me.context, loopback_at(port), &server, -1, NULL));
    return server.endpoint;
}

static int begin(void)
{
    MUST(btl_set_handler(me.module, TAG, count_message, &arrivals));
    return listen_at_rank_0(NULL, greet, NULL);
}

static int send_and_flush(btl_endpoint *server)
{
    int status = btl_send(me.context, server, TAG, "hi", 2, 0);
    return status < 0 ? status : btl_flush(me.context, server);
}

RANKS_TEST(tickets, differ_from_each_other_and_from_the_token, .ranks = 3, .start = START_OPEN)
{
    uint64_t mine = me.module->shared.token, all[3];
    int port = begin();
    if (me.rank) {
        btl_endpoint *server = call(port);
        UNTIL(arrivals == 1);
        MUST(send_and_flush(server));
        mine = server->address.token;
    }
    allgather(&mine, all, sizeof mine);
    CHECK(all[0] != all[1] && all[0] != all[2] && all[1] != all[2]);
    UNTIL(me.rank || arrivals == 2);
}

RANKS_TEST(tickets, die_with_an_abort_and_a_new_connect_gives_another, .start = START_OPEN)
{
    struct errors *errors = record_errors();
    int port = begin();
    btl_endpoint *server = me.rank ? call(port) : NULL;
    _Alignas(8) char learnt[BTL_MAX_ADDRESS_SIZE];
    UNTIL(!me.rank || arrivals == 1);
    barrier();
    if (me.rank == 0) {
        MUST(btl_flush(me.context, NULL));
        MUST(btl_endpoint_abort(clients[1]));
        UNTIL(errors->count == 1 && counters_of(me.module).endpoints == 1);
    }
    barrier();
    if (me.rank == 1) {
        struct btl_address address = {memcpy(learnt, &server->address, server->address.size), server->address.size};
        CHECK_EQ(send_and_flush(server), -ECONNRESET);
        MUST(btl_delete_procs(me.module, 1, &server, NULL));
        MUST(btl_add_procs(me.module, 1, &address, &server, NULL));
        CHECK_EQ(send_and_flush(server), -ECONNRESET);
        MUST(btl_delete_procs(me.module, 1, &server, NULL));
    }
    barrier();
    CHECK(me.rank || arrivals == 0);
    barrier();
    if (me.rank == 1)
        MUST(send_and_flush(call(port)));
    UNTIL(me.rank || arrivals == 1);
    MUST(me.rank ? 0 : btl_flush(me.context, NULL));
}

RANKS_TEST(tickets, are_replaced_if_the_client_connects_before_it_hears_of_the_abort, .start = START_OPEN)
{
    struct errors *errors = record_errors();
    int port = begin();
    if (me.rank)
        MUST(send_and_flush(call(port)));
    barrier();
    if (me.rank == 0) {
        MUST(btl_flush(me.context, NULL));
        MUST(btl_endpoint_abort(clients[1]));
        UNTIL(errors->count == 1 && counters_of(me.module).endpoints == 1);
    }
    barrier();
    if (me.rank)
        MUST(send_and_flush(call(port)));
    UNTIL(me.rank || arrivals == 2);
    barrier();
    close_module();
}

RANKS_TEST(tickets, leave_the_modules_own_address_good, .start = START_OPEN)
{
    int port = begin();
    if (me.rank) {
        btl_endpoint *added = add_rank(0);
        MUST(send_and_flush(added));
        CHECK(call(port) == added);
        MUST(send_and_flush(added));
    }
    UNTIL(arrivals == (me.rank ? 1 : 2));
}

RANKS_TEST(tickets, of_a_refused_client_are_dead, .start = START_OPEN)
{
    struct btl_connection server = {.size = sizeof server};
    record_errors();
    MUST(btl_set_handler(me.module, TAG, count_message, &arrivals));
    int port = listen_at_rank_0(NULL, greet, &(int){-EPERM});
    if (me.rank)
        CHECK_EQ(btl_connect(me.context, loopback_at(port), &server, -1, NULL), -EPERM);
    barrier();
    UNTIL(me.rank || counters_of(me.module).endpoints == 1);
    barrier();
    close_module();
}

RANKS_TEST(tickets, open_no_channel_of_another_client, .ranks = 3, .start = START_OPEN)
{
    int port = begin();
    if (me.rank)
        MUST(send_and_flush(call(port)));
    barrier();
    for (int holder = 2; me.rank == 0 && holder > 0; holder--) {
        HOLD_CONTEXT;
        const struct channel *channel = channels_to(&me.context->worker, clients[1]);
        struct {
            struct packet_header header;
            struct status status;
        } packet = {{clients[holder]->ticket, channel->id, 0, WIRE_VERSION, PACKET_STATUS, channel->transmit.theirs},
                    {{0}}};
        uint64_t before = counters_of(me.module).packets_dropped;
        worker_deliver(&me.context->worker, &packet, sizeof packet);
        CHECK_EQ(counters_of(me.module).packets_dropped - before, holder != 1);
    }
}
