/* One survivor, and one proc that is killed again and again at seeded moments, in the midst of all kinds of work. */
#include "support/inside.h"
#include "support/tasks.h"
#include "support/victim.h"
#include <signal.h>
#include <unistd.h>

enum { SURVIVOR, PARENT, LONGEST_LIFE_US = 8000, NOTICE_SECONDS = 2 };

struct series {
    int kills;
    uint64_t seed;
};

struct shared {
    struct remote remotes[2];
    atomic_int born, met, mourned;
    _Atomic double killed_at;
};

static void post_random_tasks(struct tasks *tasks, uint64_t *random)
{
    for (uint64_t count = splitmix64(random) % 8; count; count--) {
        /* Most tasks are small, so that the kill does not always fall inside a long copy. */
        static const enum task_kind small[] = {TASK_SEND, TASK_SMALL_GET, TASK_ATOMIC};
        uint64_t choice = splitmix64(random) % 64;
        int status = try_task(tasks, choice < TASK_KINDS ? choice : small[choice % COUNT_OF(small)]);
        CHECK_THAT(status == 0 || status == -EAGAIN || status == -ECONNRESET, "a task was refused with %d", status);
    }
}

static void be_victim(void)
{
    struct shared *shared = me.scratch;
    uint64_t random = shared->born;
    open_module(NULL);
    shared->remotes[PARENT] = accept_tasks(shared->born % 2 ? HEAP_MEMORY : ALLOCATED_MEMORY);
    struct tasks *tasks = new_tasks(add_rank(SURVIVOR), &shared->remotes[SURVIVOR]);
    int life = ++shared->born;
    QUIETLY_UNTIL(shared->met == life);
    for (;; serve())
        post_random_tasks(tasks, &random);
}

static void breed_and_kill(const struct series *series, struct shared *shared)
{
    uint64_t random = series->seed;
    for (int life = 1; life <= series->kills; life++) {
        pid_t victim = spawn(be_victim);
        QUIETLY_UNTIL(shared->met == life);
        usleep(splitmix64(&random) % LONGEST_LIFE_US);
        shared->killed_at = now();
        kill(victim, SIGKILL);
        reap(victim, SIGKILL);
        QUIETLY_UNTIL(shared->mourned == life);
    }
}

static bool holds_nothing(void)
{
    struct holdings held = holdings();
    return held.endpoints == 1 && !held.channels && !held.operations && !held.fragments;
}

static void outlive(int life, struct shared *shared, const struct errors *errors, uint64_t *random)
{
    UNTIL(shared->born == life);
    struct tasks *tasks = new_tasks(add_rank(PARENT), &shared->remotes[PARENT]);
    /* A provider may make its pools at the first traffic, which an early kill would put off until memory is watched. */
    if (life == 1) {
        RETRY(try_task(tasks, TASK_SMALL_GET));
        wait_for_tasks(tasks, 0);
    }
    shared->met = life;
    for (note_place(HERE); errors->count < life; serve())
        post_random_tasks(tasks, random);
    CHECK_THAT(now() - shared->killed_at < NOTICE_SECONDS * slowness(), "kill %d was noticed late", life);
    CHECK_THAT(errors->status == -ECONNRESET && errors->peer_lost, "kill %d: %s", life, errors->text);
    wait_for_tasks(tasks, -ECONNRESET);
    CHECK_EQ(btl_flush(me.context, tasks->peer), -ECONNRESET);
    MUST(btl_delete_procs(me.module, 1, &tasks->peer, NULL));
    UNTIL(holds_nothing() && !pending_tasks(tasks));
    CHECK_EQ(errors->count, life);
    check_each_completed_once(tasks);
    free_tasks(tasks);
}

static void survive(const struct series *series, struct shared *shared)
{
    uint64_t random = series->seed;
    struct errors *errors = record_errors();
    int descriptors = count_entries("/proc/self/fd");
    size_t resident = 0;
    for (int life = 1; life <= series->kills; life++) {
        outlive(life, shared, errors, &random);
        if (life == series->kills / 2)
            resident = resident_bytes();
        shared->mourned = life;
    }
    UNTIL(count_entries("/proc/self/fd") <= descriptors + 2);
    CHECK_THAT(sanitized() || resident_bytes() < resident + 16 * MIB, "memory grew from %zu to %zu", resident,
               resident_bytes());
}

static void run_series(void)
{
    struct shared *shared = me.scratch;
    skip_if_halting_hangs_provider();
    open_module(NULL);
    if (me.rank == SURVIVOR) {
        shared->remotes[SURVIVOR] = accept_tasks(ALLOCATED_MEMORY);
        quiet_barrier();
        survive(me.plan->data, shared);
    } else {
        /* This rank has opened a module once, so the children that it forks need not start libfabric again. */
        MUST(close_module());
        quiet_barrier();
        breed_and_kill(me.plan->data, shared);
    }
}

#define SERIES(suite, name, kills, seed)                                                                  \
    Test(suite, name)                                                                                     \
    {                                                                                                     \
        RUN_RANKS(run_series, .start = START_BARE, .seconds = 60, .data = &(struct series){kills, seed}); \
    }

SERIES(kills, leave_no_hang_and_no_leak, 4, 1)

/* The series is split into four tests that run side by side, because each kill mostly waits for the death to be
 * noticed. */
SERIES(slow_kills, first_fifty, 50, 2)
SERIES(slow_kills, second_fifty, 50, 3)
SERIES(slow_kills, third_fifty, 50, 4)
SERIES(slow_kills, fourth_fifty, 50, 5)
