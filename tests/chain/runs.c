/* Starting chains again and again, many at once, and out of step. */
#include "context/context.h"
#include "rcache/fixture.h"
#include "support/chains.h"
#include "support/inside.h"
#include "support/shortage.h"

static void count_call(struct btl_completion *completion)
{
    ++*(int *)completion->data;
}

JOB_TEST(chain_runs, complete_once_and_only_inside_progress, .ranks = 1)
{
    int calls = 0;
    struct btl_completion done = {.callback = count_call, .data = &calls};
    btl_chain *empty = new_chain(1);
    REFUSED(btl_chain_start(empty, NULL), -EINVAL, "NULL");
    MUST(btl_chain_start(empty, &done));
    CHECK(calls == 0 && done.pending == 1);
    MUST(FINISH(&done));
    step_for(me.context, 1);
    CHECK_EQ(calls, 1);
    MUST(btl_chain_destroy(empty));
}

JOB_TEST(chain_runs, keep_the_chain_busy, .ranks = 1)
{
    struct btl_completion done = {0};
    void *buffer;
    btl_chain *chain = new_chain(1);
    MUST(btl_chain_wait(chain, 0, NULL, 1));
    MUST(btl_chain_start(chain, &done));
    REFUSED(btl_chain_start(chain, &done), -EBUSY, "running");
    REFUSED(btl_chain_notify(chain, 0), -EBUSY, "running");
    REFUSED(btl_chain_buffer(chain, 8, &buffer), -EBUSY, "running");
    REFUSED(btl_chain_destroy(chain), -EBUSY, "running");
    CHECK_EQ(done.pending, 1);
    MUST(btl_chain_cancel(chain));
    CHECK_EQ(FINISH(&done), -ECANCELED);
    MUST(btl_chain_notify(chain, 0));
    MUST(btl_chain_destroy(chain));
}

/* Runs the chain with rank `first` starting before the other, so that either the message has arrived before its wait
 * starts, or the wait is in place before the message is sent. */
static void run_in_turn(btl_chain *chain, int first)
{
    struct btl_completion done = {0};
    if (me.rank == first)
        MUST(btl_chain_start(chain, &done));
    if (first == 0)
        step_for(me.context, 1);
    barrier();
    if (me.rank != first)
        MUST(btl_chain_start(chain, &done));
    MUST(FINISH(&done));
    barrier();
}

/* A packet is kept until it is acknowledged, so how many the pools need depends on timing and not on the chain. */
static void grow_the_pool_of_packets(void)
{
    struct btl_fragment *fragments[128];
    for (size_t i = 0; i < COUNT_OF(fragments); i++)
        MUST(btl_fragment_alloc(me.context, &fragments[i]));
    for (size_t i = 0; i < COUNT_OF(fragments); i++)
        MUST(btl_fragment_free(fragments[i]));
    HOLD_CONTEXT;
    for (size_t i = 0; i < COUNT_OF(fragments); i++)
        stock_put(&me.context->worker.transmit.kept, new_zeroed(sizeof(struct kept_packet)));
}

static void restart_without_memory(int first)
{
    if (link_is_shimmed())
        SKIP("the shim reorders packets, and holding an early one allocates");
    if (!link_is("local"))
        need_userfaultfd(); /* with no cache, each run registers its buffer anew */
    char *data = new_zeroed(LARGE + 1008);
    btl_chain *chain = new_transfer(1, 0, data, 8);
    MUST((me.rank ? btl_chain_wait : btl_chain_send)(chain, !me.rank, ONE_PIECE(data + 8, 1000)));
    MUST((me.rank ? btl_chain_wait : btl_chain_send)(chain, !me.rank, ONE_PIECE(data + 1008, LARGE)));
    greet_everyone();
    grow_the_pool_of_packets();
    /* These runs should allocate nothing, so no allocation will fail. shortage_end demands that a series has met an
     * error, so we count one in advance. */
    struct shortage shortage = {.errors = 1};
    for (int run = 0; run < 30; run++) {
        if (run == 15)
            shortage_begin(&shortage);
        if (me.rank == 0)
            fill_pattern(data, LARGE + 1008, run);
        run_in_turn(chain, first);
        CHECK_PATTERN(data, LARGE + 1008, run);
    }
    shortage_end(&shortage, 0);
    CHECK(shortage.over);
    MUST(btl_chain_destroy(chain));
    free(data);
}

JOB_TEST(chain_runs, allocate_nothing_on_a_restart, .params = "cache=on " NO_LEASES)
{
    restart_without_memory(1);
}

JOB_TEST(chain_runs, allocate_nothing_for_early_arrivals, .params = "cache=on " NO_LEASES)
{
    restart_without_memory(0);
}

struct relay {
    btl_chain *chain;
    uint64_t sum, theirs;
    int runs;
};

static void start_again(struct btl_completion *completion)
{
    struct relay *relay = completion->data;
    MUST(completion->status);
    if (++relay->runs < 50)
        MUST(btl_chain_start(relay->chain, completion));
}

JOB_TEST(chain_runs, start_again_from_their_callback, .ranks = 2)
{
    struct relay relay = {new_chain(1), .sum = 1 + 2 * me.rank};
    struct btl_completion done = {.callback = start_again, .data = &relay};
    MUST(btl_chain_send(relay.chain, !me.rank, ONE_PIECE(&relay.sum, 8)));
    MUST(btl_chain_wait(relay.chain, !me.rank, ONE_PIECE(&relay.theirs, 8)));
    MUST(
        btl_chain_calc(relay.chain, &(struct btl_calc){BTL_ADD, BTL_UINT64, 1, &relay.sum, &relay.sum, &relay.theirs}));
    MUST(btl_chain_start(relay.chain, &done));
    UNTIL(relay.runs == 50);
    CHECK_EQ(relay.sum, UINT64_C(4) << 49);
    MUST(btl_chain_destroy(relay.chain));
}

static void run_many_at_once(void)
{
    enum { CHAINS = 150 };
    struct {
        btl_chain *chain;
        char *out, *in;
        size_t size;
    } all[CHAINS];
    uint64_t shared_seed = 8, own_seed = me.rank;
    for (uint32_t i = 0; i < CHAINS; i++) {
        size_t size = all[i].size = splitmix64(&shared_seed) % (i % 10 ? 3000 : LARGE);
        all[i].chain = new_chain(i * 0x1000001);
        MUST(btl_chain_buffer(all[i].chain, size, (void **)&all[i].out));
        MUST(btl_chain_buffer(all[i].chain, size, (void **)&all[i].in));
        MUST(btl_chain_send(all[i].chain, rank_ahead(1), ONE_PIECE(all[i].out, size)));
        MUST(btl_chain_wait(all[i].chain, rank_ahead(-1), ONE_PIECE(all[i].in, size)));
    }
    for (size_t round = 0; round < 3; round++) {
        struct btl_completion done = {0};
        size_t first = splitmix64(&own_seed), stride = (size_t[]){1, 7, 149}[(me.rank + round) % 3];
        for (size_t turn = 0; turn < CHAINS; turn++) {
            size_t i = (first % CHAINS + turn * stride) % CHAINS;
            fill_pattern(all[i].out, all[i].size, round * CHAINS + i);
            MUST(btl_chain_start(all[i].chain, &done));
        }
        MUST(FINISH(&done));
        for (size_t i = 0; i < CHAINS; i++)
            CHECK_PATTERN(all[i].in, all[i].size, round * CHAINS + i);
    }
    for (size_t i = 0; i < CHAINS; i++)
        MUST(btl_chain_destroy(all[i].chain));
}

JOB_TEST(chain_runs, of_many_chains_do_not_mix, .ranks = 3)
{
    run_many_at_once();
}

JOB_TEST(chain_runs, of_many_chains_share_the_smallest_pools, .params = SMALLEST_POOLS)
{
    run_many_at_once();
}

JOB_TEST(chain_runs, ahead_of_a_chain_yet_to_be_built_are_kept_and_then_held_back, .params = NO_LEASES)
{
    enum { RUNS = 1200, SIZE = 1000 };
    atomic_int *ahead = me.scratch;
    char data[SIZE];
    if (me.rank == 1) {
        UNTIL(*ahead > 20);
        step_for(me.context, 50);
        CHECK(*ahead < RUNS / 2);
    }
    btl_chain *chain = new_transfer(1, 0, data, SIZE);
    for (int run = 0; run < RUNS; run++) {
        if (me.rank == 0)
            fill_pattern(data, SIZE, run);
        MUST(run_chain(chain));
        CHECK_PATTERN(data, SIZE, run);
        *ahead += me.rank == 0;
    }
    MUST(btl_chain_destroy(chain));
}
