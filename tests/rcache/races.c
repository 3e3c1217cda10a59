/* The cache beside other threads, forks and allocators. */
#include "fixture.h"
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>

enum { ROUNDS = 1000, THREADS = 4 };

/* munmap returns when the monitor has read the event, which may be before it has acted on it. */
CACHE_TEST(unit_rcache, misses_straight_after_munmap, "")
{
    char *page = map_at(NULL, PAGE);
    for (int round = 0; round < ROUNDS; round++) {
        CACHE(page, PAGE);
        map_at(page, PAGE);
    }
}

static atomic_int unmaps_wanted;

static void *unmap_on_demand(void *page)
{
    for (int round = 1; round <= ROUNDS; round++) {
        while (unmaps_wanted < round)
            sched_yield();
        CHECK_EQ(syscall(SYS_munmap, page, PAGE), 0);
    }
    return NULL;
}

/* Another thread can map the address again before the kernel has even queued the event of its unmapping. The system
 * calls are raw, because a sanitizer's wrappers would report the two threads as a data race. */
CACHE_TEST(unit_rcache, misses_while_another_threads_munmap_is_under_way, "")
{
    char *page = map_at(NULL, 3 * PAGE) + PAGE;
    pthread_t thread;
    CHECK_EQ(pthread_create(&thread, NULL, unmap_on_demand, page), 0);
    hits(page, PAGE);
    for (int round = 1; round <= ROUNDS; round++) {
        unmaps_wanted = round;
        int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE;
        for (unsigned tries = 1; syscall(SYS_mmap, page, PAGE, PROT_READ | PROT_WRITE, flags, -1, 0) == -1; tries++)
            if (tries % 64 == 0)
                sched_yield();
        CHECK_THAT(!hits(page, PAGE), "a stale entry in round %d", round);
        QUIETLY_UNTIL(hits(page, PAGE));
    }
    pthread_join(thread, NULL);
}

static char *common;

/* Overlapping ranges of common memory merge and evict each other, while each thread replaces pages of its own. */
static void *churn(void *seed)
{
    uint64_t random = (uintptr_t)seed;
    char *own = map_at(NULL, PAGE);
    for (int round = 0; round < ROUNDS / THREADS; round++) {
        hits_with(common + splitmix64(&random) % 60 * PAGE, 1 + splitmix64(&random) % (4 * PAGE),
                  round % 2 ? BTL_READ : BTL_WRITE);
        hits(own, PAGE);
        map_at(own, PAGE);
    }
    return NULL;
}

CACHE_TEST(rcache, is_safe_from_many_threads, "cache_entries=16")
{
    common = map_at(NULL, 64 * PAGE);
    struct btl_counters before = counters_of(me.module);
    pthread_t threads[THREADS];
    for (uintptr_t i = 0; i < THREADS; i++)
        CHECK_EQ(pthread_create(&threads[i], NULL, churn, (void *)i), 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    struct btl_counters after = counters_of(me.module);
    uint64_t found = after.cache_hits - before.cache_hits, missed = after.cache_misses - before.cache_misses;
    CHECK_EQ(found + missed, 2 * ROUNDS);
    CHECK(missed >= ROUNDS);
}

static void check_exits_well(pid_t child)
{
    int status;
    CHECK_EQ(waitpid(child, &status, 0), child);
    CHECK_EQ(status, 0);
}

/* A child that kept the monitor's descriptor could act on its parent, or block the parent's munmap after close. */
CACHE_TEST(unit_rcache, is_not_disturbed_by_a_child, "")
{
    char *page = map_at(NULL, PAGE);
    atomic_int *stage = me.scratch;
    CACHE(page, PAGE);
    pid_t child = fork();
    if (child == 0) {
        munmap(page, PAGE);
        btl_memory_released(page, PAGE);
        *stage = 1;
        QUIETLY_UNTIL(*stage == 2);
        _exit(0);
    }
    QUIETLY_UNTIL(*stage == 1);
    CHECK(hits(page, PAGE));
    map_at(page, PAGE);
    CACHE(page, PAGE);
    MUST(close_module());
    CHECK_EQ(munmap(page, PAGE), 0);
    *stage = 2;
    check_exits_well(child);
}

CACHE_TEST(unit_rcache, is_never_stale_in_a_childs_own_module, "")
{
    if (sanitized())
        SKIP("a sanitizer cannot start threads in the child of a process that has some");
    char *page = map_at(NULL, PAGE);
    CACHE(page, PAGE);
    pid_t child = fork();
    if (child == 0) {
        MUST(open_with("cache=on", 0, 0, &me.module));
        CHECK(!hits(page, PAGE));
        map_at(page, PAGE);
        CHECK(!hits(page, PAGE));
        _exit(btl_close(me.module) != 0);
    }
    check_exits_well(child);
    CHECK(hits(page, PAGE));
}

RANKS_TEST(unit_rcache, survives_an_allocator_that_unmaps, BARE_PROCESS)
{
    if (sanitized())
        SKIP("a sanitizer brings its own allocator");
    need_userfaultfd();
    SHELL(0, "\"$BUILD/tests/allocator\" cache_monitor=on");
    SHELL(0, "\"$BUILD/tests/allocator\" cache_monitor=off");
}
