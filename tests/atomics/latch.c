/* The one lock under which accumulates, routines and atomics update a module's memory. */
#include "arrays.h"
#include "support/crew.h"
#include "support/victim.h"
#include <sched.h>
#include <stdlib.h>

enum { INCREMENT, HOLD };
enum { WORDS = 10 << 10, ROUNDS = 12, SHORT = 8, THREADS = 3 };

/* Each round adds this much to the first word. */
enum { TICKETS_PER_ROUND = 1 + 3 * SHORT };

static struct exposed exposed;
static atomic_char *tickets;

/* It gives its core away between the load and the store, so that an update which ignored the lock would be lost. */
static int increment_slowly(void *place, const struct btl_call *call, void *data)
{
    uint64_t before = *(volatile uint64_t *)place;
    (void)data;
    if (before % 16 == 0)
        sched_yield();
    *(volatile uint64_t *)place = *(uint64_t *)call->answer = before;
    ++*(volatile uint64_t *)place;
    return 0;
}

static void hand_in(uint64_t ticket)
{
    CHECK(ticket < (uint64_t)me.ranks * THREADS * ROUNDS * TICKETS_PER_ROUND && tickets[ticket]++ == 0);
}

/* The other threads mostly wait for the lock in another call, so only these atomics would show that they ignore it.
 * Where the memory is mapped, every other ticket is drawn by hand. */
static void draw_by_atomics(btl_context *context, const uint64_t *one)
{
    uint64_t drawn[TICKETS_PER_ROUND];
    const struct remote *remote = &exposed.remotes[0];
    void *place = btl_direct_pointer(context, me.peers[0], remote->address, remote->key);
    btl_latch *latch = btl_direct_latch(context, me.peers[0], remote->key);
    CHECK_EQ(!latch, !place);
    for (size_t i = 0; i < TICKETS_PER_ROUND; i++, sched_yield()) {
        if (latch && i % 2) {
            btl_latch_take(latch);
            increment_slowly(place, &(struct btl_call){.answer = &drawn[i]}, NULL);
            btl_latch_leave(latch);
            continue;
        }
        RETRY_ON(context, btl_atomic(context, me.peers[0], BTL_ADD, BTL_UINT64, one, &drawn[i], remote->address,
                                     remote->key, 0, NULL));
    }
    MUST(btl_flush(context, me.peers[0]));
    for (size_t i = 0; i < TICKETS_PER_ROUND; i++)
        hand_in(drawn[i]);
}

static void draw_tickets(btl_context *context, const uint64_t *ones, uint64_t *earlier)
{
    btl_endpoint *owner = me.peers[0];
    uint64_t at = exposed.remotes[0].address, drawn[TICKETS_PER_ROUND], *next = drawn;
    const void *key = exposed.remotes[0].key;
    struct btl_update all = {ones, earlier, at, WORDS * 8};
    RETRY_ON(context, btl_accumulate(context, owner, BTL_ADD, BTL_UINT64, &all, key, 0, NULL));
    for (int i = 0; i < SHORT; i++, next += 3) {
        struct btl_update first = {ones, next, at, 8};
        struct btl_call call = {at, 8, .answer = next + 1, .answer_size = 8};
        RETRY_ON(context, btl_accumulate(context, owner, BTL_ADD, BTL_UINT64, &first, key, 0, NULL));
        RETRY_ON(context, btl_invoke(context, owner, INCREMENT, &call, key, 0, NULL));
        RETRY_ON(context, btl_atomic(context, owner, BTL_ADD, BTL_UINT64, ones, next + 2, at, key, 0, NULL));
    }
    all = (struct btl_update){ones, NULL, at + 32, WORDS * 8 - 32};
    RETRY_ON(context, btl_accumulate(context, owner, BTL_ADD, BTL_UINT64, &all, key, 0, NULL));
    MUST(btl_flush(context, owner));
    *next = earlier[0];
    for (size_t i = 0; i < TICKETS_PER_ROUND; i++)
        hand_in(drawn[i]);
    /* An array is cut only at multiples of 32 bytes. */
    for (size_t i = 4; i < WORDS; i += 4)
        CHECK_WORDS(earlier + i, 4, earlier[i]);
}

static void contend(int index)
{
    btl_context *context = btl_context_current(me.module);
    uint64_t *ones = new_words(WORDS, 1), *earlier = new_words(WORDS, 0);
    for (int round = 0; round < ROUNDS; round++)
        if (index == 0)
            draw_by_atomics(context, ones);
        else
            draw_tickets(context, ones, earlier);
    free(ones);
    free(earlier);
}

static void contend_on_each_region(void)
{
    uint64_t rounds = (uint64_t)me.ranks * THREADS * ROUNDS, long_rounds = rounds / THREADS * (THREADS - 1);
    tickets = me.scratch;
    MUST(btl_set_routine(me.module, INCREMENT, increment_slowly, NULL));
    for (enum region_kind kind = REGISTERED; kind <= ALLOCATED; kind++, tickets += rounds * TICKETS_PER_ROUND) {
        exposed = expose_arrays(WORDS * 8, kind);
        run_crew(THREADS, contend);
        barrier();
        if (me.rank == 0) {
            uint64_t *words = new_words(WORDS, 0);
            struct btl_update read = {NULL, words, exposed.remotes[0].address, WORDS * 8};
            RETRY(btl_accumulate(me.context, me.peers[0], BTL_ADD, BTL_UINT64, &read, exposed.remotes[0].key, 0, NULL));
            MUST(btl_flush(me.context, NULL));
            CHECK_WORDS(words, 1, rounds * TICKETS_PER_ROUND);
            CHECK_WORDS(words + 1, 3, long_rounds);
            CHECK_WORDS(words + 4, WORDS - 4, 2 * long_rounds);
            free(words);
        }
        withdraw(&exposed);
    }
}

/* The owner of the memory, a peer on the local link and a peer on the fabric contend, with three threads each. */
Test(threads_latch, keeps_all_updates_atomic_across_links)
{
    RUN_RANKS(contend_on_each_region, .ranks = 3, .params = "atomics=native",
              .rank_params = {"local=on", "local=on", "local=off"}, .with_fabric = true, .seconds = 90);
}

Test(threads_latch, keeps_all_updates_atomic_without_a_heap)
{
    RUN_RANKS(contend_on_each_region, .params = "shared_heap=0", .seconds = 90);
}

RANKS_TEST(latch, needs_nothing_of_a_target_that_computes, .ranks = 2)
{
    atomic_int *finished = me.scratch;
    uint64_t *ones = new_words(WORDS, 1), before = 0;
    MUST(btl_set_routine(me.module, INCREMENT, increment_words, NULL));
    for (enum region_kind kind = 0; kind < REGION_KINDS; kind++) {
        exposed = expose_arrays(WORDS * 8, kind);
        if (me.rank == 0) {
            RETRY(try_update(&exposed, BTL_ADD, BTL_UINT64, (struct btl_update){ones, NULL, 0, WORDS * 8}, 0, NULL));
            RETRY(try_call(&exposed, INCREMENT, (struct btl_call){0, WORDS * 8, NULL, 0, &before, 8}, 0, NULL));
            MUST(btl_flush(me.context, me.next));
            CHECK_EQ(before, 1);
            ++*finished;
        }
        QUIETLY_UNTIL(*finished > (int)kind);
        CHECK_WORDS(exposed.memory, WORDS, 2 * me.rank);
        withdraw(&exposed);
    }
    free(ones);
}

enum { OWNER, HOLDER, WAITER };

struct board {
    atomic_bool is_held, may_leave, has_passed;
};

static int hold(void *place, const struct btl_call *call, void *data)
{
    struct board *board = data;
    (void)place, (void)call;
    board->is_held = true;
    QUIETLY_UNTIL(board->may_leave);
    return 0;
}

/* The holder stays inside a routine on the owner's heap, and the waiter's update must not pass until `end_hold`. */
static void wait_for_holder(void (*meanwhile)(void), void (*end_hold)(void))
{
    struct board *board = me.scratch;
    MUST(btl_set_routine(me.module, HOLD, hold, board));
    exposed = expose_arrays(8, ALLOCATED);
    const struct remote *remote = &exposed.remotes[OWNER];
    if (me.rank == HOLDER) {
        CHECK(btl_direct_pointer(me.context, me.peers[OWNER], remote->address, remote->key));
        MUST(btl_invoke(me.context, me.peers[OWNER], HOLD, &(struct btl_call){.address = remote->address}, remote->key,
                        0, NULL));
    }
    QUIETLY_UNTIL(board->is_held);
    if (me.rank == WAITER) {
        RETRY(btl_atomic(me.context, me.peers[OWNER], BTL_ADD, BTL_UINT64, &(uint64_t){1}, NULL, remote->address,
                         remote->key, 0, NULL));
        MUST(btl_flush(me.context, me.peers[OWNER]));
        board->has_passed = true;
    }
    if (me.rank == OWNER) {
        if (meanwhile)
            meanwhile();
        step_for(NULL, 100);
        CHECK(!board->has_passed);
        end_hold();
        UNTIL(board->has_passed);
        CHECK_WORDS(exposed.memory, 1, 1);
    }
}

static void kill_holder(void)
{
    kill_rank(HOLDER);
}

static void outlive_holder(void)
{
    record_errors();
    wait_for_holder(NULL, kill_holder);
}

/* The waiter takes the lock itself, and then has the owner take it for a record. */
Test(latch, outlives_a_holder_that_is_killed)
{
    RUN_RANKS(outlive_holder, .ranks = 3, .params = "local=on", .victims = RANK_BIT(HOLDER));
    RUN_RANKS(outlive_holder, .ranks = 3, .rank_params = {"local=on", "local=on", "local=off"}, .with_fabric = true,
              .victims = RANK_BIT(HOLDER));
}

static btl_region *first_region;

static void release_first_region(void)
{
    MUST(btl_deregister(first_region));
}

static void let_holder_go(void)
{
    ((struct board *)me.scratch)->may_leave = true;
}

/* The lock shares a page with the header of the heap's first region. */
RANKS_TEST(unit_latch, stays_held_when_the_first_region_is_released, .ranks = 3, .params = "local=on")
{
    void *first, *again;
    MUST(btl_allocate(me.module, 64, BTL_ACCUMULATE, &first, &first_region));
    fill_pattern(first, 64, 1);
    wait_for_holder(release_first_region, let_holder_go);
    if (me.rank == OWNER) {
        MUST(btl_allocate(me.module, 64, BTL_ACCUMULATE, &again, &first_region));
        CHECK(again == first && all_zero(again, 64));
    }
    withdraw(&exposed);
}
