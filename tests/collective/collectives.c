/* The collectives against a serial result. */
#include "support/crew.h"
#include "support/serial.h"
#include "trial.h"

/* An allreduce uses the ring algorithm from this many doubles for each rank. */
#define RING_COUNT (2 * KIB)

enum form { BLOCKING, WITH_COMPLETION, PERSISTENT, FORMS };

/* Runs the trial in one form. The forms that reuse what their first run built run twice. */
static void try_form(struct trial trial, enum form form)
{
    btl_chain *chain = NULL;
    for (int run = 0; run < (form == WITH_COMPLETION ? 1 : 2); run++) {
        struct btl_completion done = {0};
        load_trial(&trial, run);
        if (form == PERSISTENT && !chain)
            chain = build_trial(&trial);
        MUST(chain ? btl_chain_start(chain, &done) : call_trial(&trial, form == BLOCKING ? NULL : &done));
        MUST(FINISH(&done));
        check_trial(&trial);
    }
    if (chain)
        MUST(btl_chain_destroy(chain));
    free_trial(&trial);
}

/* Returns a count so large that a reduction uses the ring, with unequal shares, and that blocks go directly to their
 * ranks. */
static size_t large_count(enum kind kind, int ranks)
{
    return kind >= ALLGATHER ? 1100 : RING_COUNT * ranks + ranks / 2;
}

static void try_everything(btl_team *team)
{
    int ranks = btl_team_size(team), turn = 0;
    for (enum kind kind = BARRIER; kind < KINDS; kind++) {
        for (int variant = 0; variant < (kind == BARRIER ? 1 : 2); variant++) {
            struct trial trial = {team, kind, 3, BTL_INT64, BTL_ADD, .in_place = variant};
            for (enum form form = BLOCKING; form < FORMS; form++) {
                trial.root = turn++ % ranks;
                try_form(trial, form);
            }
            trial.count = large_count(kind, ranks);
            try_form(trial, (ranks + kind + variant) % FORMS);
        }
        try_form((struct trial){.team = team, .kind = kind}, WITH_COMPLETION);
    }
}

static void try_everything_on_the_job(void)
{
    try_everything(us.team);
}

static void join_and_try_everything(void)
{
    run_in_job(try_everything_on_the_job);
}

#define AT_RANKS(suite, count)                                                     \
    Test(suite, match_a_serial_result_at_##count)                                  \
    {                                                                              \
        RUN_RANKS(join_and_try_everything, .ranks = (count), .start = START_BARE); \
    }

AT_RANKS(collectives, 1)
AT_RANKS(collectives, 2)
AT_RANKS(collectives, 3)
AT_RANKS(slow_collectives, 4)
AT_RANKS(slow_collectives, 5)
AT_RANKS(slow_collectives, 6)
AT_RANKS(slow_collectives, 7)
AT_RANKS(slow_collectives, 8)
AT_RANKS(slow_collectives, 9)
AT_RANKS(slow_collectives, 16)

JOB_TEST(collectives, run_on_two_teams_side_by_side, .ranks = 5, .flags = BTL_OPEN_ONE_THREAD)
{
    btl_team *team;
    MUST(btl_team_create(us.job, me.rank % 2 ? (int[]){3, 1} : (int[]){2, 4, 0}, me.rank % 2 ? 2 : 3, &team));
    try_everything(team);
    MUST(btl_team_destroy(team));
}

JOB_TEST(collectives, reduce_every_type_with_every_op, .ranks = 3)
{
    for (enum btl_type type = BTL_INT8; type <= BTL_DOUBLE; type++)
        for (enum btl_op op = BTL_ADD; op <= BTL_PRODUCT; op++)
            if (has_calc(op, type))
                try_form((struct trial){us.team, REDUCE + (type + op) % 2, 67, type, op, .root = 1}, WITH_COMPLETION);
}

JOB_TEST(collectives, pass_blocks_on_either_side_of_each_limit, .ranks = 3, .params = SMALLEST_POOLS)
{
    size_t sizes[] = {1, 256, 257, me.attributes.max_eager, me.attributes.max_eager + 1};
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        for (enum kind kind = BROADCAST; kind < KINDS; kind++)
            try_form((struct trial){us.team, kind, sizes[i], BTL_UINT8, BTL_ADD, .in_place = i % 2}, WITH_COMPLETION);
}

JOB_TEST(collectives, a_barrier_holds_everyone_for_the_last, .ranks = 3)
{
    atomic_int *entered = me.scratch;
    for (int late = 0; late < me.ranks; late++) {
        if (me.rank == late)
            step_for(me.context, 10);
        ++*entered;
        MUST(btl_barrier(us.team, NULL));
        CHECK(*entered >= (late + 1) * me.ranks);
    }
}

enum { MIXED = 4 * KINDS };

static void start_a_mix(btl_team *team, struct trial trials[MIXED], struct btl_completion *done)
{
    int ranks = btl_team_size(team);
    for (int i = 0; i < MIXED; i++) {
        size_t count = i / KINDS == 1 ? large_count(i % KINDS, ranks) : 5;
        trials[i] = (struct trial){team, i % KINDS, count, BTL_DOUBLE, BTL_ADD, i % ranks, .in_place = i / KINDS == 2};
        load_trial(&trials[i], i);
        MUST(call_trial(&trials[i], done));
    }
}

static void check_the_mix(struct trial trials[MIXED])
{
    for (int i = 0; i < MIXED; i++) {
        check_trial(&trials[i]);
        free_trial(&trials[i]);
    }
}

JOB_TEST(collectives, many_run_at_once_beside_a_blocking_one, .ranks = 4)
{
    struct trial trials[MIXED];
    struct btl_completion done = {0};
    start_a_mix(us.team, trials, &done);
    try_form((struct trial){us.team, ALLTOALL, 5, .type = BTL_INT32}, BLOCKING);
    MUST(FINISH(&done));
    check_the_mix(trials);
}

JOB_TEST(collectives, give_the_same_bits_on_every_rank_and_run, .ranks = 5)
{
    for (size_t count = 100; count < 100000; count *= 120) {
        double *source = new_zeroed(8 * count), *result = new_zeroed(8 * count);
        uint64_t seed = me.rank, first = 0;
        /* The terms differ so much in size that each order of adding them rounds differently. */
        for (size_t i = 0; i < count; i++)
            source[i] = (double)(int64_t)splitmix64(&seed) / (double)(UINT64_C(3) << splitmix64(&seed) % 40);
        for (int run = 0; run < me.ranks; run++) {
            uint64_t digest = 0, digests[MAX_RANKS];
            memcpy(result, source, 8 * count);
            if (run == me.rank)
                step_for(me.context, 2);
            MUST(btl_allreduce(us.team, run % 2 ? result : source, result, count, BTL_DOUBLE, BTL_ADD, NULL));
            for (size_t i = 0; i < count; i++) {
                memcpy(&seed, &result[i], 8);
                seed ^= digest;
                digest = splitmix64(&seed);
            }
            allgather(&digest, digests, sizeof digest);
            first = run ? first : digests[0];
            CHECK_EQ(digest, first);
        }
        free(source);
        free(result);
    }
}

JOB_TEST(collectives, refuse_bad_arguments_and_go_on, .ranks = 2)
{
    double value = 1;
    struct btl_completion done = {0};
    REFUSED(btl_barrier(NULL, NULL), -EINVAL, "team");
    REFUSED(btl_barrier_chain(us.team, NULL), -EINVAL, "chain");
    if (me.rank == 0) {
        REFUSED(btl_broadcast(us.team, &value, 8, 2, &done), -EINVAL, "no rank 2");
        REFUSED(btl_broadcast(us.team, NULL, 8, 0, NULL), -EINVAL, "NULL");
        REFUSED(btl_reduce(us.team, &value, NULL, 1, BTL_DOUBLE, BTL_ADD, 0, &done), -EINVAL, "NULL");
        REFUSED(btl_allreduce(us.team, &value, &value, 1, BTL_DOUBLE, BTL_XOR, &done), -EINVAL, "bitwise");
        REFUSED(btl_allreduce(us.team, &value, &value, 1, BTL_INT64, BTL_SWAP, NULL), -EINVAL, "swap");
        REFUSED(btl_allgather(us.team, &value, &value, SIZE_MAX / 2, &done), -EINVAL, "size");
        REFUSED(btl_alltoall(us.team, NULL, &value, 4, NULL), -EINVAL, "NULL");
    }
    CHECK_EQ(done.pending, 0);
    MUST(btl_allreduce(us.team, &value, &value, 1, BTL_DOUBLE, BTL_ADD, &done));
    MUST(FINISH(&done));
    CHECK(value == 2);
}

static void try_to_broadcast(const struct btl_message *message, void *tried)
{
    (void)message;
    REFUSED(btl_broadcast(us.team, &(int){0}, sizeof(int), 0, NULL), -EDEADLK, "handler");
    *(atomic_bool *)tried = true;
}

JOB_TEST(collectives, a_handler_that_is_refused_spares_the_one_that_is_running, .ranks = 2)
{
    atomic_bool *tried = me.scratch;
    int sum = 0;
    MUST(btl_set_handler(me.module, 1, try_to_broadcast, tried));
    if (me.rank == 0)
        RETRY(btl_send(me.context, btl_self(me.module), 1, NULL, 0, 0));
    else
        UNTIL(*tried);
    MUST(btl_allreduce(us.team, &(int){1 + me.rank}, &sum, 1, BTL_INT32, BTL_ADD, NULL));
    CHECK_EQ(sum, 3);
}

JOB_TEST(collectives, fail_wherever_the_result_depends_on_a_dead_rank, .ranks = 5, .victims = 1 << 3)
{
    MUST(btl_barrier(us.team, NULL));
    lose_rank(3);
    for (int i = 0; i < 2 * KINDS; i++) {
        enum kind kind = i / 2;
        struct btl_completion done = {0};
        struct trial trial = {us.team,    kind,    i % 2 ? large_count(kind, me.ranks) : 1,
                              BTL_DOUBLE, BTL_ADD, .root = kind == BROADCAST ? 3 : 0};
        load_trial(&trial, 0);
        int status = call_trial(&trial, i % 3 ? NULL : &done);
        status = status ? status : FINISH(&done);
        CHECK_THAT(status == -ECONNRESET || (status == 0 && kind == REDUCE && me.rank != 0), "kind %d gave %d", kind,
                   status);
        CHECK(btl_done(&done));
        free_trial(&trial);
    }
}

JOB_TEST(threads_collectives, finish_while_every_rank_computes, .ranks = 3)
{
    struct trial trial = {us.team, ALLREDUCE, large_count(ALLREDUCE, me.ranks), BTL_DOUBLE, .op = BTL_ADD};
    struct btl_completion done = {0};
    load_trial(&trial, 0);
    btl_chain *chain = build_trial(&trial);
    MUST(btl_chain_start(chain, &done));
    /* The completion would finish only in the program's own progress. btl_chain_destroy makes no progress and succeeds
     * once the run has ended, so we poll with that. */
    QUIETLY_UNTIL(btl_chain_destroy(chain) == 0);
    quiet_barrier();
    check_trial(&trial);
    MUST(btl_wait(me.context, &done, 0));
    free_trial(&trial);
}

JOB_TEST(threads_collectives, finish_their_completions_too_with_progress_handlers, .ranks = 3,
         .params = "progress_handlers=on")
{
    struct trial trials[MIXED];
    struct btl_completion done = {0};
    start_a_mix(us.team, trials, &done);
    QUIETLY_UNTIL(btl_done(&done));
    MUST(done.status);
    check_the_mix(trials);
    quiet_barrier();
}

static btl_team *teams[3];

static void work_on_own_team(int index)
{
    struct trial trials[MIXED];
    struct btl_completion done = {0};
    start_a_mix(teams[index], trials, &done);
    for (enum kind kind = BARRIER; kind < KINDS; kind++)
        try_form((struct trial){teams[index], kind, 9, BTL_INT16, .op = BTL_MAX}, (kind + index) % FORMS);
    MUST(FINISH(&done));
    check_the_mix(trials);
}

JOB_TEST(threads_collectives, run_on_a_team_for_each_thread, .rank_params[1] = "progress_thread=off")
{
    for (size_t i = 0; i < COUNT_OF(teams); i++)
        MUST(btl_team_create(us.job, (int[]){0, 1}, 2, &teams[i]));
    run_crew(COUNT_OF(teams), work_on_own_team);
    for (size_t i = 0; i < COUNT_OF(teams); i++)
        MUST(btl_team_destroy(teams[i]));
}

static btl_chain *waiting_chain;

static void wait_or_cancel(int index)
{
    static struct btl_completion done;
    static atomic_bool started;
    if (index == 0) {
        MUST(btl_chain_start(waiting_chain, &done));
        started = true;
        CHECK_EQ(FINISH(&done), -ECANCELED);
    } else {
        QUIETLY_UNTIL(started);
        step_for(NULL, 10);
        MUST(btl_chain_cancel(waiting_chain));
    }
}

JOB_TEST(threads_collectives, a_cancel_wakes_the_thread_that_waits, .ranks = 2)
{
    MUST(btl_barrier_chain(us.team, &waiting_chain));
    if (me.rank == 0)
        run_crew(2, wait_or_cancel);
    barrier();
    MUST(btl_chain_destroy(waiting_chain));
}

JOB_TEST(collectives, take_btl_blocking_as_they_take_null, .ranks = 3)
{
    int64_t sum = me.rank;
    MUST(btl_allreduce(us.team, &sum, &sum, 1, BTL_INT64, BTL_ADD, me.rank ? BTL_BLOCKING : NULL));
    CHECK_EQ(sum, 3);
}
