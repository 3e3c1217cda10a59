/* The progress thread. */
#include "support/harness.h"
#include "support/notes.h"
#include <dirent.h>
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

/* The target makes no call from the first barrier to the second. */
static void use_a_busy_target(void)
{
    struct exposed exposed = expose(MIB + 8, ALL_ACCESS, HEAP_MEMORY);
    const struct remote *remote = exposed.next;
    quiet_barrier();
    if (me.rank == 0) {
        char *out = new_pattern(MIB, 1), *back = new_zeroed(MIB);
        double end = now() + *(const double *)me.plan->data;
        for (uint64_t round = 0, one = 1, before; round < 10 || now() < end; round++) {
            RETRY(btl_atomic(me.context, me.next, BTL_ADD, BTL_UINT64, &one, &before, remote->address, remote->key, 0,
                             NULL));
            MUST(btl_flush(me.context, me.next));
            CHECK_EQ(before, round);
            step_for(NULL, 1);
        }
        RETRY(btl_put(me.context, me.next, out, MIB, remote->address + 8, remote->key, 0, NULL));
        MUST(btl_fence(me.context, me.next));
        RETRY(btl_get(me.context, me.next, back, MIB, remote->address + 8, remote->key, 0, NULL));
        MUST(btl_flush(me.context, me.next));
        CHECK_PATTERN(back, MIB, 1);
        free(out);
        free(back);
    }
    quiet_barrier();
    withdraw(&exposed);
}

Test(threads_background, serves_atomics_puts_and_gets)
{
    RUN_RANKS(use_a_busy_target, .data = &(double){0});
}

Test(slow_threads_background, serves_a_target_that_makes_no_call_for_two_seconds)
{
    RUN_RANKS(use_a_busy_target, .data = &(double){2});
}

RANKS_TEST(threads_background, sends_what_is_packed, .rank_params[1] = "credits=1")
{
    struct inbox *inbox = open_inbox();
    struct stream stream = {.context = me.context, .endpoint = me.next, .size = 200};
    barrier();
    if (me.rank == 0)
        send_notes(&stream, 200);
    else
        UNTIL(inbox->total == 200);
    quiet_barrier();
}

static void note_thread(struct btl_completion *completion)
{
    *(_Atomic pid_t *)completion->data = gettid();
}

/* Each rank sends with a callback, and then makes no call. */
static struct inbox *send_and_look_away(struct btl_completion *done)
{
    struct inbox *inbox = open_inbox();
    /* ThreadSanitizer cannot see an order that passes through the peer, so the context's lock gives it one. */
    step(me.context);
    quiet_barrier();
    MUST(btl_sendv(me.context, me.next, NOTE_TAG, NULL, 0, &(struct iovec){&(struct note){0}, sizeof(struct note)}, 1,
                   0, done));
    return inbox;
}

RANKS_TEST(threads_background, runs_no_handler_or_callback_by_default, .ranks = 2)
{
    _Atomic pid_t caller = 0;
    struct btl_completion done = {.callback = note_thread, .data = &caller};
    warm_up();
    struct inbox *inbox = send_and_look_away(&done);
    step_for(NULL, 50);
    CHECK(inbox->total == 0 && caller == 0);
    UNTIL(inbox->total == 1 && caller);
    CHECK_EQ(caller, gettid());
}

RANKS_TEST(threads_background, runs_them_when_asked, .params = "progress_handlers=on")
{
    static _Atomic pid_t caller;
    static struct btl_completion done = {.callback = note_thread, .data = &caller};
    struct inbox *inbox = send_and_look_away(&done);
    QUIETLY_UNTIL(inbox->total == 1 && caller);
    CHECK(caller != gettid());
}

static int threads_on_one_core(void)
{
    int count = 0;
    DIR *folder = opendir("/proc/self/task");
    CHECK(folder);
    for (struct dirent *entry; (entry = readdir(folder));) {
        cpu_set_t mine, its;
        pid_t thread = (pid_t)strtol(entry->d_name, NULL, 10);
        if (thread && !sched_getaffinity(0, sizeof mine, &mine) && !sched_getaffinity(thread, sizeof its, &its))
            count += CPU_COUNT(&its) < CPU_COUNT(&mine);
    }
    closedir(folder);
    return count;
}

RANKS_TEST(unit_threads, the_progress_thread_can_be_turned_off, BARE_PROCESS)
{
    /* Open a module once beforehand, so that anything that starts with the process's first thread, such as a
     * sanitizer's own thread, is already running. */
    open_module(NULL);
    MUST(close_module());
    open_module("progress_thread=off");
    step_for(NULL, 10);
    int without = count_entries("/proc/self/task");
    MUST(close_module());
    open_module(NULL);
    QUIETLY_UNTIL(count_entries("/proc/self/task") == without + 1);
    MUST(close_module());
    QUIETLY_UNTIL(count_entries("/proc/self/task") <= without);
}

RANKS_TEST(unit_threads, the_progress_thread_can_be_bound, BARE_PROCESS)
{
    cpu_set_t allowed;
    CHECK_EQ(sched_getaffinity(0, sizeof allowed, &allowed), 0);
    if (CPU_COUNT(&allowed) < 2 || !CPU_ISSET(0, &allowed))
        SKIP("binding shows only where the first CPU and another are allowed");
    REFUSED(open_with("progress_core=60000", 0, 0, &me.module), -EINVAL, "progress_core");
    open_module("progress_core=0");
    QUIETLY_UNTIL(threads_on_one_core() == 1);
}
