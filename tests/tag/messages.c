/* btl_job_send and btl_job_receive. */
#include "support/crew.h"
#include "support/joined.h"
#include "support/victim.h"

static void send_pattern(int rank, size_t size, uint64_t seed)
{
    void *data = new_pattern(size, seed);
    MUST(btl_job_send(us.job, rank, data, size));
    memset(data, 0, size);
    free(data);
}

static void receive_pattern(int rank, size_t size, uint64_t seed)
{
    size_t room = size + 8;
    char *data = new_zeroed(room);
    MUST(btl_job_receive(us.job, &rank, data, &room, -1));
    CHECK_EQ(room, size);
    CHECK_PATTERN(data, size, seed);
    CHECK(all_zero(data + size, 8));
    free(data);
}

static void pass_every_size(void)
{
    size_t eager = me.attributes.max_eager;
    size_t sizes[] = {0, 1, 8, 255, eager - 1, eager, eager + 1, 3, 128 * KIB, 0, 3 * MIB + 5};
    for (int sender = 0; sender < 2; sender++)
        for (size_t i = 0; i < COUNT_OF(sizes); i++)
            (me.rank == sender ? send_pattern : receive_pattern)(!me.rank, sizes[i], i);
}

JOB_TEST(job_messages, of_any_size_arrive_in_order, .flags = BTL_OPEN_ONE_THREAD)
{
    pass_every_size();
}

JOB_TEST(job_messages, pass_through_the_smallest_pools, .params = SMALLEST_POOLS " cross_memory=off")
{
    pass_every_size();
}

JOB_TEST(job_messages, reach_the_sender_itself, .ranks = 1)
{
    send_pattern(0, 100, 1);
    send_pattern(0, me.attributes.max_eager, 2);
    receive_pattern(BTL_ANY_RANK, 100, 1);
    receive_pattern(0, me.attributes.max_eager, 2);
}

JOB_TEST(job_messages, need_no_more_from_a_sender_that_has_returned, .ranks = 2)
{
    size_t sizes[] = {8, 8, 8, 2000, me.attributes.max_eager, 200 * KIB};
    for (size_t count = 1; count <= COUNT_OF(sizes); count++) {
        for (size_t i = 0; i < count; i++)
            (me.rank == 0 ? send_pattern : receive_pattern)(!me.rank, sizes[i], i);
        if (me.rank == 0)
            quiet_barrier();
        else
            barrier();
    }
}

JOB_TEST(job_messages, come_from_any_rank_each_in_its_order, .ranks = 4)
{
    enum { EACH = 40, LARGE = 70000 };
    int next[MAX_RANKS] = {0};
    char *data = new_zeroed(LARGE);
    for (int i = 0; i < EACH && me.rank; i++)
        send_pattern(0, i % 8 == 7 ? LARGE : i, 100 * me.rank + i);
    for (int i = 0; i < EACH * (me.ranks - 1) && me.rank == 0; i++) {
        int rank = BTL_ANY_RANK;
        size_t size = LARGE;
        MUST(btl_job_receive(us.job, &rank, data, &size, -1));
        int number = next[rank]++;
        CHECK_EQ(size, number % 8 == 7 ? LARGE : number);
        CHECK_PATTERN(data, size, 100 * rank + number);
    }
    free(data);
}

JOB_TEST(job_messages, from_one_rank_pass_those_from_another, .ranks = 3)
{
    if (me.rank == 1)
        send_pattern(0, 10, 1);
    barrier();
    if (me.rank == 2)
        send_pattern(0, 20, 2);
    if (me.rank == 0) {
        receive_pattern(2, 20, 2);
        receive_pattern(BTL_ANY_RANK, 10, 1);
    }
}

JOB_TEST(job_messages, stay_queued_when_there_is_no_room, .ranks = 2)
{
    for (size_t sent = 100; sent < MIB; sent *= 1000) {
        if (me.rank == 1) {
            send_pattern(0, sent, 1);
            continue;
        }
        for (int try = 0; try < 2; try++) {
            char small[99] = {0};
            int rank = try ? 1 : BTL_ANY_RANK;
            size_t size = sizeof small;
            REFUSED(btl_job_receive(us.job, &rank, small, &size, -1), -EMSGSIZE, "room for 99");
            CHECK(rank == 1 && size == sent && all_zero(small, sizeof small));
        }
        receive_pattern(1, sent, 1);
    }
}

JOB_TEST(job_messages, are_not_lost_to_a_receive_that_timed_out, .ranks = 2)
{
    char byte;
    double start = now();
    CHECK_EQ(btl_job_receive(us.job, &(int){!me.rank}, &byte, &(size_t){1}, 0), -ETIME);
    CHECK_EQ(btl_job_receive(us.job, &(int){BTL_ANY_RANK}, &byte, &(size_t){1}, 20), -ETIME);
    CHECK(now() - start >= 0.02);
    barrier();

    /* With a timeout of 0, many receives expire just as their message begins to move. */
    char *data = new_zeroed(100 * KIB);
    for (size_t i = 0; i < 30; i++) {
        size_t size = 100 * KIB;
        int status = 0;
        if (me.rank == 1) {
            send_pattern(0, i % 2 ? size : i, i);
            continue;
        }
        QUIETLY_UNTIL((status = btl_job_receive(us.job, &(int){1}, data, &size, 0)) != -ETIME);
        MUST(status);
        CHECK_EQ(size, i % 2 ? 100 * KIB : i);
        CHECK_PATTERN(data, size, i);
    }
    free(data);
}

JOB_TEST(job_messages, hold_back_a_sender_that_is_far_ahead, .params = NO_LEASES)
{
    enum { COUNT = 1200, SIZE = 1000 };
    atomic_int *sent = me.scratch;
    if (me.rank == 0) {
        UNTIL(*sent > 50);
        step_for(me.context, 50);
        CHECK(*sent < COUNT / 2);
    }
    for (int i = 0; i < COUNT; i++) {
        (me.rank ? send_pattern : receive_pattern)(!me.rank, SIZE, i);
        *sent += me.rank;
    }
}

JOB_TEST(job_messages, that_are_small_and_beyond_the_budget_still_pack, .params = NO_LEASES)
{
    enum { COUNT = 6000 };
    static uint64_t words[COUNT];
    struct btl_completion done = {0};
    btl_chain *chain;
    MUST(btl_chain_create(us.team, 0, &chain));
    for (uint64_t i = 0; i < COUNT; i++) {
        words[i] = me.rank ? 0 : ~i;
        struct iovec halves[] = {{&words[i], 3}, {(char *)&words[i] + 3, 5}}, whole = {&words[i], 8};
        MUST(me.rank ? btl_chain_wait(chain, 0, &whole, 1)
                     : btl_chain_send(chain, 1, i % 2 ? halves : &whole, 1 + i % 2));
    }
    if (me.rank == 1)
        barrier();
    MUST(btl_chain_start(chain, &done));
    if (me.rank == 0) {
        step_for(me.context, 20);
        CHECK(!btl_done(&done));
        barrier();
    }
    MUST(FINISH(&done));
    for (uint64_t i = 0; i < COUNT; i++)
        CHECK_EQ(words[i], ~i);
    CHECK(counters_of(me.module).packets_sent < COUNT / 2 || me.rank == 0);
    MUST(btl_chain_destroy(chain));
}

JOB_TEST(job_messages, refuse_bad_arguments, .ranks = 1)
{
    char byte;
    REFUSED(btl_job_send(us.job, 1, "x", 1), -EINVAL, "no rank 1");
    REFUSED(btl_job_send(us.job, BTL_ANY_RANK, "x", 1), -EINVAL, "no rank -1");
    REFUSED(btl_job_send(us.job, 0, NULL, 1), -EINVAL, "NULL");
    REFUSED(btl_job_receive(us.job, &(int){-2}, &byte, &(size_t){1}, 0), -EINVAL, "no rank -2");
    REFUSED(btl_job_receive(us.job, &(int){0}, NULL, &(size_t){1}, 0), -EINVAL, "NULL");
    REFUSED(btl_job_receive(us.job, NULL, &byte, &(size_t){1}, 0), -EINVAL, "NULL");
    REFUSED(btl_job_receive(us.job, &(int){0}, &byte, NULL, 0), -EINVAL, "NULL");
}

JOB_TEST(job_messages, from_a_dead_rank_end_with_its_status, .victims = 1 << 1)
{
    if (me.rank == 1) {
        send_pattern(0, 10, 1);
        MUST(btl_flush(me.context, NULL));
    }
    lose_rank(1);
    receive_pattern(1, 10, 1);
    CHECK_EQ(btl_job_receive(us.job, &(int){1}, NULL, &(size_t){0}, -1), -ECONNRESET);
    CHECK_EQ(btl_job_send(us.job, 1, "x", 1), -ECONNRESET);
}

/* Rank 0 makes no progress for a while, so the send could end before rank 0 has seen the hello. */
JOB_TEST(job_messages, that_come_first_outlive_their_sender, .victims = 1 << 1, .silent = RANK_BIT(0) | RANK_BIT(1))
{
    atomic_bool *has_returned = me.scratch;
    if (!link_is("local"))
        SKIP("on the fabric a death breaks the connection");
    quiet_barrier();
    if (me.rank == 1) {
        send_pattern(0, 10, 1);
        *has_returned = true;
        sleep_for_ever();
    }
    step_for(NULL, 100);
    UNTIL(*has_returned);
    kill_rank(1);
    receive_pattern(1, 10, 1);
}

JOB_TEST(job_messages, that_are_large_fail_when_the_receiver_dies, .victims = 1 << 1)
{
    greet_everyone();
    lose_rank(1);
    void *data = new_zeroed(MIB);
    CHECK_EQ(btl_job_send(us.job, 1, data, MIB), -ECONNRESET);
    leave_our_job();
    free(data);
}

JOB_TEST(job_messages, from_a_rank_that_died_unheard_of_give_an_error, .victims = 1 << 1)
{
    lose_rank(1);
    CHECK_EQ(btl_job_receive(us.job, &(int){1}, NULL, &(size_t){0}, -1), -ECONNRESET);
}

JOB_TEST(job_messages, from_any_rank_tell_of_a_death_once, .ranks = 3, .victims = 1 << 2)
{
    greet_everyone();
    lose_rank(2);
    REFUSED(btl_job_receive(us.job, &(int){BTL_ANY_RANK}, NULL, &(size_t){0}, -1), -ECONNRESET, "2");
    CHECK_EQ(btl_job_receive(us.job, &(int){BTL_ANY_RANK}, NULL, &(size_t){0}, 5), -ETIME);
    barrier();
    send_pattern(!me.rank, 10, 1);
    receive_pattern(BTL_ANY_RANK, 10, 1);
}

JOB_TEST(job_messages, from_a_silent_rank_end_after_peer_timeout, .params = "peer_timeout=300ms", .victims = 1 << 1,
         .silent = RANK_BIT(1))
{
    quiet_barrier();
    if (me.rank == 1)
        QUIETLY_UNTIL(false);
    CHECK_EQ(btl_job_receive(us.job, &(int){1}, NULL, &(size_t){0}, -1), -ETIMEDOUT);
    leave_our_job();
}

enum { TALKERS = 4, EACH_TALKS = 50 };

static atomic_int times_heard[TALKERS / 2 * EACH_TALKS];

static void talk(int index)
{
    int *words = new_zeroed(80 * KIB);
    for (int i = 0; i < EACH_TALKS; i++) {
        if (index % 2) {
            *words = index / 2 * EACH_TALKS + i;
            MUST(btl_job_send(us.job, !me.rank, words, i % 5 ? sizeof *words : 80 * KIB));
        } else {
            MUST(btl_job_receive(us.job, &(int){index ? BTL_ANY_RANK : !me.rank}, words, &(size_t){80 * KIB}, -1));
            times_heard[*words]++;
        }
    }
    free(words);
}

JOB_TEST(threads_job, send_and_receive_at_once, .ranks = 2)
{
    run_crew(TALKERS, talk);
    for (size_t i = 0; i < COUNT_OF(times_heard); i++)
        CHECK_EQ(times_heard[i], 1);
}

JOB_TEST(job_messages, from_any_rank_tell_of_a_neighbour_that_died_unheard_of, .ranks = 3, .victims = 1 << 2)
{
    int status;
    lose_rank(2);
    /* One rank waits, and the other only polls. */
    while ((status = btl_job_receive(us.job, &(int){BTL_ANY_RANK}, NULL, &(size_t){0}, me.rank - 1)) == -ETIME)
        step(NULL);
    REFUSED(status, -ECONNRESET, "2");
}
