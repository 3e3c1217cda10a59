/* Waiting for a word, fences, and windows among threads. */
#include "fixture.h"
#include "support/crew.h"

static int wait_until(const void *word, enum btl_type type, enum btl_condition condition, const void *value, int ms)
{
    return btl_window_wait_until(me.context, pane.window, word, type, condition, value, ms);
}

JOB_TEST(window_sync, compares_each_type_in_its_own_order, .ranks = 1)
{
    /* For each condition: whether it holds for a word below, at and above the value. */
    static const bool holds[][3] = {[BTL_EQ] = {0, 1, 0}, [BTL_NE] = {1, 0, 1}, [BTL_LT] = {1, 0, 0},
                                    [BTL_LE] = {1, 1, 0}, [BTL_GT] = {0, 0, 1}, [BTL_GE] = {0, 1, 1}};
    const void *const ascending[] = {[BTL_INT32] = (int32_t[]){-1, 0, INT32_MAX},
                                     [BTL_UINT32] = (uint32_t[]){0, 1, UINT32_MAX},
                                     [BTL_INT64] = (int64_t[]){INT64_MIN, 0, INT64_C(1) << 32},
                                     [BTL_UINT64] = (uint64_t[]){0, UINT64_C(1) << 32, UINT64_MAX}};
    open_pane(8);
    for (enum btl_type type = BTL_INT32; type <= BTL_UINT64; type++) {
        size_t size = type <= BTL_UINT32 ? 4 : 8;
        const char *values = ascending[type];
        for (size_t i = 0; i < 3; i++) {
            memset(pane.segments[1], 0xa5, 8);
            memcpy(pane.segments[1], values + i * size, size);
            for (enum btl_condition condition = BTL_EQ; condition <= BTL_GE; condition++)
                CHECK_EQ(wait_until(pane.segments[1], type, condition, values + size, 0),
                         holds[condition][i] ? 0 : -ETIME);
        }
    }
    close_pane();
}

JOB_TEST(window_sync, refuses_a_bad_wait_and_ends_a_vain_one, .ranks = 1)
{
    const uint64_t one = 1;
    open_pane(16);
    REFUSED(wait_until(pane.segments[0], BTL_DOUBLE, BTL_EQ, &one, 0), -EINVAL, "type");
    REFUSED(wait_until(pane.segments[0], BTL_INT16, BTL_EQ, &one, 0), -EINVAL, "type");
    REFUSED(wait_until(pane.segments[0], BTL_INT64, BTL_GE + 1, &one, 0), -EINVAL, "condition");
    REFUSED(wait_until(pane.segments[0] + 4, BTL_INT64, BTL_EQ, &one, 0), -EINVAL, "misaligned");
    REFUSED(wait_until(&one, BTL_INT64, BTL_EQ, &one, 0), -ERANGE, "segments");
    double start = now();
    CHECK_EQ(wait_until(pane.segments[0], BTL_INT64, BTL_EQ, &one, 20), -ETIME);
    CHECK(now() - start >= 0.02);
    close_pane();
}

JOB_TEST(window_sync, wakes_from_sleep_for_a_put, .params = "spin=0")
{
    const uint32_t one = 1;
    open_pane(8);
    for (int segment = 0; segment < 2; segment++) {
        if (me.rank == 0) {
            MUST(wait_until(pane.segments[segment], BTL_UINT32, BTL_EQ, &one, -1));
        } else {
            step_for(me.context, 20);
            MUST(btl_window_put(me.context, pane.window, 0, place_in(segment, 0, true), &one, 4, NULL));
            complete(BY_QUIET, 0);
        }
        barrier();
    }
    close_pane();
}

JOB_TEST(window_sync, tells_of_a_death_once_for_each_window, .victims = 1 << 1)
{
    const uint64_t one = 1;
    struct pane panes[2];
    for (int i = 0; i < 2; i++) {
        open_pane(8);
        panes[i] = pane;
    }
    lose_rank(1);
    for (int i = 0; i < 2; i++) {
        pane = panes[i];
        CHECK_EQ(wait_until(pane.segments[0], BTL_UINT64, BTL_EQ, &one, -1), -ECONNRESET);
        CHECK_EQ(wait_until(pane.segments[0], BTL_UINT64, BTL_EQ, &one, 1), -ETIME);
        close_pane();
    }
}

/* A large put goes to the provider, and a small one is packed or stored, so the flag could overtake the data. */
JOB_TEST(window_sync, a_fence_keeps_a_flag_behind_its_data, .ranks = 2)
{
    const size_t size = 200 * KIB;
    open_pane(size + 8);
    for (uint64_t round = 1; round <= 16; round++) {
        int segment = (int)(round % 2);
        char *data = new_pattern(size, round), *flag = (char *)pane.segments[round / 2 % 2] + size;
        MUST(btl_window_put(me.context, pane.window, !me.rank, place_in(segment, 0, true), data, size, NULL));
        MUST(btl_window_fence(me.context, pane.window, round / 4 % 2 ? BTL_ANY_RANK : !me.rank));
        MUST(btl_window_atomic(me.context, pane.window, !me.rank, BTL_AT(flag), BTL_SWAP, BTL_UINT64, &round, NULL,
                               NULL));
        MUST(wait_until(flag, BTL_UINT64, BTL_EQ, &round, -1));
        CHECK_PATTERN(pane.segments[segment], size, round);
        flush_pane();
        free(data);
    }
    close_pane();
}

static void fetch_in_handler(const struct btl_message *message, void *result)
{
    (void)message;
    MUST(btl_window_get(me.context, pane.window, !me.rank, place_in(1, 0, false), result, 8, BTL_BLOCKING));
}

JOB_TEST(window_sync, a_handler_may_wait_for_a_get, .ranks = 2)
{
    uint64_t result = 0;
    open_pane(8);
    *(uint64_t *)pane.segments[1] = 10 + me.rank;
    flush_pane();
    MUST(btl_set_handler(me.module, 1, fetch_in_handler, &result));
    RETRY(btl_send(me.context, btl_self(me.module), 1, NULL, 0, 0));
    UNTIL(result);
    CHECK_EQ(result, 10 + !me.rank);
    close_pane();
}

enum { WORKERS = 4, ROUNDS = 30, BLOCK = 3000 };

/* Each kind of context: the thread's own, the job's, a shared one and a private one. */
static btl_context *context_of(int index)
{
    btl_context *context = index == 0 ? btl_context_current(me.module) : me.context;
    if (index >= 2)
        MUST(btl_context_create(me.module, index == 2 ? BTL_CONTEXT_SHARED : BTL_CONTEXT_PRIVATE, &context));
    return context;
}

static atomic_uint_fast64_t sum_of_tickets;

static void work(int index)
{
    btl_context *context = context_of(index);
    char data[BLOCK];
    for (int round = 0; round < ROUNDS; round++) {
        int rank = round % me.ranks, seed = 1000 * me.rank + 100 * index + round;
        uint64_t place = place_in(round / 2 % 2, 8 + (me.rank * WORKERS + index) * BLOCK, true), ticket;
        fill_pattern(data, BLOCK, seed);
        MUST(btl_window_put(context, pane.window, rank, place, data, BLOCK, BTL_BLOCKING));
        MUST(btl_window_fence(context, pane.window, rank));
        memset(data, 0, BLOCK);
        MUST(btl_window_get(context, pane.window, rank, place, data, BLOCK, BTL_BLOCKING));
        CHECK_PATTERN(data, BLOCK, seed);
        MUST(btl_window_atomic(context, pane.window, 0, place_in(1, 0, false), BTL_ADD, BTL_UINT64, &(uint64_t){1},
                               &ticket, BTL_BLOCKING));
        sum_of_tickets += ticket;
        MUST(btl_window_atomic(context, pane.window, !me.rank, 0, BTL_ADD, BTL_UINT64, &(uint64_t){1}, NULL, NULL));
    }
    MUST(btl_window_quiet(context, pane.window, BTL_ANY_RANK));
    /* Every thread of the other rank has added its share. */
    MUST(btl_window_wait_until(context, pane.window, pane.segments[0], BTL_UINT64, BTL_EQ,
                               &(uint64_t){(uint64_t)WORKERS * ROUNDS}, -1));
    if (index >= 2)
        MUST(btl_context_destroy(context));
}

JOB_TEST(threads_window, works_from_every_kind_of_context, .ranks = 2)
{
    const uint64_t tickets = (uint64_t)2 * WORKERS * ROUNDS;
    open_pane(8 + 2 * WORKERS * BLOCK);
    run_crew(WORKERS, work);
    uint64_t sum = sum_of_tickets;
    MUST(btl_allreduce(us.team, &sum, &sum, 1, BTL_UINT64, BTL_ADD, NULL));
    CHECK_EQ(sum, tickets * (tickets - 1) / 2);
    close_pane();
}

static void take_and_give(int index)
{
    for (int round = 0; round < 300; round++) {
        void *object;
        MUST(btl_window_alloc(pane.window, 100, 0, &object));
        fill_pattern(object, 100, index);
        CHECK_PATTERN(object, 100, index);
        MUST(btl_window_free(pane.window, object));
    }
}

JOB_TEST(threads_window, hands_out_objects_to_several_threads, .ranks = 1)
{
    open_pane(KIB);
    run_crew(WORKERS, take_and_give);
    close_pane();
}

/* Making the window does not connect rank 0 to rank 3. */
JOB_TEST(window_sync, a_wait_hears_of_a_neighbour_that_it_never_talked_to, .ranks = 8, .victims = 1 << 3)
{
    open_pane(8);
    lose_rank(3);
    REFUSED(wait_until(pane.segments[0], BTL_UINT64, BTL_NE, &(uint64_t){0}, -1), -ECONNRESET, "proc 3");
    barrier();
    btl_window_destroy(pane.window);
    free(pane.segments[1]);
}

JOB_TEST(window_sync, polling_by_blocking_calls_hears_of_a_death, .ranks = 3, .victims = 1 << 2)
{
    uint64_t word;
    open_pane(8);
    for (int status = 0, round = 0; status != -ECONNRESET; round++) {
        if (round == 1)
            lose_rank(2);
        status = me.rank ? btl_window_get(me.context, pane.window, 2, 0, &word, sizeof word, BTL_BLOCKING)
                         : btl_window_atomic(me.context, pane.window, 2, 0, BTL_ADD, BTL_UINT64, &(uint64_t){0}, &word,
                                             BTL_BLOCKING);
        CHECK(status == 0 || status == -ECONNRESET);
    }
    barrier();
    btl_window_destroy(pane.window);
    free(pane.segments[1]);
}

JOB_TEST(window_sync, a_pending_collective_holds_up_no_quiet_or_get, .params = "operations=1")
{
    struct btl_completion spread = {0};
    void *data = me.rank == 0 ? new_pattern(MIB, 1) : new_zeroed(MIB);
    open_pane(8);
    if (me.rank == 0) {
        MUST(btl_broadcast(us.team, data, MIB, 0, &spread));
        MUST(btl_window_quiet(me.context, pane.window, BTL_ANY_RANK));
        MUST(btl_window_get(me.context, pane.window, 1, place_in(1, 0, false), &(uint64_t){0}, 8, BTL_BLOCKING));
        MUST(btl_window_put(me.context, pane.window, 1, 0, &(uint64_t){1}, 8, BTL_BLOCKING));
    } else {
        MUST(wait_until(pane.segments[0], BTL_UINT64, BTL_EQ, &(uint64_t){1}, -1));
        MUST(btl_broadcast(us.team, data, MIB, 0, &spread));
    }
    MUST(FINISH(&spread));
    CHECK_PATTERN(data, MIB, 1);
    close_pane();
    free(data);
}

static int both_are_set(void *data)
{
    const size_t *offset = data;
    return atomic_load((_Atomic uint16_t *)(pane.segments[0] + *offset)) &&
           atomic_load((_Atomic uint16_t *)(pane.segments[1] + *offset));
}

JOB_TEST(window_sync, waits_for_the_callers_test_of_several_words, .params = "spin=0")
{
    const uint16_t one = 1;
    open_pane(8);
    for (size_t last = 0, offset = 0; last < 2; last++, offset += sizeof one) {
        if (me.rank == 0) {
            MUST(btl_window_wait_for(me.context, pane.window, both_are_set, &offset, -1));
            CHECK(both_are_set(&offset));
        }
        for (int i = 1; me.rank == 1 && i <= 2; i++) {
            step_for(me.context, 10);
            MUST(btl_window_put(me.context, pane.window, 0, place_in((last + i) % 2, offset, true), &one, 2, NULL));
            complete(BY_QUIET, 0);
        }
        barrier();
    }
    close_pane();
}

JOB_TEST(window_sync, a_test_that_does_not_wait_makes_progress, .ranks = 2)
{
    const uint16_t one = 1;
    size_t offset = 0;
    int status;
    open_pane(8);
    REFUSED(btl_window_wait_for(me.context, pane.window, NULL, NULL, 0), -EINVAL, "holds");
    CHECK_EQ(btl_window_wait_for(me.context, pane.window, both_are_set, &offset, 0), -ETIME);
    CHECK_EQ(btl_window_wait_for(me.context, pane.window, both_are_set, &offset, 5), -ETIME);
    barrier();
    for (int segment = 0; segment < 2; segment++)
        MUST(btl_window_put(me.context, pane.window, rank_ahead(1), place_in(segment, 0, true), &one, 2, NULL));
    QUIETLY_UNTIL((status = btl_window_wait_for(me.context, pane.window, both_are_set, &offset, 0)) != -ETIME);
    CHECK_EQ(status, 0);
    close_pane();
}

JOB_TEST(window_sync, a_death_ends_a_wait_for_the_callers_test, .victims = 1 << 1)
{
    open_pane(8);
    lose_rank(1);
    CHECK_EQ(btl_window_wait_for(me.context, pane.window, both_are_set, &(size_t){0}, -1), -ECONNRESET);
    close_pane();
}
