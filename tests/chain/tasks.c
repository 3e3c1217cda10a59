/* Each kind of task, and the ones that are refused. */
#include "support/chains.h"

static void run_and_destroy(btl_chain *chain)
{
    MUST(run_chain(chain));
    MUST(btl_chain_destroy(chain));
}

/* The target of a chain's put. Every rank opens a block of memory, and learns how to reach the next rank's. */
struct opening {
    char *memory;
    btl_region *region;
    struct remote next;
    struct btl_block block;
};

static void open_block(struct opening *opening, size_t size, unsigned access)
{
    struct remote all[MAX_RANKS];
    opening->memory = new_zeroed(size);
    MUST(btl_register(me.module, opening->memory, size, access, &opening->region));
    struct remote mine = remote_of(opening->region, opening->memory);
    allgather(&mine, all, sizeof mine);
    opening->next = all[rank_ahead(1)];
    opening->block = block_of(&opening->next);
}

static void close_block(struct opening *opening)
{
    barrier();
    MUST(btl_deregister(opening->region));
    free(opening->memory);
}

static void send_every_size(void)
{
    size_t eager = me.attributes.max_eager, sizes[] = {0, 1, 100, eager, eager + 1, 7, MIB + 3};
    struct iovec in[COUNT_OF(sizes)];
    btl_chain *chain = new_chain(1);
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        char *out;
        MUST(btl_chain_buffer(chain, sizes[i], (void **)&out));
        CHECK_EQ((uintptr_t)out % 64, 0);
        fill_pattern(out, sizes[i], 10 * me.rank + i);
        size_t cut = sizes[i] / 3;
        MUST(btl_chain_send(chain, rank_ahead(1), ONE_PIECE(out, sizes[i])));
        MUST(btl_chain_send(chain, rank_ahead(1), (struct iovec[]){{out, cut}, {NULL, 0}, {out + cut, sizes[i] - cut}},
                            3));
        in[i] = (struct iovec){new_zeroed(2 * sizes[i] + 8), sizes[i]};
    }
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        MUST(btl_chain_wait(chain, rank_ahead(-1),
                            (struct iovec[]){in[i], {(char *)in[i].iov_base + sizes[i], sizes[i] + 8}}, 2));
    run_and_destroy(chain);
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        char *got = in[i].iov_base;
        CHECK_PATTERN(got, sizes[i], 10 * rank_ahead(-1) + i);
        CHECK_PATTERN(got + sizes[i], sizes[i], 10 * rank_ahead(-1) + i);
        CHECK(all_zero(got + 2 * sizes[i], 8));
        free(got);
    }
}

JOB_TEST(chain_tasks, send_whole_and_gathered, .ranks = 3)
{
    send_every_size();
}

JOB_TEST(chain_tasks, send_to_the_rank_itself, .ranks = 1)
{
    send_every_size();
}

JOB_TEST(chain_tasks, send_through_the_smallest_pools, .params = SMALLEST_POOLS " cross_memory=off")
{
    send_every_size();
}

JOB_TEST(chain_tasks, wait_for_the_last_notification, .ranks = 2)
{
    struct btl_completion done = {0};
    btl_chain *chain = new_chain(1);
    MUST(me.rank ? btl_chain_notify(chain, 0) : btl_chain_wait(chain, 1, NULL, 3));
    if (me.rank == 0)
        MUST(btl_chain_start(chain, &done));
    for (int i = 0; i < 3; i++) {
        step_for(me.context, 2);
        CHECK_EQ(done.pending, me.rank == 0);
        barrier();
        if (me.rank == 1)
            MUST(run_chain(chain));
    }
    MUST(FINISH(&done));
    MUST(btl_chain_destroy(chain));
}

/* The rank sends back what it finds in its block on being notified, which shows that the bytes were there by then. */
static void put_and_echo(void)
{
    const size_t sizes[] = {0, 5, 3000, LARGE};
    struct opening opening;
    open_block(&opening, LARGE + 16, BTL_WRITE);
    for (size_t i = 0; i < 2 * COUNT_OF(sizes); i++) {
        size_t size = sizes[i / 2], cut = i % 2 ? size / 3 : size;
        char *out = new_pattern(size + 1, 10 * me.rank + i), *echo = new_zeroed(size + 1), trailer = 0;
        btl_chain *chain = new_chain(1);
        MUST(btl_chain_put(chain, rank_ahead(1), (struct iovec[]){{out, cut}, {out + cut, size - cut}}, 1 + i % 2,
                           &opening.block, 7));
        MUST(btl_chain_send(chain, rank_ahead(1), ONE_PIECE("t", 1)));
        MUST(btl_chain_wait(chain, rank_ahead(-1), NULL, 1));
        MUST(btl_chain_wait(chain, rank_ahead(-1), ONE_PIECE(&trailer, 1)));
        MUST(btl_chain_send(chain, rank_ahead(-1), ONE_PIECE(opening.memory + 7, size)));
        MUST(btl_chain_wait(chain, rank_ahead(1), ONE_PIECE(echo, size)));
        run_and_destroy(chain);
        CHECK_PATTERN(echo, size, 10 * me.rank + i);
        CHECK(trailer == 't' && all_zero(opening.memory, 7) && all_zero(opening.memory + 7 + size, 9));
        barrier();
        free(out);
        free(echo);
    }
    close_block(&opening);
}

JOB_TEST(chain_tasks, put_and_then_notify, .ranks = 2)
{
    put_and_echo();
}

JOB_TEST(chain_tasks, put_through_the_smallest_pools, .params = SMALLEST_POOLS)
{
    put_and_echo();
}

JOB_TEST(chain_tasks, calc_and_pass_the_result_on, .ranks = 2)
{
    enum { COUNT = 37 };
    int16_t a[COUNT], b[COUNT], sum[COUNT], product[COUNT], most[COUNT];
    struct opening opening;
    open_block(&opening, 2 * sizeof a, BTL_WRITE);
    for (int i = 0; i < COUNT; i++) {
        a[i] = (int16_t)(i - 20);
        b[i] = (int16_t)(me.rank + 2);
    }
    btl_chain *chain = new_chain(1);
    MUST(btl_chain_calc(chain, &(struct btl_calc){BTL_ADD, BTL_INT16, COUNT, sum, a, b}));
    MUST(btl_chain_calc_send(chain, &(struct btl_calc){BTL_PRODUCT, BTL_INT16, COUNT, NULL, sum, b}, !me.rank));
    MUST(btl_chain_calc_put(chain, &(struct btl_calc){BTL_MIN, BTL_INT16, COUNT, NULL, a, b}, !me.rank, &opening.block,
                            sizeof a));
    MUST(btl_chain_calc_send(chain, &(struct btl_calc){BTL_MAX, BTL_INT16, COUNT, a, a, b}, !me.rank));
    MUST(btl_chain_wait(chain, !me.rank, (struct iovec[]){{product, sizeof a}, {NULL, 0}, {most, sizeof a}}, 3));
    run_and_destroy(chain);
    for (int i = 0, theirs = !me.rank + 2; i < COUNT; i++) {
        CHECK_EQ(sum[i], i - 20 + me.rank + 2);
        CHECK_EQ(product[i], (i - 20 + theirs) * theirs);
        CHECK_EQ(((int16_t *)opening.memory)[COUNT + i], i - 20 < theirs ? i - 20 : theirs);
        CHECK_EQ(most[i], i - 20 > theirs ? i - 20 : theirs);
    }
    close_block(&opening);
}

JOB_TEST(chain_tasks, do_not_write_over_a_send_that_is_still_wanted, .ranks = 2)
{
    struct btl_completion done = {0};
    char *data = new_pattern(LARGE, me.rank);
    btl_chain *chain = new_transfer(1, 0, data, LARGE), *signal = new_transfer(2, 0, NULL, 0);
    if (me.rank == 0) {
        MUST(btl_chain_calc(chain, &(struct btl_calc){BTL_XOR, BTL_UINT8, 9, data + 500, data, data}));
        MUST(btl_chain_start(chain, &done));
        step_for(me.context, 5);
        CHECK(!btl_done(&done));
    }
    run_and_destroy(signal);
    MUST(me.rank ? run_chain(chain) : FINISH(&done));
    CHECK_EQ(all_zero(data + 500, 9), me.rank == 0);
    CHECK_PATTERN(data, me.rank ? LARGE : 500, 0);
    MUST(btl_chain_destroy(chain));
    free(data);
}

static btl_chain *sound_so_far(void)
{
    btl_chain *chain = new_chain(1);
    MUST(btl_chain_wait(chain, 0, NULL, 3));
    MUST(btl_chain_calc_send(chain, &(struct btl_calc){BTL_ADD, BTL_INT8, 1, NULL, "a", "b"}, 0));
    return chain;
}

static void check_spoilt(btl_chain *chain)
{
    struct btl_completion done = {0};
    CHECK(btl_chain_notify(chain, 0) < 0);
    REFUSED(btl_chain_start(chain, &done), -EINVAL, "task 2");
    CHECK_EQ(done.pending, 0);
    MUST(btl_chain_destroy(chain));
}

#define MALFORMED(status, call, ...)                           \
    do {                                                       \
        btl_chain *chain = sound_so_far();                     \
        REFUSED(call(chain, __VA_ARGS__), status, "task 2: "); \
        check_spoilt(chain);                                   \
    } while (0)

JOB_TEST(chain_tasks, that_are_malformed_are_refused_by_number, .ranks = 1)
{
    char data[64];
    struct opening open, closed;
    open_block(&open, 32, BTL_WRITE);
    open_block(&closed, 32, BTL_READ);
    const struct btl_calc sum = {BTL_ADD, BTL_INT32, 4, NULL, data, data + 16};
    MALFORMED(-EINVAL, btl_chain_wait, 1, NULL, 1);
    MALFORMED(-EINVAL, btl_chain_wait, BTL_ANY_RANK, NULL, 1);
    MALFORMED(-EINVAL, btl_chain_wait, 0, NULL, 0);
    MALFORMED(-EINVAL, btl_chain_wait, 0, ONE_PIECE(NULL, 1));
    MALFORMED(-EINVAL, btl_chain_notify, 1);
    MALFORMED(-EINVAL, btl_chain_send, 0, NULL, 1);
    MALFORMED(-EINVAL, btl_chain_send, 0, ONE_PIECE(NULL, 1));
    MALFORMED(-EINVAL, btl_chain_send, 0, (struct iovec[]){{data, SIZE_MAX}, {data, 2}}, 2);
    MALFORMED(-EINVAL, btl_chain_put, 0, ONE_PIECE(data, 8), NULL, 0);
    MALFORMED(-EINVAL, btl_chain_put, 0, ONE_PIECE(data, 8), &(struct btl_block){0, (char[BTL_MAX_KEY_SIZE]){0}}, 0);
    MALFORMED(-ERANGE, btl_chain_put, 0, ONE_PIECE(data, 8), &open.block, 25);
    MALFORMED(-ERANGE, btl_chain_put, 0, ONE_PIECE(data, 8), &open.block, SIZE_MAX);
    MALFORMED(-EACCES, btl_chain_put, 0, ONE_PIECE(data, 8), &closed.block, 0);
    MALFORMED(-EINVAL, btl_chain_calc, NULL);
    MALFORMED(-EINVAL, btl_chain_calc, &sum);
    MALFORMED(-EINVAL, btl_chain_calc, &(struct btl_calc){BTL_SWAP, BTL_INT32, 1, data, data, data});
    MALFORMED(-EINVAL, btl_chain_calc, &(struct btl_calc){BTL_AND, BTL_FLOAT, 1, data, data, data});
    MALFORMED(-EINVAL, btl_chain_calc, &(struct btl_calc){BTL_ADD, BTL_DOUBLE + 1, 1, data, data, data});
    MALFORMED(-EINVAL, btl_chain_calc, &(struct btl_calc){BTL_ADD, BTL_INT64, SIZE_MAX / 4, data, data, data});
    MALFORMED(-EINVAL, btl_chain_calc, &(struct btl_calc){BTL_ADD, BTL_INT8, 8, data + 7, data, data + 16});
    MALFORMED(-EINVAL, btl_chain_calc_send, &sum, 1);
    MALFORMED(-EINVAL, btl_chain_calc_send, NULL, 0);
    MALFORMED(-ERANGE, btl_chain_calc_put, &sum, 0, &open.block, 17);
    close_block(&open);
    close_block(&closed);
}
