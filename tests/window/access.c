/* Puts, gets and atomics on a window, in each form, on each segment, to a peer and to oneself. */
#include "fixture.h"

#define ROOM (160 * KIB)

struct target {
    enum form form;
    int rank, segment;
    uint64_t place;
    unsigned char *own; /* our own memory at that place, which another rank or we ourselves target */
};

static void on_each_target(void (*try)(const struct target *target))
{
    open_pane(ROOM);
    for (int i = 0; i < FORMS * 4; i++) {
        int segment = i % 2;
        try(&(struct target){i / 4, rank_ahead(i / 2 % 2), segment, place_in(segment, 8, i % 3),
                             pane.segments[segment] + 8});
        flush_pane();
        memset(pane.segments[segment], 0, ROOM);
        flush_pane();
    }
    close_pane();
}

static void put_and_get(const struct target *target)
{
    static const size_t sizes[] = {0, 1, 8, 1025, 150001};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        size_t size = sizes[i];
        char *data = new_pattern(size + 1, i);
        MUST(btl_window_put(me.context, pane.window, target->rank, target->place, data, size,
                            completion_for(target->form)));
        complete(target->form, target->rank);
        memset(data, 0, size + 1);
        if (target->form == BY_BLOCKING)
            complete(BY_QUIET, target->rank);
        MUST(btl_barrier(us.team, NULL));
        CHECK_PATTERN(target->own, size, i);
        CHECK(all_zero(target->own - 8, 8) && all_zero(target->own + size, 8));

        MUST(btl_window_get(me.context, pane.window, target->rank, target->place, data, size,
                            completion_for(target->form)));
        complete(target->form, BTL_ANY_RANK);
        CHECK_PATTERN(data, size, i);
        CHECK_EQ(data[size], 0);
        free(data);
        MUST(btl_barrier(us.team, NULL));
    }
}

static void put_and_get_strided(const struct target *target)
{
    static const struct btl_stride strides[] = {{3, 50, 5, 8}, {2000, 7, 2001, 3000}, {8, 0, 8, 8}};
    size_t start = 0;
    for (const struct btl_stride *stride = strides; stride < strides + COUNT_OF(strides); stride++, start += 4 * KIB) {
        size_t span = stride->count * stride->local_stride;
        char *data = new_zeroed(span + 1);
        for (size_t i = 0; i < stride->count; i++)
            fill_pattern(data + i * stride->local_stride, stride->block, i);
        MUST(btl_window_put_strided(me.context, pane.window, target->rank, target->place + start, data, stride,
                                    completion_for(target->form)));
        complete(target->form, target->rank);
        memset(data, 0, span);
        flush_pane();
        MUST(btl_window_get_strided(me.context, pane.window, target->rank, target->place + start, data, stride,
                                    completion_for(target->form)));
        complete(target->form, target->rank);
        for (size_t i = 0; i < stride->count; i++) {
            const void *theirs = target->own + start + i * stride->remote_stride;
            const void *ours = data + i * stride->local_stride;
            CHECK_PATTERN(theirs, stride->block, i);
            CHECK_PATTERN(ours, stride->block, i);
            CHECK(all_zero((const char *)theirs + stride->block, stride->remote_stride - stride->block));
            CHECK(all_zero((const char *)ours + stride->block, stride->local_stride - stride->block));
        }
        free(data);
    }
}

static void put_to_all(const struct target *target)
{
    size_t size = target->rank == me.rank ? 24 : 40000;
    char *data = new_pattern(size, me.rank);
    MUST(btl_window_put_all(me.context, pane.window, target->place + me.rank * size, data, size,
                            completion_for(target->form)));
    complete(target->form, BTL_ANY_RANK);
    memset(data, 0, size);
    free(data);
    if (target->form == BY_BLOCKING)
        complete(BY_QUIET, BTL_ANY_RANK);
    MUST(btl_barrier(us.team, NULL));
    for (int rank = 0; rank < me.ranks; rank++)
        CHECK_PATTERN(target->own + rank * size, size, rank);
}

/* The signal stands in the other segment, so that it takes another path than the data. */
static void put_with_signal(const struct target *target)
{
    static const size_t sizes[] = {8, 100000, 0, 2000};
    uint64_t *signal = (uint64_t *)pane.segments[!target->segment], count = 0;
    size_t start = 0;
    for (size_t i = 0; i < COUNT_OF(sizes); start += sizes[i++]) {
        char *data = new_pattern(sizes[i] + 1, i);
        count = i ? count + 2 : 40;
        MUST(btl_window_put_signal(me.context, pane.window, target->rank, target->place + start, data, sizes[i],
                                   BTL_AT(signal), i ? BTL_ADD : BTL_SWAP, i ? 2 : 40, completion_for(target->form)));
        if (target->form == BY_BLOCKING)
            memset(data, 0, sizes[i]);
        MUST(btl_window_wait_until(me.context, pane.window, signal, BTL_UINT64, BTL_GE, &count, -1));
        CHECK_PATTERN(target->own + start, sizes[i], i);
        complete(target->form, target->rank);
        free(data);
    }
    flush_pane();
    CHECK_EQ(*signal, count);
    *signal = 0;
}

union number {
    uint32_t narrow;
    uint64_t wide;
    float single;
    double twice;
};

static union number number_of(enum btl_type type, unsigned value)
{
    union number number = {.wide = 0};
    if (type == BTL_FLOAT)
        number.single = (float)value;
    else if (type == BTL_DOUBLE)
        number.twice = value;
    else if (type <= BTL_UINT32)
        number.narrow = value;
    else
        number.wide = value;
    return number;
}

static void every_atomic(const struct target *target)
{
    /* Each operation finds the value that the one before it left. */
    static const struct {
        enum btl_op op;
        unsigned operand, leaves;
    } steps[] = {{BTL_SWAP, 5, 5}, {BTL_ADD, 7, 12}, {BTL_MIN, 9, 9}, {BTL_MAX, 14, 14},
                 {BTL_AND, 7, 6},  {BTL_OR, 3, 7},   {BTL_XOR, 5, 2}};
    for (enum btl_type type = BTL_INT32; type <= BTL_DOUBLE; type++) {
        uint64_t place = target->place + 8 * (uint64_t)type;
        unsigned value = 0;
        for (size_t i = 0; i < (type >= BTL_FLOAT ? 4 : COUNT_OF(steps)); value = steps[i++].leaves) {
            union number operand = number_of(type, steps[i].operand), found = number_of(type, 99);
            bool fetches = (i + type) % 2;
            MUST(btl_window_atomic(me.context, pane.window, target->rank, place, steps[i].op, type, &operand,
                                   fetches ? &found : NULL, completion_for(target->form)));
            operand.wide = 0;
            complete(target->form, target->rank);
            CHECK_EQ(found.wide, number_of(type, fetches ? value : 99).wide);
            MUST(btl_window_fence(me.context, pane.window, target->rank));
        }
        for (unsigned expected = 1; expected <= 2 && type < BTL_FLOAT; expected++) {
            union number guess = number_of(type, expected), desired = number_of(type, 50 + expected),
                         found = {.wide = 0};
            MUST(btl_window_compare_swap(me.context, pane.window, target->rank, place, type, &guess, &desired, &found,
                                         completion_for(target->form)));
            complete(target->form, target->rank);
            CHECK_EQ(found.wide, number_of(type, 2).wide);
        }
    }
    flush_pane();
    for (enum btl_type type = BTL_INT32; type <= BTL_DOUBLE; type++)
        CHECK_EQ(((uint64_t *)target->own)[type], number_of(type, type < BTL_FLOAT ? 52 : 14).wide);
}

JOB_TEST(window_access, put_and_get, .ranks = 2)
{
    on_each_target(put_and_get);
}

JOB_TEST(window_access, strided, .ranks = 2)
{
    on_each_target(put_and_get_strided);
}

JOB_TEST(window_access, put_to_all, .ranks = 3)
{
    on_each_target(put_to_all);
}

JOB_TEST(window_access, put_with_signal, .ranks = 2)
{
    on_each_target(put_with_signal);
}

JOB_TEST(window_access, atomics, .ranks = 2)
{
    on_each_target(every_atomic);
}

JOB_TEST(window_access, retries_when_the_pools_are_small, .params = SMALLEST_POOLS, .flags = BTL_OPEN_ONE_THREAD)
{
    enum { COUNT = 60, SIZE = 2000 };
    char *source = new_pattern(SIZE, 1), *back = new_zeroed((size_t)COUNT * SIZE);
    const struct btl_stride halves = {SIZE / 2, 2, SIZE / 2, SIZE / 2};
    open_pane(ROOM);
    uint64_t *counter = (uint64_t *)(pane.segments[1] + ROOM) - 1;
    for (size_t i = 0; i < COUNT; i++) {
        uint64_t place = place_in(1, i * SIZE, false);
        struct btl_completion *completion = completion_for(i / 4 % FORMS);
        if (i % 4 == 0)
            MUST(btl_window_put(me.context, pane.window, !me.rank, place, source, SIZE, completion));
        else if (i % 4 == 1)
            MUST(btl_window_put_strided(me.context, pane.window, !me.rank, place, source, &halves, completion));
        else if (i % 4 == 2)
            MUST(btl_window_put_all(me.context, pane.window, place, source, SIZE, completion));
        else
            MUST(btl_window_put_signal(me.context, pane.window, !me.rank, place, source, SIZE, BTL_AT(counter), BTL_ADD,
                                       1, completion));
        MUST(btl_window_atomic(me.context, pane.window, !me.rank, BTL_AT(counter), BTL_ADD, BTL_UINT64, &(uint64_t){1},
                               NULL, completion));
    }
    flush_pane();
    for (size_t i = 0; i < COUNT; i++)
        MUST(btl_window_get(me.context, pane.window, !me.rank, place_in(1, i * SIZE, true), back + i * SIZE, SIZE,
                            NULL));
    flush_pane();
    for (size_t i = 0; i < COUNT; i++)
        CHECK_PATTERN(back + i * SIZE, SIZE, 1);
    CHECK_EQ(*counter, COUNT + COUNT / 4);
    close_pane();
    free(source);
    free(back);
}

/* Checks that every call that names a place refuses 8 bytes at this one. */
static void check_all_refuse(int rank, uint64_t place, int status, const char *words)
{
    const struct btl_stride stride = {4, 2, 4, 4};
    const uint64_t ones = UINT64_MAX, zero = 0;
    uint64_t result = 5;
    btl_context *context = me.context;
    btl_window *window = pane.window;
    for (enum form form = 0; form < FORMS; form++) {
        struct btl_completion *done = completion_for(form);
        REFUSED(btl_window_put(context, window, rank, place, &ones, 8, done), status, words);
        REFUSED(btl_window_get(context, window, rank, place, &result, 8, done), status, words);
        REFUSED(btl_window_put_strided(context, window, rank, place, &ones, &stride, done), status, "");
        REFUSED(btl_window_get_strided(context, window, rank, place, &result, &stride, done), status, "");
        REFUSED(btl_window_put_signal(context, window, rank, place, &ones, 8, 0, BTL_ADD, 1, done), status, words);
        REFUSED(btl_window_put_signal(context, window, rank, 0, &ones, 8, place, BTL_ADD, 1, done), status, words);
        REFUSED(btl_window_atomic(context, window, rank, place, BTL_ADD, BTL_UINT64, &ones, &result, done), status,
                words);
        REFUSED(btl_window_compare_swap(context, window, rank, place, BTL_UINT64, &zero, &ones, &result, done), status,
                words);
        if (status == -ERANGE)
            REFUSED(btl_window_put_all(context, window, place, &ones, 8, done), status, words);
    }
    REFUSED(btl_window_prepare(context, window, rank, place, 8), status, words);
    CHECK_EQ(completion_for(BY_COMPLETION)->pending, 0);
    CHECK_EQ(result, 5);
}

static void check_untouched(void)
{
    flush_pane();
    CHECK(all_zero(pane.segments[0], pane.size) && all_zero(pane.segments[1], pane.size));
}

JOB_TEST(window_access, to_an_unknown_rank_or_outside_touches_nothing, .ranks = 2)
{
    open_pane(60);
    const uint64_t outside[] = {56,
                                116,
                                120,
                                4096,
                                INT64_MAX,
                                UINT64_MAX,
                                BTL_AT(NULL),
                                BTL_AT(&me),
                                BTL_AT(pane.segments[0]) - 8,
                                place_in(0, 56, true),
                                place_in(1, 56, true)};
    for (size_t i = 0; i < COUNT_OF(outside); i++)
        check_all_refuse(rank_ahead((int)i % 2), outside[i], -ERANGE, "segments");
    check_all_refuse(2, 0, -EINVAL, "no rank 2");
    check_all_refuse(BTL_ANY_RANK, 0, -EINVAL, "no rank -1");
    CHECK_EQ(btl_window_put(me.context, pane.window, !me.rank, 8, &me, SIZE_MAX, NULL), -ERANGE);
    REFUSED(btl_window_fence(me.context, pane.window, 2), -EINVAL, "no rank 2");
    REFUSED(btl_window_quiet(me.context, pane.window, -2), -EINVAL, "no rank -2");
    check_untouched();
    close_pane();
}

JOB_TEST(window_access, with_bad_arguments_touches_nothing, .ranks = 2)
{
    const uint64_t one = 1;
    int rank = !me.rank;
    open_pane(64);
    btl_context *context = me.context;
    btl_window *window = pane.window;
    REFUSED(btl_window_put(NULL, window, rank, 0, &one, 8, BTL_BLOCKING), -EINVAL, "context");
    REFUSED(btl_window_put(context, NULL, rank, 0, &one, 8, NULL), -EINVAL, "window");
    REFUSED(btl_window_put(context, window, rank, 0, NULL, 8, NULL), -EINVAL, "source");
    REFUSED(btl_window_get(context, window, rank, 0, NULL, 8, BTL_BLOCKING), -EINVAL, "target");
    REFUSED(btl_window_put_strided(context, window, rank, 0, &one, NULL, NULL), -EINVAL, "stride");
    REFUSED(btl_window_put_all(NULL, window, 0, &one, 8, BTL_BLOCKING), -EINVAL, "context");
    REFUSED(btl_window_put_signal(context, window, rank, 0, &one, 8, 12, BTL_ADD, 1, NULL), -EINVAL, "misaligned");
    REFUSED(btl_window_put_signal(context, window, rank, 0, &one, 8, 8, BTL_XOR, 1, NULL), -EINVAL, "BTL_SWAP");
    REFUSED(btl_window_atomic(context, window, rank, 4, BTL_ADD, BTL_UINT64, &one, NULL, NULL), -EINVAL, "align");
    CHECK_EQ(btl_window_atomic(context, window, rank, 0, BTL_ADD, BTL_UINT64, NULL, NULL, NULL), -EINVAL);
    CHECK_EQ(btl_window_atomic(context, window, rank, 0, BTL_XOR, BTL_DOUBLE, &one, NULL, NULL), -ENOTSUP);
    CHECK_EQ(btl_window_atomic(context, window, rank, 0, BTL_ADD, 99, &one, NULL, NULL), -EINVAL);
    CHECK_EQ(btl_window_compare_swap(context, window, rank, 0, BTL_UINT64, NULL, &one, NULL, NULL), -EINVAL);
    check_untouched();
    close_pane();
}

JOB_TEST(window_access, to_all_touches_none_if_one_lacks_the_room, .ranks = 3)
{
    open_pane(me.rank == 2 ? 8 : 64);
    REFUSED(btl_window_put_all(me.context, pane.window, 0, &me, 16, NULL), -ERANGE, "rank 2");
    check_untouched();
    close_pane();
}

JOB_TEST(window_access, to_all_passes_over_a_dead_rank, .ranks = 3, .victims = 1 << 1)
{
    const uint64_t seven = 7;
    open_pane(64);
    greet_everyone();
    lose_rank(1);
    CHECK_EQ(btl_job_receive(us.job, &(int){1}, NULL, &(size_t){0}, -1), -ECONNRESET);
    struct btl_completion done = {0};
    MUST(btl_window_put_all(me.context, pane.window, 8 * (uint64_t)me.rank, &seven, 8, &done));
    CHECK_EQ(FINISH(&done), -ECONNRESET);
    CHECK_EQ(btl_window_put_all(me.context, pane.window, 32, NULL, 0, BTL_BLOCKING), -ECONNRESET);
    CHECK_EQ(btl_window_put(me.context, pane.window, 1, 0, &seven, 8, NULL), -ECONNRESET);
    CHECK_EQ(btl_window_get(me.context, pane.window, 1, 0, &(uint64_t){0}, 8, BTL_BLOCKING), -ECONNRESET);
    CHECK_EQ(btl_window_quiet(me.context, pane.window, 1), -ECONNRESET);
    barrier();
    CHECK(((uint64_t *)pane.segments[0])[0] == 7 && ((uint64_t *)pane.segments[0])[2] == 7);
    close_pane();
}

/* The words are a signalling NaN and a negative zero, which any arithmetic on the way would change. */
JOB_TEST(window_access, reads_atomically_and_changes_nothing, .ranks = 2)
{
    const uint64_t words[] = {UINT64_C(0x7ff000007f800001), UINT64_C(0x8000000080000000)};
    const enum btl_type types[] = {BTL_INT32, BTL_UINT32, BTL_FLOAT, BTL_INT64, BTL_UINT64, BTL_DOUBLE};
    uint64_t got;
    open_pane(sizeof words);
    memcpy(pane.segments[0], words, sizeof words);
    memcpy(pane.segments[1], words, sizeof words);
    flush_pane();
    for (size_t i = 0; i < 4 * COUNT_OF(types); i++) {
        size_t type = i / 4, word = i % 2;
        enum form form = i % FORMS;
        got = 0;
        MUST(btl_window_atomic_read(me.context, pane.window, rank_ahead(1), place_in(i / 2 % 2, 8 * word, true),
                                    types[type], &got, completion_for(form)));
        complete(form, rank_ahead(1));
        CHECK_EQ(got, type < 3 ? (uint32_t)words[word] : words[word]);
    }
    CHECK_EQ(btl_window_atomic_read(me.context, pane.window, 0, 0, BTL_INT16, &got, BTL_BLOCKING), -ENOTSUP);
    CHECK_EQ(btl_window_atomic_read(me.context, pane.window, 0, 0, BTL_INT64, NULL, BTL_BLOCKING), -EINVAL);
    CHECK_EQ(btl_window_atomic_read(me.context, pane.window, 0, 32, BTL_INT64, &got, BTL_BLOCKING), -ERANGE);
    flush_pane();
    CHECK(memcmp(pane.segments[0], words, sizeof words) == 0 && memcmp(pane.segments[1], words, sizeof words) == 0);
    close_pane();
}
