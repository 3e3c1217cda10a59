/* What a module tells of the things that wait: btl_list_pending, btl_dump, the counters, and stall_report. */
#include "support/output.h"
#include "support/shell.h"
#include "support/waits.h"
#include "tag/fixture.h"
#include <pthread.h>

/* The text lasts until the next call. */
static const char *dumped(void)
{
    static char *text;
    size_t size;
    free(text);
    FILE *stream = open_memstream(&text, &size);
    MUST(btl_dump(me.module, stream));
    fclose(stream);
    return text;
}

static void check_depths(uint64_t posted, uint64_t unmatched)
{
    struct btl_counters counters = {.size = sizeof counters};
    MUST(btl_get_counters(me.module, &counters));
    CHECK_EQ(counters.posted_receives, posted);
    CHECK_EQ(counters.unmatched_messages, unmatched);
}

RANKS_TEST(pending, the_dump_shows_both_sides_of_a_wrong_tag, .ranks = 2)
{
    struct transfer send, receive;
    struct btl_completion in_vain = {0};
    if (me.rank == 1) {
        start_send(&send, me.next, 0x5678, 5, BTL_TAG_SYNC, 0);
        CHECK_CONTAINS(dumped(), "  waiting send to proc 0, tag 0x5678, 5 bytes\n");
        barrier();
        MUST(END(&send));
    } else {
        MUST(btl_tag_receive(TAGGED, me.next, 0x1234, EXACT, NULL, 0, NULL, 0, &in_vain));
        MUST(btl_tag_receive(TAGGED, NULL, 0x100, 0xf00, NULL, 0, NULL, 0, &in_vain));
        await_unexpected(me.next, 0x5678);
        CHECK_CONTAINS(dumped(), "  posted receive from proc 1, tag 0x1234, 0 bytes\n");
        CHECK_CONTAINS(dumped(), "  posted receive from anyone, tag 0x100 under mask 0xf00, 0 bytes\n");
        CHECK_CONTAINS(dumped(), "  unmatched message from proc 1, tag 0x5678, 5 bytes\n");
        check_depths(2, 1);
        CHECK_EQ(btl_tag_cancel(TAGGED, &in_vain), 2);
        CHECK_EQ(btl_wait(TAGGED, &in_vain, -1), -ECANCELED);
        barrier();
        start_receive(&receive, me.next, 0x5678, EXACT, 5);
        END_RECEIVE(&receive, 5, 0);
    }
    check_depths(0, 0);
    CHECK(!strstr(dumped(), "tag 0x"));
}

RANKS_TEST(pending, the_dump_shows_a_message_whose_sender_has_stalled, .params = "cross_memory=off operations=1",
           .silent = RANK_BIT(0) | RANK_BIT(1))
{
    struct transfer transfer;
    if (me.rank == 1)
        start_send(&transfer, me.next, 7, 4 << 20, 0, 0);
    else
        await_unexpected(me.next, 7);
    barrier();
    quiet_barrier();
    if (me.rank == 0) {
        start_receive(&transfer, me.next, 7, EXACT, 4 << 20);
        CHECK_CONTAINS(dumped(), "  arriving message from proc 1, tag 0x7, 4194304 bytes\n");
    }
    quiet_barrier();
    MUST(END(&transfer));
}

static void count_in_order(const struct btl_pending *pending, void *data)
{
    uint64_t *counts = data;
    CHECK(pending->peer == me.next && pending->tag % 1000 == counts[pending->kind]++);
}

RANKS_TEST(pending, long_queues_are_listed_whole_and_dumped_in_part, .ranks = 1)
{
    enum { COUNT = 1000 };
    struct btl_completion in_vain = {0};
    uint64_t counts[BTL_PENDING_COLLECTIVE + 1] = {0};
    for (uint64_t tag = 0; tag < COUNT; tag++) {
        MUST(btl_tag_receive(TAGGED, me.next, COUNT + tag, EXACT, NULL, 0, NULL, 0, &in_vain));
        MUST(btl_tag_send(TAGGED, me.next, tag, NULL, 0, 0, NULL));
    }
    await_unexpected(me.next, COUNT - 1);
    check_depths(COUNT, COUNT);
    MUST(btl_list_pending(me.module, count_in_order, counts));
    CHECK(counts[BTL_PENDING_RECEIVE] == COUNT && counts[BTL_PENDING_MESSAGE] == COUNT);
    CHECK_CONTAINS(dumped(), "  and 984 more posted receives\n  and 984 more unmatched messages\n");
    CHECK(strlen(dumped()) < 4 * KIB);
    CHECK_EQ(btl_tag_cancel(TAGGED, &in_vain), COUNT);
    CHECK_EQ(btl_wait(TAGGED, &in_vain, -1), -ECANCELED);
}

RANKS_TEST(pending, the_depths_cover_every_receiver, .ranks = 1, .params = "receivers=2")
{
    struct btl_completion in_vain = {0};
    btl_context *second = btl_tag_context_at(me.module, 1);
    MUST(btl_tag_receive(second, NULL, 9, EXACT, NULL, 0, NULL, 0, &in_vain));
    check_depths(1, 0);
    CHECK_CONTAINS(strstr(dumped(), "\ncontext 1"), "posted receive from anyone, tag 0x9");
    CHECK_EQ(btl_tag_cancel(second, &in_vain), 1);
    CHECK_EQ(btl_wait(second, &in_vain, -1), -ECANCELED);
}

/* The team's order is the reverse of the job's, so that a rank differs from its proc. */
JOB_TEST(pending, the_dump_names_a_running_collective_and_whom_it_lacks, .ranks = 2)
{
    btl_team *team;
    struct btl_completion done = {0};
    double sum = 0;
    MUST(btl_team_create(us.job, (const int[]){1, 0}, 2, &team));
    if (me.rank == 1)
        barrier();
    MUST(btl_allreduce(team, &sum, &sum, 1, BTL_DOUBLE, BTL_ADD, &done));
    if (me.rank == 0) {
        CHECK_CONTAINS(dumped(), "  allreduce on team 0x");
        CHECK_CONTAINS(dumped(), " of 2 ranks waits for rank 0, proc 1\n");
        check_depths(0, 0);
        barrier();
    }
    MUST(FINISH(&done));
    CHECK(!strstr(dumped(), "allreduce"));
    MUST(btl_team_destroy(team));
}

struct stalls {
    atomic_int count;
    const char *wanted;
};

static void note_collective(const struct btl_pending *pending, void *data)
{
    struct stalls *stalls = data;
    if (pending->kind == BTL_PENDING_COLLECTIVE && strcmp(pending->name, stalls->wanted) == 0 &&
        pending->team == us.team && pending->rank == 1 && btl_endpoint_proc(pending->peer) == 1)
        stalls->count++;
}

static void list_on_stall(btl_module *module, double seconds, void *data)
{
    CHECK(module == me.module && seconds >= 0.05);
    MUST(btl_list_pending(module, note_collective, data));
}

/* The first collective learns the hosts by a chain, and on one host the second waits at a board. */
JOB_TEST(pending, a_stall_in_a_blocking_call_reaches_the_handler, .params = "stall_report=50ms")
{
    static const enum wait waits[] = {IN_BARRIER, IN_ALLREDUCE, IN_RECEIVE};
    static const char *const names[] = {"barrier", "allreduce", "btl_job_receive"};
    struct stalls *stalls = me.scratch;
    for (size_t i = 0; i < COUNT_OF(waits); i++) {
        stalls[i].wanted = names[i];
        MUST(btl_set_stall_handler(me.module, list_on_stall, &stalls[i]));
        quiet_barrier();
        if (me.rank == 1)
            QUIETLY_UNTIL(stalls[i].count);
        if (me.rank == 1 && waits[i] == IN_RECEIVE)
            MUST(btl_job_send(us.job, 0, NULL, 0));
        else
            MUST(WAIT_IN(waits[i], 1, NULL));
    }
    MUST(btl_set_stall_handler(me.module, NULL, NULL));
}

static void count_stall(btl_module *module, double seconds, void *count)
{
    (void)module, (void)seconds;
    ++*(atomic_int *)count;
}

static void *receive_from_self(void *unused)
{
    MUST(btl_tag_receive(TAGGED, me.next, 1, EXACT, NULL, 0, NULL, 0, NULL));
    return unused;
}

RANKS_TEST(threads_pending, each_thread_that_stalls_is_reported_once, .ranks = 1, .params = "stall_report=20ms")
{
    pthread_t threads[3];
    static atomic_int count;
    MUST(btl_set_stall_handler(me.module, count_stall, &count));
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        CHECK_EQ(pthread_create(&threads[i], NULL, receive_from_self, NULL), 0);
    QUIETLY_UNTIL(count >= 3);
    btl_wait(TAGGED, NULL, 100);
    CHECK_EQ(count, 3);
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        MUST(btl_tag_send(TAGGED, me.next, 1, NULL, 0, 0, NULL));
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        pthread_join(threads[i], NULL);
}

/* A wait that loses its core may run out of time before it sees that it has stalled, so the loop tries again. */
RANKS_TEST(pending, a_stall_with_no_handler_prints_the_dump, .ranks = 1, .params = "stall_report=1ms")
{
    struct btl_completion in_vain = {0};
    const char *output;
    MUST(btl_tag_receive(TAGGED, NULL, 0x1234, EXACT, NULL, 0, NULL, 0, &in_vain));
    do {
        catch_output();
        CHECK_EQ(btl_wait(TAGGED, &in_vain, 500), -ETIME);
    } while (!*(output = caught_output()));
    CHECK_CONTAINS(output, "a call has waited for ");
    CHECK_CONTAINS(output, "posted receive from anyone, tag 0x1234");
    CHECK_EQ(btl_tag_cancel(TAGGED, &in_vain), 1);
    CHECK_EQ(btl_wait(TAGGED, &in_vain, -1), -ECANCELED);
}
