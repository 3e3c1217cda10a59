/* btl_disconnect, and passing a peer's address on. */
#include "support/crew.h"
#include "support/inside.h"
#include "support/service.h"
#include <stdlib.h>

enum { TAG = 1, BURST = 2000 };

#define CLIENT_AND_SERVER .ranks = 2, .start = START_OPEN

static atomic_int arrivals;

static btl_endpoint *connect_to(int port, bool blocks)
{
    struct btl_connection server = {.size = sizeof server};
    struct btl_completion done = {0};
    MUST(btl_connect(me.context, loopback_at(port), &server, -1, blocks ? NULL : &done));
    MUST(btl_wait(me.context, &done, -1));
    return server.endpoint;
}

static void check_all_is_freed(void)
{
    UNTIL(holdings().endpoints == 1 && holdings().channels == 0);
    CHECK(holdings().strangers == 0 && holdings().operations == 0);
}

static void send_and_leave(void)
{
    const struct errors *errors = record_errors();
    void *large = new_zeroed(4 * MIB);
    btl_context *other;
    MUST(btl_set_handler(me.module, TAG, count_message, &arrivals));
    int port = listen_at_rank_0(NULL, NULL, NULL);
    MUST(btl_context_create(me.module, BTL_CONTEXT_SHARED, &other));
    for (int round = 1; round <= 3; round++) {
        if (me.rank == 1) {
            btl_endpoint *server = connect_to(port, me.plan->data);
            MUST(btl_send_any(other, server, TAG, NULL, 0, large, 4 * MIB, 0, NULL));
            for (int i = 1; i < BURST; i++)
                RETRY(btl_send(me.context, server, TAG, &i, sizeof i, 0));
            MUST(btl_disconnect(me.context, server, NULL));
            MUST(btl_flush(other, NULL));
        }
        UNTIL(errors->goodbyes == round && (me.rank == 1 || arrivals == round * BURST));
        barrier();
    }
    check_all_is_freed();
    CHECK_EQ(errors->count, 0);
    free(large);
}

Test(disconnect, confirms_what_every_context_has_sent_and_frees_both_sides)
{
    RUN_RANKS(send_and_leave, CLIENT_AND_SERVER);
    RUN_RANKS(send_and_leave, CLIENT_AND_SERVER, .data = "the connect blocks");
}

static void end_one_at_a_time(void)
{
    bool blocks = me.plan->data;
    const struct errors *errors = record_errors();
    MUST(btl_set_handler(me.module, TAG, count_message, &arrivals));
    int port = listen_at_rank_0(NULL, NULL, NULL);
    if (me.rank == 1) {
        btl_endpoint *first = connect_to(port, blocks), *second = connect_to(port, blocks);
        CHECK_EQ(first == second, blocks);
        RETRY(btl_send(me.context, first, TAG, "", 0, 0));
        MUST(btl_disconnect(me.context, first, NULL));
        RETRY(btl_send(me.context, second, TAG, "", 0, 0));
        MUST(btl_flush(me.context, second));
        MUST(btl_disconnect(me.context, second, NULL));
    }
    UNTIL(errors->goodbyes == (blocks ? 1 : 2) && (me.rank == 1 || arrivals == 2));
    check_all_is_freed();
    CHECK_EQ(errors->count, 0);
}

Test(disconnect, two_connects_to_one_server_end_one_at_a_time)
{
    RUN_RANKS(end_one_at_a_time, CLIENT_AND_SERVER);
    RUN_RANKS(end_one_at_a_time, CLIENT_AND_SERVER, .data = "the connects block");
}

static void dismiss(const struct btl_message *message, void *done)
{
    REFUSED(btl_disconnect(message->context, message->source, NULL), -EDEADLK, "completion");
    MUST(btl_reply(message, TAG + 1, NULL, 0, "", 0, 0));
    MUST(btl_disconnect(message->context, message->source, done));
    arrivals++;
}

RANKS_TEST(disconnect, a_servers_handler_dismisses_a_client, CLIENT_AND_SERVER)
{
    struct btl_completion done = {0};
    const struct errors *errors = record_errors();
    MUST(btl_set_handler(me.module, TAG, dismiss, &done));
    MUST(btl_set_handler(me.module, TAG + 1, count_message, &arrivals));
    int port = listen_at_rank_0(NULL, NULL, NULL);
    btl_endpoint *server = me.rank == 1 ? connect_to(port, false) : NULL;
    if (server)
        RETRY(btl_send(me.context, server, TAG, "", 0, 0));
    UNTIL(errors->goodbyes == 1 && arrivals == 1);
    MUST(btl_wait(me.context, &done, -1));
    if (server) {
        REFUSED(btl_send(me.context, server, TAG, "", 0, 0), -ESHUTDOWN, "disconnected");
        MUST(btl_disconnect(me.context, server, NULL));
    }
    check_all_is_freed();
}

RANKS_TEST(disconnect, may_follow_its_connect_at_once, CLIENT_AND_SERVER)
{
    struct btl_connection server = {.size = sizeof server};
    struct btl_completion done = {0};
    const struct errors *errors = record_errors();
    MUST(btl_set_handler(me.module, TAG, count_message, &arrivals));
    int port = listen_at_rank_0(NULL, NULL, NULL);
    if (me.rank == 1) {
        MUST(btl_connect(me.context, loopback_at(port), &server, -1, &done));
        MUST(btl_send(me.context, server.endpoint, TAG, "", 0, 0));
        MUST(btl_disconnect(me.context, server.endpoint, &done));
        MUST(btl_wait(me.context, &done, -1));
    }
    UNTIL(errors->goodbyes == 1 && (me.rank == 1 || arrivals == 1));
    check_all_is_freed();
}

RANKS_TEST(disconnect, leaves_other_added_peers_alone, .ranks = 3)
{
    const struct errors *errors = record_errors();
    MUST(btl_set_handler(me.module, TAG, count_message, &arrivals));
    barrier();
    REFUSED(btl_disconnect(me.context, btl_self(me.module), NULL), -EINVAL, "itself");
    REFUSED(btl_disconnect(me.context, NULL, NULL), -EINVAL, "endpoint");
    if (me.rank == 0) {
        RETRY(btl_send(me.context, me.peers[1], TAG, "", 0, 0));
        MUST(btl_disconnect(me.context, me.peers[1], NULL));
        RETRY(btl_send(me.context, me.peers[2], TAG, "", 0, 0));
    }
    UNTIL(errors->goodbyes == (me.rank < 2) && arrivals == (me.rank > 0));
    CHECK(me.rank == 0 || btl_endpoint_status(me.peers[0]) == (me.rank == 1 ? -ESHUTDOWN : 0));
    barrier();
}

RANKS_TEST(disconnect, from_a_frozen_peer_ends_with_an_error, .victims = RANK_BIT(1),
           .rank_params = {"close_timeout=300ms"})
{
    record_errors();
    MUST(btl_set_handler(me.module, TAG, count_message, &arrivals));
    barrier();
    if (me.rank == 1)
        UNTIL(false);
    RETRY(btl_send(me.context, me.peers[1], TAG, "", 0, 0));
    MUST(btl_flush(me.context, me.peers[1]));
    stop_rank(1);
    RETRY(btl_send(me.context, me.peers[1], TAG, "", 0, 0));
    REFUSED(btl_disconnect(me.context, me.peers[1], NULL), -ETIMEDOUT, "close_timeout");
    REFUSED(btl_flush(me.context, NULL), -ETIMEDOUT, "not confirmed");
}

enum { CALLERS = 4, VISITS = 10, CALLS = 20 };

static const char *visited;

static void answer_call(const struct btl_message *message, void *data)
{
    int status = btl_reply(message, TAG + 1, NULL, 0, "", 0, 0);
    (void)data;
    CHECK(status == 0 || status == -ESHUTDOWN);
    arrivals++;
}

static void visit_often(int index)
{
    btl_context *context = btl_context_current(me.module);
    uint64_t random = (uint64_t)index;
    for (int visit = 0; visit < VISITS; visit++) {
        struct btl_connection server = {.size = sizeof server};
        struct btl_completion done = {0};
        MUST(btl_connect(context, visited, &server, -1, &done));
        btl_endpoint *endpoint = server.endpoint;
        for (int call = 0; call < CALLS; call++) {
            RETRY_ON(context, btl_send(context, endpoint, TAG, "", 0, 0));
            if (splitmix64(&random) % CALLS == 0)
                MUST(btl_wait(context, &done, -1));
        }
        MUST(btl_disconnect(context, endpoint, &done));
        MUST(btl_wait(context, &done, -1));
    }
}

RANKS_TEST(threads_disconnect, come_and_go_with_every_call_delivered, CLIENT_AND_SERVER, .rank_params = {"receivers=2"},
           .seconds = 90)
{
    const struct errors *errors = record_errors();
    MUST(btl_set_handler(me.module, TAG, answer_call, NULL));
    MUST(btl_set_handler(me.module, TAG + 1, count_message, &arrivals));
    visited = loopback_at(listen_at_rank_0(NULL, NULL, NULL));
    if (me.rank == 1)
        run_crew(CALLERS, visit_often);
    UNTIL(errors->goodbyes == CALLERS * VISITS);
    UNTIL(me.rank == 1 || arrivals == CALLERS * VISITS * CALLS);
    check_all_is_freed();
    CHECK_EQ(errors->count, 0);
    /* An answer that crosses a goodbye is reported as unconfirmed. */
    barrier();
    int status = close_module();
    CHECK(status == 0 || (me.rank == 0 && status == -ESHUTDOWN));
}

static int note_client(struct btl_client *client, void *place)
{
    *(btl_endpoint **)place = client->endpoint;
    return btl_endpoint_keep(client->endpoint);
}

RANKS_TEST(endpoint_address, lets_a_third_process_reach_a_client_but_not_a_server, .ranks = 3, .start = START_OPEN)
{
    btl_endpoint *peer = NULL;
    struct btl_address address;
    char bytes[MAX_SHARE] = "";
    record_errors();
    MUST(btl_set_handler(me.module, TAG, count_message, &arrivals));
    int port = listen_at_rank_0(NULL, note_client, (void *)&peer);
    if (me.rank == 1)
        REFUSED(btl_endpoint_address(connect_to(port, false), &address), -EPERM, "HOST:PORT");
    barrier();
    if (me.rank == 0) {
        MUST(btl_endpoint_address(peer, &address));
        CHECK(address.size <= sizeof bytes);
        memcpy(bytes, address.bytes, address.size);
    }
    broadcast(0, bytes, sizeof bytes);
    if (me.rank == 2) {
        MUST(btl_open_fabric(me.module));
        MUST(btl_add_procs(me.module, 1, &(struct btl_address){bytes, sizeof bytes}, &peer, NULL));
        CHECK_EQ(btl_endpoint_proc(peer), 1);
        RETRY(btl_send(me.context, peer, TAG, "", 0, 0));
    }
    UNTIL(arrivals == (me.rank == 1));
    barrier();
}
