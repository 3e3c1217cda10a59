/* Transfers that end late, out of order or in an error. */
#include "support/inside.h"
#include "support/joined.h"
#include "support/victim.h"

enum { TAG = 1, ANNOUNCED = 1100 };

static btl_payload *payloads[ANNOUNCED];
static atomic_int arrivals;

static void keep_payload(const struct btl_message *message, void *data)
{
    (void)data;
    CHECK(message->payload && arrivals < ANNOUNCED);
    payloads[arrivals++] = message->payload;
}

/* There are more sends than the `operations` parameter allows, and the first is fetched last. Each payload begins one
 * byte further into the source, so that no two are alike. */
RANKS_TEST(late_transfers, many_announced_sends_are_fetched_in_reverse, .params = "max_eager=1k")
{
    size_t size = me.attributes.max_eager + 1;
    char *source = new_pattern(size + ANNOUNCED, 1), *landed = new_zeroed(size * ANNOUNCED);
    struct btl_completion done = {0};
    MUST(btl_set_announce_handler(me.module, TAG, keep_payload, NULL));
    barrier();
    if (me.rank == 0) {
        for (size_t i = 0; i < ANNOUNCED; i++)
            RETRY(btl_send_any(me.context, me.next, TAG, NULL, 0, source + i, size, 0, &done));
    } else {
        UNTIL(arrivals == ANNOUNCED);
        for (size_t i = ANNOUNCED; i-- > 0;)
            MUST(btl_fetch(payloads[i], landed + i * size, size, &done));
    }
    MUST(btl_wait(me.context, &done, -1));
    for (size_t i = 0; i < ANNOUNCED && me.rank == 1; i++)
        CHECK_EQ(memcmp(landed + i * size, source + i, size), 0);
    free(source);
    free(landed);
}

/* Connects every pair of ranks. Afterwards no rank is inside the library. */
static void connect_all(void)
{
    MUST(btl_set_handler(me.module, TAG, count_message, &arrivals));
    barrier();
    for (int rank = 0; rank < me.ranks; rank++)
        RETRY(btl_send(me.context, me.peers[rank], TAG, "x", 1, 0));
    MUST(btl_flush(me.context, NULL));
    UNTIL(arrivals == me.ranks);
    barrier();
    quiet_barrier();
}

RANKS_TEST(late_transfers, a_timed_flush_runs_out_and_cancels_nothing, .silent = RANK_BIT(1))
{
    connect_all();
    if (me.rank == 0) {
        MUST(btl_flush_timed(me.context, NULL, 0));
        RETRY(btl_send(me.context, me.next, TAG, "x", 1, 0));
        REFUSED(btl_flush_timed(me.context, me.next, 0), -ETIME, "time");
        REFUSED(btl_flush_timed(me.context, NULL, 10), -ETIME, "time");
    }
    quiet_barrier();
    MUST(btl_flush_timed(me.context, me.next, -1));
    UNTIL(me.rank == 0 || arrivals == me.ranks + 1);
}

RANKS_TEST(late_transfers, a_flush_of_one_lost_peer_leaves_the_loss_of_another, .ranks = 3,
           .victims = RANK_BIT(1) | RANK_BIT(2), .silent = RANK_BIT(1) | RANK_BIT(2))
{
    struct errors *errors = record_errors();
    connect_all();
    if (me.rank != 0)
        sleep_for_ever();
    for (int rank = 1; rank < me.ranks; rank++) {
        RETRY(btl_send(me.context, me.peers[rank], TAG, "x", 1, 0));
        MUST(btl_expect(me.context, me.peers[rank], 1));
    }
    kill_rank(1);
    kill_rank(2);
    UNTIL(errors->count == 2);
    CHECK_EQ(btl_flush(me.context, me.peers[1]), -ECONNRESET);
    REFUSED(btl_flush(me.context, NULL), -ECONNRESET, "proc 2");
    MUST(btl_flush(me.context, NULL));
}

/* The error of a call that may be refused at once or fail later. */
#define OUTCOME(status, call)                       \
    do {                                            \
        UNTIL(((status) = (call)) != -EAGAIN);      \
        if ((status) == 0)                          \
            (status) = btl_flush(me.context, NULL); \
    } while (0)

static void use_released_key(void)
{
    if (!(*(const unsigned *)me.plan->data & BTL_REVOCABLE) && !link_is("local"))
        SKIP("the provider may carry out the access, and then decides what a released key does");
    struct exposed exposed = expose(4 * KIB, ALL_ACCESS | *(const unsigned *)me.plan->data, ALLOCATED_MEMORY);
    struct remote old = *exposed.next;
    uint64_t word = 1;
    int status;
    RETRY(btl_put(me.context, me.next, &word, sizeof word, old.address, old.key, 0, NULL));
    withdraw(&exposed);
    barrier();
    OUTCOME(status, btl_put(me.context, me.next, &word, sizeof word, old.address, old.key, 0, NULL));
    CHECK_EQ(status, -EACCES);
    OUTCOME(status, btl_get(me.context, me.next, &word, sizeof word, old.address, old.key, 0, NULL));
    CHECK_EQ(status, -EACCES);
    OUTCOME(status, btl_atomic(me.context, me.next, BTL_ADD, BTL_UINT64, &word, NULL, old.address, old.key, 0, NULL));
    CHECK_EQ(status, -EACCES);
    CHECK(!btl_direct_pointer(me.context, me.next, old.address, old.key));
}

Test(late_transfers, the_key_of_a_released_allocation_is_refused)
{
    RUN_RANKS(use_released_key, .data = &(unsigned){0});
}

Test(late_transfers, the_key_of_a_released_revocable_allocation_is_refused)
{
    RUN_RANKS(use_released_key, .data = &(unsigned){BTL_REVOCABLE});
}

/* Without cross-memory attach, a payload moves only while its sender runs. */
#define SENDER_STOPS .params = "cross_memory=off", .victims = RANK_BIT(1)

/* The buffer is static, because the provider may hold on to it until the module closes. */
static char large[MIB];

static void prepare_to_stop_sender(void)
{
    skip_if_halting_hangs_provider();
    if (link_is("verbs"))
        SKIP("the NIC serves the payload of a stopped sender");
    greet_everyone();
    barrier();
}

static void stop_sender(void)
{
    stop_rank(1);
    set_peer_timeout(50);
}

JOB_TEST(late_transfers, a_blocking_receive_fails_when_its_sender_stops, SENDER_STOPS)
{
    int from = 1;
    size_t size = 0;
    prepare_to_stop_sender();
    if (me.rank == 1)
        FAIL("the send gave %d", btl_job_send(us.job, 0, large, sizeof large));
    CHECK_EQ(btl_job_receive(us.job, &from, NULL, &size, -1), -EMSGSIZE);
    CHECK_EQ(size, sizeof large);
    stop_sender();
    CHECK_EQ(btl_job_receive(us.job, &from, large, &size, -1), -ETIMEDOUT);
    kill_rank(1);
}

JOB_TEST(late_transfers, a_blocking_broadcast_fails_when_its_root_stops, SENDER_STOPS)
{
    prepare_to_stop_sender();
    uint64_t before = counters_of(me.module).packets_received;
    quiet_barrier();
    if (me.rank == 1)
        FAIL("the broadcast gave %d", btl_broadcast(us.team, large, sizeof large, 1, NULL));
    UNTIL(counters_of(me.module).packets_received > before);
    stop_sender();
    CHECK_EQ(btl_broadcast(us.team, large, sizeof large, 1, NULL), -ETIMEDOUT);
    kill_rank(1);
}
