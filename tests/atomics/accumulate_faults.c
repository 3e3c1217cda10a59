/* Accumulates and calls take effect once and in order, while the network between two ranks misbehaves. */
#include "arrays.h"
#include "support/crew.h"
#include "support/notes.h"
#include "support/rails.h"
#include <stdlib.h>
#include <unistd.h>

enum { WORDS = 16 << 10, LAST = (WORDS - 1) * 8, RESETS = 6 };

static struct board {
    atomic_uint rounds[2];
    atomic_bool is_calm;
} * board;

static struct exposed exposed;
static uint64_t *ones, *earlier;

/* Adds four to every word, each time in another way. It ends by a flush of either kind. */
static void add_four(uint64_t before)
{
    struct btl_completion done = {0};
    uint64_t found = 0, at = exposed.next->address;
    const struct btl_update halves[] = {{ones, NULL, at + 8, LAST}, {ones, NULL, at, 8}};
    RETRY(try_update(&exposed, BTL_ADD, BTL_UINT64, (struct btl_update){ones, NULL, 0, LAST}, BTL_COPIED, NULL));
    RETRY(try_update(&exposed, BTL_ADD, BTL_UINT64, (struct btl_update){ones, NULL, LAST, 8}, 0, NULL));
    RETRY(try_update(&exposed, BTL_ADD, BTL_UINT64, (struct btl_update){ones, earlier, 0, WORDS * 8}, 0, NULL));
    RETRY(try_call(&exposed, 0, (struct btl_call){0, WORDS * 8, NULL, 0, &found, 8}, 0, NULL));
    RETRY(btl_accumulatev(me.context, me.next, BTL_ADD, BTL_UINT64, halves, 2, exposed.next->key, 0, NULL));
    MUST(before % 8 ? btl_flush(me.context, me.next) : btl_flush_start(me.context, me.next, &done));
    MUST(btl_wait(me.context, &done, -1));
    CHECK_WORDS(earlier, WORDS, before + 1);
    CHECK_EQ(found, before + 2);
}

static void wait_for_rounds(void)
{
    for (int rank = 0; rank < 2; rank++)
        for (unsigned rounds = board->rounds[rank]; board->rounds[rank] < rounds + 2;)
            usleep(1000);
}

static void work_through(void (*faults)(int index))
{
    struct crew crew = {0};
    board = me.scratch;
    ones = new_words(WORDS, 1);
    earlier = new_words(WORDS, 0);
    MUST(btl_set_routine(me.module, 0, increment_words, NULL));
    exposed = expose_arrays(WORDS * 8, REGISTERED);
    if (me.rank == 0)
        start_crew(&crew, 1, faults);
    for (; !board->is_calm; board->rounds[me.rank]++)
        add_four(UINT64_C(4) * board->rounds[me.rank]);
    join_crew(&crew);
    barrier();
    CHECK_WORDS(exposed.memory, WORDS, UINT64_C(4) * board->rounds[!me.rank]);
    CHECK_EQ(counters_of(me.module).peers_failed, 0);
    withdraw(&exposed);
    free(ones);
    free(earlier);
}

static void make_resets(int index)
{
    uint64_t state = index;
    wait_for_rounds();
    for (int done = 0; done < RESETS; usleep(splitmix64(&state) % 20000))
        done += reset_connections(done % 2) > 0;
    wait_for_rounds();
    board->is_calm = true;
}

HOSTS_TEST(accumulate_faults, each_takes_effect_once_through_resets, TWO_HOSTS, .seconds = 60)
{
    work_through(make_resets);
    uint64_t all[2], mine = counters_of(me.module).reconnections;
    allgather(&mine, all, sizeof mine);
    CHECK(all[0] + all[1] > 0);
}

static void pull_cable(int index)
{
    (void)index;
    wait_for_rounds();
    set_cable(1, "eth0", false);
    wait_for_rounds();
    board->is_calm = true;
}

HOSTS_TEST(slow_accumulate_faults, each_takes_effect_once_through_a_fail_over, &two_links, .start = START_BARE,
           .params = "rails=1", .seconds = 60)
{
    open_and_add_all("interface=eth0,eth1");
    warm_up();
    UNTIL(count_rails(!me.rank, "eth0", BTL_RAIL_ACTIVE));
    work_through(pull_cable);
    CHECK(count_rails(!me.rank, "eth1", BTL_RAIL_ACTIVE));
}
