/* The schedules of large teams, checked without running them: each rank's chain is built for a made-up team. */
#include "collective/collective.h"
#include "support/emulator.h"
#include "support/harness.h"
#include <stdlib.h>

enum { RING_SHARE = 16 << 10 };

/* The second size is a prime. */
static const int team_sizes[] = {4096, 4093};

struct event {
    bool sends, taken;
    int peer;
    size_t size;
    int step; /* the step in which the event ends */
};

/* One rank's sends and waits. */
struct script {
    struct event *events;
    int count, played, first_untaken;
    int ready, last_send; /* numbers of steps */
};

static int reach_nobody(const struct btl_team *team, int rank, struct btl_endpoint **endpoint)
{
    (void)team, (void)rank;
    *endpoint = NULL;
    return 0;
}

/* Building a chain needs no more of a home than this. */
static struct team_home home = {.ops = &(struct home_ops){.reach = reach_nobody}};

static struct script script_of(struct collective collective, int rank, int ranks)
{
    static char *buffers;
    struct btl_team team = {.home = &home, .rank = rank, .size = ranks};
    struct btl_chain *chain;
    struct script script = {0};
    const size_t room = 80 * MIB;
    CHECK(buffers || (buffers = malloc(2 * room)));
    collective.source = buffers;
    collective.result = buffers + room;
    MUST(chain_create(&team, 1, &chain));
    MUST(collective_build(&chain, &collective));
    for (const struct task *task = chain->first; task; task = task->next) {
        if (task->kind != TASK_SEND && task->kind != TASK_WAIT)
            continue;
        if (!(script.count & (script.count + 1)))
            CHECK(script.events = reallocarray(script.events, 2 * script.count + 1, sizeof *script.events));
        bool sends = task->kind == TASK_SEND;
        script.events[script.count++] =
            (struct event){.sends = sends, .peer = task->rank, .size = sends ? task->size : task->output.iov_len};
    }
    chain_destroy(chain);
    return script;
}

/* The first send to `rank` that has been played and not yet been waited for. */
static const struct event *take_send(struct script *sender, int rank)
{
    struct event *events = sender->events;
    while (sender->first_untaken < sender->played &&
           (!events[sender->first_untaken].sends || events[sender->first_untaken].taken))
        sender->first_untaken++;
    for (int i = sender->first_untaken; i < sender->played; i++) {
        if (events[i].sends && !events[i].taken && events[i].peer == rank) {
            events[i].taken = true;
            return &events[i];
        }
    }
    return NULL;
}

/* In one step a rank can send to one rank and hear from one rank. */
static bool play_next(struct script *scripts, int rank)
{
    struct script *script = &scripts[rank];
    struct event *event = &script->events[script->played];
    int cost = !(script->played && event[-1].sends == event->sends && event[-1].peer == event->peer);
    if (event->sends) {
        event->step = script->last_send = (int)max_u64(script->ready, script->last_send) + cost;
    } else {
        const struct event *send = take_send(&scripts[event->peer], rank);
        if (!send)
            return false;
        CHECK_THAT(send->size == event->size, "rank %d waits for %zu bytes, and rank %d sends %zu", rank, event->size,
                   event->peer, send->size);
        event->step = script->ready = (int)max_u64(script->ready + cost, send->step);
    }
    script->played++;
    return true;
}

/* Plays every rank's script to its end, and returns the steps that it took. */
static int depth_of(struct collective collective, int ranks)
{
    struct script *scripts = new_zeroed(ranks * sizeof *scripts);
    int depth = 0;
    for (int rank = 0; rank < ranks; rank++)
        scripts[rank] = script_of(collective, rank, ranks);
    for (bool moved = true; moved;) {
        moved = false;
        for (int rank = 0; rank < ranks; rank++)
            while (scripts[rank].played < scripts[rank].count && play_next(scripts, rank))
                moved = true;
    }
    for (int rank = 0; rank < ranks; rank++) {
        const struct script *script = &scripts[rank];
        CHECK_THAT(script->played == script->count, "a wait of rank %d has no sender", rank);
        for (int i = 0; i < script->count; i++)
            CHECK_THAT(!script->events[i].sends || script->events[i].taken, "a send of rank %d has no wait", rank);
        depth = (int)max_u64(depth, script->ready);
        free(script->events);
    }
    free(scripts);
    return depth;
}

static struct collective of_doubles(enum collective_kind kind, size_t count)
{
    return (struct collective){.kind = kind, .count = count, .by = calc_reduction(BTL_ADD, BTL_DOUBLE), .root = 77};
}

RANKS_TEST(unit_schedules, take_twelve_steps_for_4096_ranks, BARE_PROCESS)
{
    for (size_t i = 0; i < COUNT_OF(team_sizes); i++) {
        CHECK_EQ(depth_of(of_doubles(BARRIER, 0), team_sizes[i]), 12);
        CHECK_EQ(depth_of(of_doubles(BROADCAST, 100), team_sizes[i]), 12);
        CHECK_EQ(depth_of(of_doubles(REDUCE, 100), team_sizes[i]), 12);
        CHECK_EQ(depth_of(of_doubles(ALLGATHER, 100), team_sizes[i]), 12);
    }
}

RANKS_TEST(unit_schedules, a_small_allreduce_takes_two_more_beyond_a_power_of_two, BARE_PROCESS)
{
    CHECK_EQ(depth_of(of_doubles(ALLREDUCE, 100), 4096), 12);
    CHECK_EQ(depth_of(of_doubles(ALLREDUCE, 100), 4093), 11 + 2);
    CHECK_EQ(depth_of(of_doubles(ALLREDUCE, 100), 4099), 12 + 2);
}

RANKS_TEST(unit_schedules, an_alltoall_of_small_blocks_takes_twelve_steps, BARE_PROCESS, .seconds = 180)
{
    if (sanitized())
        SKIP("its 33 million tasks take too long under a sanitizer");
    skip_under_qemu("takes too long for its 33 million tasks");
    for (size_t i = 0; i < COUNT_OF(team_sizes); i++)
        CHECK_EQ(depth_of(of_doubles(ALLTOALL, 256), team_sizes[i]), 12);
}

RANKS_TEST(unit_schedules, become_linear_at_the_stated_sizes, BARE_PROCESS)
{
    const size_t ranks = 251, ring = ranks * RING_SHARE / sizeof(double);
    CHECK_EQ(depth_of(of_doubles(ALLTOALL, 256), ranks), 8);
    CHECK_EQ(depth_of(of_doubles(ALLTOALL, 257), ranks), ranks - 1);
    CHECK_EQ(depth_of(of_doubles(ALLREDUCE, ring - 1), ranks), 7 + 2);
    CHECK_EQ(depth_of(of_doubles(ALLREDUCE, ring), ranks), 2 * (ranks - 1));
}

/* The whole ring has 67 million events, too many to play. A rank hears only from the one before it, so we check pairs
 * of neighbours instead. */
static void check_ring_at(int rank, int ranks, size_t count)
{
    int next = (rank + 1) % ranks;
    struct script sender = script_of(of_doubles(ALLREDUCE, count), rank, ranks);
    struct script waiter = script_of(of_doubles(ALLREDUCE, count), next, ranks);
    CHECK(sender.count == 2 * 2 * (ranks - 1) && waiter.count == sender.count);
    for (int i = 0; i < sender.count; i += 2) {
        const struct event *send = &sender.events[i], *wait = &waiter.events[i + 1];
        CHECK(send->sends && send->peer == next && !wait->sends && wait->peer == rank);
        CHECK(send->size == wait->size && send->size <= RING_SHARE + sizeof(double));
    }
    free(sender.events);
    free(waiter.events);
}

RANKS_TEST(unit_schedules, the_ring_of_4096_ranks_takes_twice_4095_steps, BARE_PROCESS)
{
    for (size_t i = 0; i < COUNT_OF(team_sizes); i++)
        for (int ranks = team_sizes[i], rank = ranks - 1; rank >= 0; rank -= 195)
            check_ring_at(rank, ranks, ranks * (RING_SHARE / sizeof(double)) + 1000);
}
