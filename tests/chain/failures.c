/* Runs that are cancelled or fail, and the runs after them. */
#include "support/chains.h"
#include "support/inside.h"

/* Rank 0 sends, and each other rank waits for the one before it and sends on. */
static btl_chain *new_line(void *data, size_t size)
{
    btl_chain *chain = new_chain(1);
    if (me.rank > 0)
        MUST(btl_chain_wait(chain, me.rank - 1, ONE_PIECE(data, size)));
    if (me.rank + 1 < me.ranks)
        MUST(btl_chain_send(chain, me.rank + 1, ONE_PIECE(data, size)));
    return chain;
}

static void check_next_run(btl_chain *line, void *data, size_t size)
{
    fill_pattern(data, size, 99 + me.rank);
    MUST(run_chain(line));
    CHECK_PATTERN(data, size, 99);
    MUST(btl_chain_destroy(line));
}

JOB_TEST(chain_failure, a_cancelled_wait_passes_it_on_and_drops_its_arrival, .ranks = 4)
{
    for (size_t size = 10; size <= LARGE; size *= 30000) {
        struct btl_completion done = {0};
        char *data = new_zeroed(size);
        btl_chain *line = new_line(data, size);
        MUST(btl_chain_cancel(line));
        if (me.rank > 0)
            MUST(btl_chain_start(line, &done));
        if (me.rank == 1)
            MUST(btl_chain_cancel(line));
        if (me.rank > 0)
            REFUSED(FINISH(&done), -ECANCELED, me.rank == 1 ? "cancelled" : "task 0");
        barrier();
        if (me.rank == 0) {
            fill_pattern(data, size, 1);
            int status = run_chain(line);
            CHECK(status == 0 || (size > 10 && status == -ECANCELED));
        }
        barrier();
        CHECK(me.rank == 0 || all_zero(data, size));
        check_next_run(line, data, size);
        free(data);
    }
}

JOB_TEST(chain_failure, a_cancelled_send_is_taken_back, .ranks = 2)
{
    struct btl_completion done = {0};
    char *data = me.rank ? new_zeroed(LARGE) : new_pattern(LARGE, 1);
    btl_chain *line = new_line(data, LARGE);
    if (me.rank == 0) {
        MUST(btl_chain_start(line, &done));
        MUST(btl_chain_cancel(line));
        CHECK_EQ(FINISH(&done), -ECANCELED);
    }
    barrier();
    if (me.rank == 1) {
        CHECK_EQ(run_chain(line), -ECANCELED);
        CHECK(all_zero(data, LARGE));
    }
    check_next_run(line, data, LARGE);
    free(data);
}

JOB_TEST(chain_failure, an_arrival_that_does_not_fit_fails_the_run, .ranks = 3)
{
    for (size_t size = 10; size <= LARGE; size *= 30000) {
        char *data = me.rank ? new_zeroed(size + 1) : new_pattern(size + 1, 1);
        btl_chain *line = new_line(data, size + (me.rank == 0));
        int status = run_chain(line);
        if (me.rank > 0) {
            REFUSED(status, -EMSGSIZE, me.rank == 1 ? "room for" : "rank 1");
            CHECK(all_zero(data, size + 1));
        }
        MUST(btl_chain_destroy(line));
        check_next_run(new_line(data, size), data, size);
        free(data);
    }
}

/* Whichever runs were cancelled, and whenever, a run that succeeds must give the sum of that very run. */
JOB_TEST(chain_failure, cancelling_at_random_keeps_the_ranks_in_step, .ranks = 3)
{
    enum { RUNS = 60 };
    uint64_t seed = me.rank;
    for (size_t count = 2; count <= LARGE; count *= 15000) {
        uint64_t *source = new_zeroed(8 * count), *result = new_zeroed(8 * count);
        btl_chain *chain;
        MUST(btl_allreduce_chain(us.team, source, result, count, BTL_UINT64, BTL_ADD, &chain));
        for (uint64_t run = 1; run <= RUNS; run++) {
            struct btl_completion done = {0};
            bool calm = run % 10 == 0;
            source[0] = source[count - 1] = run;
            MUST(btl_chain_start(chain, &done));
            for (uint64_t steps = splitmix64(&seed) % 8; steps; steps--)
                step(me.context);
            if (!calm && splitmix64(&seed) % 4 == 0)
                MUST(btl_chain_cancel(chain));
            int status = FINISH(&done);
            CHECK_THAT(status == 0 || (status == -ECANCELED && !calm), "run %d gave %d", (int)run, status);
            CHECK(btl_done(&done));
            CHECK(status < 0 || (result[0] == 3 * run && result[count - 1] == 3 * run));
        }
        MUST(btl_chain_destroy(chain));
        free(source);
        free(result);
    }
}

JOB_TEST(chain_failure, a_death_reaches_ranks_that_never_heard_from_the_dead, .ranks = 4, .victims = 1 << 0)
{
    char data[8];
    struct btl_completion done = {0};
    btl_chain *line = new_line(data, sizeof data);
    if (me.rank > 0)
        MUST(btl_chain_start(line, &done));
    step_for(me.context, 5);
    lose_rank(0);
    REFUSED(FINISH(&done), -ECONNRESET, "task 0");
    CHECK_EQ(run_chain(line), -ECONNRESET);
    MUST(btl_chain_destroy(line));
}

JOB_TEST(chain_failure, a_death_frees_a_send_that_waited_for_it, .victims = 1 << 1)
{
    struct btl_completion done = {0};
    void *data;
    btl_chain *chain = new_chain(1);
    MUST(btl_chain_buffer(chain, LARGE, &data));
    MUST(btl_chain_send(chain, 1, ONE_PIECE(data, LARGE)));
    greet_everyone();
    if (me.rank == 0)
        MUST(btl_chain_start(chain, &done));
    lose_rank(1);
    CHECK_EQ(FINISH(&done), -ECONNRESET);
    MUST(btl_chain_destroy(chain));
}

JOB_TEST(chain_failure, a_put_that_fails_sends_the_failure_in_place_of_its_notification, .ranks = 2)
{
    char data[8] = {0};
    btl_region *region;
    MUST(btl_register(me.module, data, sizeof data, BTL_WRITE | BTL_REVOCABLE, &region));
    struct remote remote = remote_of(region, data);
    MUST(btl_deregister(region));
    broadcast(1, &remote, sizeof remote);
    struct btl_block block = block_of(&remote);
    btl_chain *chain = new_chain(1);
    MUST(me.rank ? btl_chain_wait(chain, 0, NULL, 1) : btl_chain_put(chain, 1, ONE_PIECE("x", 1), &block, 0));
    CHECK_EQ(run_chain(chain), -EACCES);
    CHECK(all_zero(data, sizeof data));
    MUST(btl_chain_destroy(chain));
    check_next_run(new_line(data, sizeof data), data, sizeof data);
}

JOB_TEST(chain_failure, a_rank_that_has_left_is_not_waited_for, .rank_params = {[1] = "job_timeout=20ms"})
{
    record_errors();
    greet_everyone();
    if (me.rank == 1) {
        CHECK_EQ(leave_our_job(), -ETIMEDOUT);
        return;
    }
    CHECK_EQ(btl_barrier(us.team, NULL), -ESHUTDOWN);
    leave_our_job();
}

JOB_TEST(chain_failure, a_put_to_a_silent_rank_ends_the_wait, .victims = 1 << 1, .silent = RANK_BIT(1))
{
    /* The buffers are static, because the provider may hold on to them until the module closes.
     * The large one is on the heap, or LeakSanitizer would scan it in every process of every test. */
    enum { SOURCE_SIZE = 16 * MIB };
    static char *source;
    static struct btl_completion done;
    static btl_chain *chain;
    static struct exposed exposed;
    source = calloc(1, SOURCE_SIZE);
    CHECK(source);
    exposed = expose(SOURCE_SIZE, ALL_ACCESS, HEAP_MEMORY);
    greet_everyone();
    barrier();
    quiet_barrier();
    if (me.rank == 1)
        QUIETLY_UNTIL(false);
    struct btl_block block = block_of(exposed.next);
    chain = new_chain(1);
    MUST(btl_chain_put(chain, 1, ONE_PIECE(source, SOURCE_SIZE), &block, 0));
    MUST(btl_chain_wait(chain, 1, ONE_PIECE(source, 0)));
    set_peer_timeout(100);
    MUST(btl_chain_start(chain, &done));
    CHECK_EQ(FINISH(&done), -ETIMEDOUT);
    leave_our_job();
    CHECK(btl_done(&done));
}
