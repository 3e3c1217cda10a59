/* Which receiver a peer's requests reach. */
#include "support/joined.h"
#include "support/service.h"

enum { TAG = 1, RECEIVERS = 4, CLIENTS = 8, MESSAGES = 20 };

static btl_context *reached[CLIENTS + 1];
static int heard[CLIENTS + 1];
static atomic_int arrivals;

static void note_receiver(const struct btl_message *message, void *data)
{
    uint64_t proc = btl_endpoint_proc(message->source);
    (void)data;
    CHECK(!reached[proc] || reached[proc] == message->context);
    CHECK_EQ(*(const int *)message->data, heard[proc]++);
    reached[proc] = message->context;
    arrivals++;
}

static void send_numbers(btl_endpoint *server, int first)
{
    for (int i = first; i < first + MESSAGES; i++)
        RETRY(btl_send(me.context, server, TAG, &i, sizeof i, 0));
}

/* Rank 0 has one thread, so this also shows that its progress covers every receiver. */
static void check_shares(btl_endpoint *server, int clients_each)
{
    MUST(btl_set_handler(me.module, TAG, note_receiver, NULL));
    barrier();
    if (me.rank != 0)
        send_numbers(server, 0);
    UNTIL(me.rank != 0 || arrivals == (me.ranks - 1) * MESSAGES);
    for (int rank = 1; rank < me.ranks && me.rank == 0; rank++) {
        int sharers = 0;
        for (int other = 1; other < me.ranks; other++)
            sharers += reached[other] == reached[rank];
        CHECK_EQ(sharers, clients_each);
    }
    barrier();
}

RANKS_TEST(spread, clients_of_a_listener_take_the_receivers_in_turn, .ranks = 1 + CLIENTS, .start = START_OPEN,
           .rank_params = {"receivers=4"})
{
    connect_to_rank_0();
    check_shares(me.peers[0], CLIENTS / RECEIVERS);
}

RANKS_TEST(spread, other_peers_are_spread_by_their_procs, .ranks = 1 + RECEIVERS, .rank_params = {"receivers=4"})
{
    check_shares(me.peers[0], 1);
}

RANKS_TEST(spread, connecting_again_keeps_the_order, .start = START_OPEN, .rank_params = {"receivers=4"})
{
    MUST(btl_set_handler(me.module, TAG, note_receiver, NULL));
    int port = listen_at_rank_0(NULL, NULL, NULL);
    for (int round = 0; round < RECEIVERS && me.rank == 1; round++) {
        struct btl_connection server = {.size = sizeof server};
        MUST(btl_connect(me.context, loopback_at(port), &server, -1, NULL));
        send_numbers(server.endpoint, round * MESSAGES);
    }
    UNTIL(me.rank == 1 || arrivals == RECEIVERS * MESSAGES);
}

JOB_TEST(spread, a_job_keeps_its_own_traffic_on_the_first, .ranks = 3, .params = "receivers=2")
{
    btl_endpoint *first;
    uint64_t one = 1, sum = 0;
    char *sent = new_pattern(MIB, (uint64_t)me.rank), *landed = new_zeroed(MIB);
    MUST(btl_job_endpoint(us.job, 0, &first));
    check_shares(first, 1);
    MUST(btl_allreduce(us.team, &one, &sum, 1, BTL_UINT64, BTL_ADD, NULL));
    CHECK_EQ(sum, me.ranks);
    for (size_t size = 8; size <= MIB; size *= MIB / 8) {
        if (me.rank == 0)
            MUST(btl_job_send(us.job, rank_ahead(1), sent, size));
        MUST(btl_job_receive(us.job, &(int){rank_ahead(-1)}, landed, &(size_t){MIB}, -1));
        if (me.rank != 0)
            MUST(btl_job_send(us.job, rank_ahead(1), sent, size));
        CHECK_PATTERN(landed, size, (uint64_t)rank_ahead(-1));
    }
    free(sent);
    free(landed);
}
