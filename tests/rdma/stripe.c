/* Large transfers use every rail, and the promises of order hold across rails. */
#include "support/local_link.h"
#include "support/notes.h"
#include "support/rails.h"
#include <rdma/fabric.h>
#include <stdlib.h>

/* The size is odd, so that the last stripe is a short one. */
enum { ORIGIN, TARGET, TAG = 1, SIZE = (4 << 20) + 4099, ROUNDS = 3 };

#define STRIPE_TEST(name) \
    HOSTS_TEST(stripe, name, &two_links, .start = START_BARE, .params = "rails=all interface=eth0,eth1")

static void bring_up(int rails)
{
    if (!link_has_rma())
        SKIP("this provider is given no RMA");
    open_and_add_all(NULL);
    warm_up();
    UNTIL(count_rails(!me.rank, NULL, BTL_RAIL_ACTIVE) == rails);
    barrier();
}

/* Shaping keeps one rail from finishing everything before the other has begun. */
static struct exposed start(int eth0_megabits, int eth1_megabits)
{
    if (shim_is("cxi"))
        SKIP("this provider's keys are too wide for several rails");
    shape_link(me.rank, "eth0", eth0_megabits);
    shape_link(me.rank, "eth1", eth1_megabits);
    bring_up(2);
    return expose(SIZE + sizeof(uint64_t), ALL_ACCESS, HEAP_MEMORY);
}

struct usage {
    uint64_t eth0, eth1;
};

static struct usage usage_now(void)
{
    return (struct usage){wire_bytes("eth0"), wire_bytes("eth1")};
}

/* Waits for what was posted, and returns what the links have carried since `before`. Each must have carried a stripe,
 * and not both the whole. A rail that is held up gets no second stripe, so only the first is certain. */
static struct usage finish_on_both(struct usage before)
{
    enum { SMALLEST_STRIPE = 8 * KIB };
    MUST(btl_flush(me.context, NULL));
    struct usage after = usage_now();
    size_t eth0 = after.eth0 - before.eth0, eth1 = after.eth1 - before.eth1;
    CHECK_THAT(eth0 > SMALLEST_STRIPE && eth1 > SMALLEST_STRIPE && eth0 + eth1 < 3 * SIZE / 2,
               "the links carried %zu and %zu bytes", eth0, eth1);
    return (struct usage){eth0, eth1};
}

static void skip_if_gets_go_by_record(void)
{
    if (link_is("rxm") && fi_version() < FI_VERSION(1, 18))
        SKIP("this rxm's reads are unsafe, so gets go by record on one rail");
}

STRIPE_TEST(spreads_a_put_and_a_get)
{
    skip_if_gets_go_by_record();
    struct exposed exposed = start(400, 400);
    const struct remote *far = exposed.next;
    if (me.rank == ORIGIN) {
        char *source = new_pattern(SIZE, 1), *copy = new_zeroed(SIZE);
        struct usage before = usage_now();
        RETRY(btl_put(me.context, me.next, source, SIZE, far->address + 1, far->key, 0, NULL));
        finish_on_both(before);
        before = usage_now();
        RETRY(btl_get(me.context, me.next, copy, SIZE, far->address + 1, far->key, 0, NULL));
        finish_on_both(before);
        CHECK_PATTERN(copy, SIZE, 1);
        CHECK(rail_bytes(TARGET, "eth0") && rail_bytes(TARGET, "eth1"));
        CHECK_EQ(rail_bytes(TARGET, "eth0") + rail_bytes(TARGET, "eth1"), 2 * SIZE);
        free(source);
        free(copy);
    }
    barrier();
    if (me.rank == TARGET) {
        CHECK_PATTERN(exposed.memory + 1, SIZE, 1);
        CHECK(!exposed.memory[0] && all_zero(exposed.memory + 1 + SIZE, sizeof(uint64_t) - 1));
    }
    withdraw(&exposed);
}

static void favour_one_rail(void)
{
    const bool *is_eth0 = me.plan->data;
    skip_if_gets_go_by_record();
    struct exposed exposed = *is_eth0 ? start(400, 10) : start(10, 400);
    const struct remote *far = exposed.next;
    void *buffer = new_zeroed(SIZE);
    for (int gets = 0; me.rank == ORIGIN && gets <= 1; gets++) {
        struct usage before = usage_now();
        RETRY(gets ? btl_get(me.context, me.next, buffer, SIZE, far->address, far->key, 0, NULL)
                   : btl_put(me.context, me.next, buffer, SIZE, far->address, far->key, 0, NULL));
        struct usage used = finish_on_both(before);
        CHECK_THAT((used.eth0 > used.eth1) == *is_eth0, "the links carried %zu and %zu bytes", (size_t)used.eth0,
                   (size_t)used.eth1);
    }
    free(buffer);
    withdraw(&exposed);
}

/* The slow link would need well over a second for its half, so no mere delay of the fast one turns the shares round. */
Test(stripe, gives_most_to_the_faster_rail)
{
    static const bool is_eth0[] = {false, true};
    for (size_t i = 0; i < COUNT_OF(is_eth0); i++)
        RUN_ON_HOSTS(&two_links, favour_one_rail, .start = START_BARE, .params = "rails=all interface=eth0,eth1",
                     .data = &is_eth0[i]);
}

/* Cuts the buffer into pieces of seeded sizes, some of which pack, and lists them from the last to the first. */
static size_t cut_up(char *local, uint64_t address, uint64_t seed, struct btl_piece *pieces, size_t room)
{
    size_t count = 0;
    for (size_t end = SIZE; end; count++) {
        size_t size = 1 + splitmix64(&seed) % (count % 2 ? KIB : MIB);
        size = size > end || count == room - 1 ? end : size;
        end -= size;
        pieces[count] = (struct btl_piece){local + end, address + end, size};
    }
    return count;
}

STRIPE_TEST(spreads_lists_and_strides)
{
    skip_if_gets_go_by_record();
    struct exposed exposed = start(400, 400);
    const struct remote *far = exposed.next;
    if (me.rank == ORIGIN) {
        enum { BLOCK = SIZE / 16 };
        const struct btl_stride stride = {BLOCK, 16, BLOCK, BLOCK};
        struct btl_piece pieces[32];
        char *source = new_pattern(SIZE, 1), *copy = new_zeroed(SIZE);
        struct usage before = usage_now();
        size_t count = cut_up(source, far->address, 1, pieces, COUNT_OF(pieces));
        RETRY(btl_putv(me.context, me.next, pieces, count, far->key, 0, NULL));
        finish_on_both(before);
        before = usage_now();
        count = cut_up(copy, far->address, 2, pieces, COUNT_OF(pieces));
        RETRY(btl_getv(me.context, me.next, pieces, count, far->key, 0, NULL));
        finish_on_both(before);
        CHECK_PATTERN(copy, SIZE, 1);

        fill_pattern(source, SIZE, 2);
        before = usage_now();
        RETRY(btl_put_strided(me.context, me.next, source, &stride, far->address, far->key, 0, NULL));
        finish_on_both(before);
        before = usage_now();
        RETRY(btl_get_strided(me.context, me.next, copy, &stride, far->address, far->key, 0, NULL));
        finish_on_both(before);
        CHECK_PATTERN(copy, stride.count * BLOCK, 2);
        free(source);
        free(copy);
    }
    withdraw(&exposed);
}

static size_t size_of_message(uint64_t number)
{
    return number % 2 ? 8 : SIZE / ROUNDS;
}

static void take_in_order(const struct btl_message *message, void *data)
{
    uint64_t *count = data;
    CHECK_EQ(message->size, size_of_message(*count));
    CHECK_PATTERN(message->data, message->size, *count);
    ++*count;
}

/* From here on eth1 is so slow that whatever did not wait for its stripes would overtake them. */
static struct exposed start_unequal(void)
{
    return start(400, 20);
}

STRIPE_TEST(spreads_large_messages_and_keeps_their_order)
{
    enum { MESSAGES = 2 * ROUNDS };
    skip_if_gets_go_by_record();
    struct exposed exposed = start_unequal();
    uint64_t count = 0;
    MUST(btl_set_handler(me.module, TAG, take_in_order, &count));
    barrier();
    if (me.rank == ORIGIN) {
        void *payloads[MESSAGES];
        struct usage before = usage_now();
        for (int i = 0; i < MESSAGES; i++) {
            payloads[i] = new_pattern(size_of_message(i), i);
            RETRY(btl_send_any(me.context, me.next, TAG, NULL, 0, payloads[i], size_of_message(i), 0, NULL));
        }
        finish_on_both(before);
        for (int i = 0; i < MESSAGES; i++)
            free(payloads[i]);
    }
    UNTIL(me.rank == ORIGIN || count == MESSAGES);
    withdraw(&exposed);
}

static void put_all(const struct exposed *exposed, const void *source, struct btl_completion *done)
{
    RETRY(btl_put(me.context, me.next, source, SIZE, exposed->next->address + sizeof(uint64_t), exposed->next->key, 0,
                  done));
}

/* In each round `publish` puts a pattern and then tells the target, which must find all of it there. The word that
 * tells is the first of the target's region, unless it travels out of band. */
static void check_publication(void (*publish)(const struct exposed *exposed, void *source, const uint64_t *round),
                              bool out_of_band)
{
    struct exposed exposed = start_unequal();
    _Atomic uint64_t *word = out_of_band ? me.scratch : (void *)exposed.memory;
    void *source = new_zeroed(SIZE);
    for (uint64_t round = 1; round <= ROUNDS; round++) {
        if (me.rank == ORIGIN) {
            struct usage before = usage_now();
            fill_pattern(source, SIZE, round);
            publish(&exposed, source, &round);
            finish_on_both(before);
        } else {
            UNTIL(*word == round);
            CHECK_PATTERN(exposed.memory + sizeof *word, SIZE, round);
        }
        barrier();
    }
    free(source);
    withdraw(&exposed);
}

static void publish_by_fence(const struct exposed *exposed, void *source, const uint64_t *round)
{
    const struct remote *far = exposed->next;
    put_all(exposed, source, NULL);
    RETRY(btl_fence(me.context, me.next));
    RETRY(*round % 2 ? btl_put(me.context, me.next, round, sizeof *round, far->address, far->key, 0, NULL)
                     : btl_atomic(me.context, me.next, BTL_ADD, BTL_UINT64, &(uint64_t){1}, NULL, far->address,
                                  far->key, 0, NULL));
}

STRIPE_TEST(holds_a_flag_behind_a_fence)
{
    check_publication(publish_by_fence, false);
}

static void publish_by_waiting(const struct exposed *exposed, void *source, const uint64_t *round)
{
    struct btl_completion done = {0};
    put_all(exposed, source, *round % 2 ? NULL : &done);
    MUST(*round % 2 ? btl_flush(me.context, me.next) : btl_wait(me.context, &done, -1));
    *(_Atomic uint64_t *)me.scratch = *round;
}

STRIPE_TEST(ends_a_flush_or_a_completion_after_the_slowest_rail)
{
    check_publication(publish_by_waiting, true);
}

static void check_notified(const struct btl_message *message, void *memory)
{
    CHECK_PATTERN(memory, SIZE, *(const uint64_t *)message->data);
    ++*(atomic_int *)me.scratch;
}

STRIPE_TEST(notifies_after_the_slowest_rail)
{
    struct exposed exposed = start_unequal();
    const atomic_int *notified = me.scratch;
    MUST(btl_set_handler(me.module, TAG, check_notified, exposed.memory));
    barrier();
    for (int round = 1; me.rank == ORIGIN && round <= ROUNDS; round++) {
        struct btl_piece piece = {new_pattern(SIZE, round), exposed.next->address, SIZE};
        struct usage before = usage_now();
        RETRY(btl_put_notify(me.context, me.next, &piece, 1, exposed.next->key, TAG, round, 0, NULL));
        finish_on_both(before);
        UNTIL(*notified == round);
        free(piece.local);
    }
    withdraw(&exposed);
}

STRIPE_TEST(keeps_fenced_puts_and_gets_of_one_range_in_order)
{
    struct exposed exposed = start_unequal();
    const struct remote *far = exposed.next;
    if (me.rank == ORIGIN) {
        void *first = new_pattern(SIZE, 1), *second = new_pattern(SIZE, 2), *copy = new_zeroed(SIZE);
        put_all(&exposed, first, NULL);
        RETRY(btl_fence(me.context, me.next));
        put_all(&exposed, second, NULL);
        RETRY(btl_fence(me.context, me.next));
        RETRY(btl_get(me.context, me.next, copy, SIZE, far->address + sizeof(uint64_t), far->key, 0, NULL));
        MUST(btl_flush(me.context, NULL));
        CHECK_PATTERN(copy, SIZE, 2);
        free(first);
        free(second);
        free(copy);
    }
    withdraw(&exposed);
}

/* Each rank puts to the other. Returns how many of this host's NICs carried a part of its own put. */
static int put_both_ways(void)
{
    struct exposed exposed = expose(SIZE + sizeof(uint64_t), ALL_ACCESS, HEAP_MEMORY);
    void *source = new_pattern(SIZE, me.rank);
    put_all(&exposed, source, NULL);
    MUST(btl_flush(me.context, NULL));
    barrier();
    CHECK_PATTERN(exposed.memory + sizeof(uint64_t), SIZE, !me.rank);
    free(source);
    withdraw(&exposed);
    return !!rail_bytes(!me.rank, "eth0") + !!rail_bytes(!me.rank, "eth1") + !!rail_bytes(!me.rank, "eth2");
}

HOSTS_TEST(stripe, is_off_by_default, &two_links, .start = START_BARE, .params = "interface=eth0,eth1")
{
    bring_up(1);
    CHECK_EQ(put_both_ways(), 1);
}

HOSTS_TEST(stripe, may_be_asked_for_by_one_side_alone, &two_links, .start = START_BARE, .params = "interface=eth0,eth1",
           .rank_params[ORIGIN] = "rails=all")
{
    int rails = me.rank == ORIGIN ? 2 : 1;
    bring_up(rails);
    CHECK_EQ(put_both_ways(), rails);
}

static const struct network two_and_one = {
    .hosts = 2,
    .nics = {{0, "eth0", 0, "192.0.2.1/24"}, {0, "eth1", 0, "192.0.2.11/24"}, {1, "eth0", 0, "192.0.2.2/24"}}};

HOSTS_TEST(stripe, joins_two_nics_to_one, &two_and_one, .start = START_BARE, .params = "rails=all")
{
    bring_up(2);
    CHECK_EQ(put_both_ways(), me.rank == 0 ? 2 : 1);
    exchange_everything();
}

static const struct network three_links = {.hosts = 2,
                                           .nics = {{0, "eth0", 0, "192.0.2.1/24"},
                                                    {0, "eth1", 1, "198.51.100.1/24"},
                                                    {0, "eth2", 2, "203.0.113.1/24"},
                                                    {1, "eth0", 2, "203.0.113.2/24"},
                                                    {1, "eth1", 1, "198.51.100.2/24"},
                                                    {1, "eth2", 0, "192.0.2.2/24"}}};

static void use_two_of_three(void)
{
    skip_unless_addressed_by_ip();
    bring_up(2);
    step_for(me.context, 200);
    CHECK_EQ(count_rails(!me.rank, NULL, BTL_RAIL_ACTIVE), 2);
    CHECK_EQ(put_both_ways(), 2);
    exchange_everything();
}

Test(stripe, takes_no_more_rails_than_are_asked_for)
{
    RUN_ON_HOSTS(&three_links, use_two_of_three, .start = START_BARE, .params = "rails=2");
}

static const struct network three_and_two = {.hosts = 2,
                                             .nics = {{0, "eth0", 0, "192.0.2.1/24"},
                                                      {0, "eth1", 1, "198.51.100.1/24"},
                                                      {0, "eth2", 2, "203.0.113.1/24"},
                                                      {1, "eth0", 2, "203.0.113.2/24"},
                                                      {1, "eth1", 1, "198.51.100.2/24"}}};

Test(stripe, joins_three_nics_to_two)
{
    RUN_ON_HOSTS(&three_and_two, use_two_of_three, .start = START_BARE, .params = "rails=all");
}

/* The kernel routes by destination, so a rail to the peer's address on that subnet would cross the avoided NIC. */
HOSTS_TEST(stripe, keeps_off_a_nic_that_one_side_avoids, &three_links, .start = START_BARE, .params = "rails=all",
           .rank_params[1] = "interface=^eth2")
{
    skip_unless_addressed_by_ip();
    open_and_add_all(NULL);
    warm_up();
    step_for(me.context, 200);
    put_both_ways();
    CHECK_THAT(me.rank == 0 || wire_bytes("eth2") < SIZE / 32, "eth2 carried %zu bytes", (size_t)wire_bytes("eth2"));
}

static const struct network one_switch = {.hosts = 2,
                                          .nics = {{0, "eth0", 0, "192.0.2.1/24"},
                                                   {0, "eth1", 0, "192.0.2.11/24"},
                                                   {1, "eth0", 0, "192.0.2.2/24"},
                                                   {1, "eth1", 0, "192.0.2.12/24"}}};

HOSTS_TEST(stripe, pairs_nics_up_where_each_reaches_all, &one_switch, .start = START_BARE, .params = "rails=2")
{
    bring_up(2);
    /* A crossed way serves until the straight one has answered too. */
    UNTIL(count_rails(!me.rank, NULL, BTL_RAIL_UNPROVEN) == 0 || count_rails(!me.rank, "eth1", BTL_RAIL_ACTIVE) == 1);
    barrier();
    CHECK_EQ(count_rails(!me.rank, "eth0", BTL_RAIL_ACTIVE), 1);
    CHECK_EQ(count_rails(!me.rank, "eth1", BTL_RAIL_ACTIVE), 1);
}
