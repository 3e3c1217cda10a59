/* What clients can cost a server's matcher. Rank 1 plays each client in turn, with a module of its own. */
#include "support/service.h"
#include <stdlib.h>

enum { BYTES = 2000, FIRST_PROC = 100 };

static btl_endpoint *come(int port, int client, btl_module **module)
{
    struct btl_connection server = {.size = sizeof server};
    MUST(open_with(NULL, BTL_OPEN_PROC, FIRST_PROC + (uint64_t)client, module));
    int status = btl_connect(btl_tag_context(*module), loopback_at(port), &server, -1, NULL);
    return status < 0 ? NULL : server.endpoint;
}

static void say(btl_module *module, btl_endpoint *server, int tag, int count)
{
    static const char data[BYTES];
    for (int i = 0; i < count; i++)
        MUST(btl_tag_send(btl_tag_context(module), server, (uint64_t)tag, data, sizeof data, BTL_TAG_AT_ONCE, NULL));
}

static void visit(int port, int client, int messages)
{
    btl_module *module;
    btl_endpoint *server = come(port, client, &module);
    CHECK_THAT(server, "%s", btl_last_error());
    say(module, server, client, messages);
    MUST(btl_close(module));
}

static struct btl_tag_info receive_any(void)
{
    struct btl_tag_info info;
    char data[BYTES];
    MUST(btl_tag_receive(me.context, NULL, 0, 0, data, sizeof data, &info, 0, NULL));
    return info;
}

static int drops;

static void note_drop(const struct btl_error *error, void *unused)
{
    (void)unused;
    if (error->peer_lost)
        return;
    CHECK_EQ(error->status, -ENOBUFS);
    CHECK_EQ(error->proc, FIRST_PROC + drops++);
    CHECK(strstr(error->text, "client_memory"));
}

/* Each copy takes 4 KiB, so a client leaves 400 KiB, and two of them fit the eighth. */
RANKS_TEST(clients, that_left_first_lose_their_messages_past_the_bound, .start = START_OPEN,
           .rank_params = {"client_memory=8m"})
{
    enum { CLIENTS = 6, MESSAGES = 100, FITTING = 2 };
    MUST(btl_set_error_handler(me.module, note_drop, NULL));
    int port = listen_at_rank_0(NULL, NULL, NULL);
    for (int client = 0; client < CLIENTS && me.rank == 1; client++)
        visit(port, client, MESSAGES);
    barrier();
    if (me.rank == 1)
        return;
    UNTIL(drops == CLIENTS - FITTING);
    for (int i = 0; i < FITTING * MESSAGES; i++)
        CHECK_EQ(receive_any().tag, CLIENTS - FITTING + i / MESSAGES);
    CHECK_EQ(btl_tag_probe(me.context, NULL, 0, 0, NULL, NULL), 0);
    CHECK_EQ(drops, CLIENTS - FITTING);
}

RANKS_TEST(clients, that_were_added_keep_their_messages, .rank_params = {"client_memory=0"})
{
    struct errors *errors = record_errors();
    if (me.rank == 1) {
        say(me.module, me.next, 7, 100);
        MUST(close_module());
        return;
    }
    UNTIL(errors->goodbyes);
    for (int i = 0; i < 100; i++)
        CHECK_EQ(receive_any().tag, 7);
    CHECK_EQ(errors->count, 0);
}

RANKS_TEST(clients, whose_messages_were_received_still_count_as_strangers, .start = START_OPEN,
           .rank_params = {"strangers=2"})
{
    btl_module *modules[3];
    int port = listen_at_rank_0(NULL, NULL, NULL);
    for (int client = 0; client < 2; client++) {
        if (me.rank == 1) {
            btl_endpoint *server = come(port, client, &modules[client]);
            say(modules[client], server, client, 1);
            MUST(btl_flush(btl_tag_context(modules[client]), NULL));
        } else {
            CHECK_EQ(btl_endpoint_proc(receive_any().source), FIRST_PROC + client);
        }
    }
    barrier();
    CHECK(me.rank == 0 || !come(port, 2, &modules[2]));
    for (int client = 0; client < 3 && me.rank == 1; client++)
        MUST(btl_close(modules[client]));
}

RANKS_TEST(clients, that_have_left_are_forgotten_but_the_latest_stay_valid, .start = START_OPEN,
           .rank_params = {"strangers=2"})
{
    enum { CLIENTS = 8 };
    struct errors *errors = record_errors();
    int port = listen_at_rank_0(NULL, NULL, NULL);
    for (int client = 0; client < CLIENTS; client++) {
        if (me.rank == 1) {
            visit(port, client, 1);
        } else {
            btl_endpoint *source = receive_any().source;
            UNTIL(errors->goodbyes == client + 1 && counters_of(me.module).endpoints <= 1 + 2);
            step_for(me.context, 5);
            CHECK_EQ(btl_endpoint_proc(source), FIRST_PROC + client);
            CHECK_EQ(btl_endpoint_status(source), -ESHUTDOWN);
        }
        barrier();
    }
}

RANKS_TEST(clients, that_flood_past_the_bound_are_lost_with_a_reason, .start = START_OPEN,
           .rank_params = {"client_memory=1m"}, .victims = 1 << 1)
{
    struct errors *errors = record_errors();
    struct btl_completion sent = {0};
    connect_to_rank_0();
    for (int i = 0; i < 20000 && me.rank == 1; i++)
        if (btl_tag_send(me.context, me.peers[0], 1, "", 1, BTL_TAG_SYNC, &sent) < 0)
            break;
    UNTIL(errors->count);
    CHECK(me.rank == 1 || (errors->status == -ENOBUFS && strstr(errors->text, "client_memory")));
    barrier();
    close_module();
}
