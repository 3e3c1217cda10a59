/* What cancellation, a signal and a C++ exception do to a thread that is in the library. */
#include "support/local_link.h"
#include "support/notes.h"
#include "support/shell.h"
#include <execinfo.h>
#include <pthread.h>
#include <sanitizer/asan_interface.h>
#include <signal.h>
#include <unistd.h>

enum { ROUNDS = 10, NOTES = 50, SETTLE_MS = 30 };

enum { UNWOUND_BYTES = 16384 };

#define POLLING "spin=60s"
#define SLEEPING "spin=0"

static void *wait_for_ever(void *context)
{
    for (context = context ? context : btl_context_current(me.module);;)
        MUST(btl_wait(context, NULL, -1));
    return NULL;
}

/* AddressSanitizer does not learn that a cancellation has unwound frames, and would trip over their guards. */
static void forget_unwound_frames(void *unused)
{
    (void)unused;
    ASAN_UNPOISON_MEMORY_REGION((char *)__builtin_frame_address(0) - UNWOUND_BYTES, UNWOUND_BYTES);
}

static void *progress_for_ever(void *given)
{
    pthread_cleanup_push(forget_unwound_frames, NULL);
    for (btl_context *context = given ? given : btl_context_current(me.module);;)
        MUST(btl_progress(context));
    pthread_cleanup_pop(0);
    return NULL;
}

/* With a NULL context the thread takes one of its own. */
static pthread_t start(void *(*life)(void *), btl_context *context)
{
    pthread_t thread;
    CHECK_EQ(pthread_create(&thread, NULL, life, context), 0);
    return thread;
}

static void cancel(pthread_t thread)
{
    void *result;
    note_place(HERE);
    CHECK_EQ(pthread_cancel(thread), 0);
    CHECK_EQ(pthread_join(thread, &result), 0);
    CHECK(result == PTHREAD_CANCELED);
}

struct life {
    void *(*run)(void *);
};

/* In every other pair of rounds, notes are arriving when the thread is cancelled. */
static void cancel_threads(void)
{
    const struct life *life = me.plan->data;
    struct inbox *inbox = open_inbox();
    struct stream stream = {me.context, me.next, .size = KIB};
    uint64_t seed = 1;
    for (unsigned round = 0; round < ROUNDS; round++) {
        if (me.rank == 0) {
            pthread_t thread = start(life->run, round % 2 ? me.context : NULL);
            if (round / 2 % 2)
                quiet_barrier();
            usleep(splitmix64(&seed) % 5000);
            cancel(thread);
            if (!(round / 2 % 2))
                quiet_barrier();
            UNTIL(inbox->total == (round + 1) * NOTES);
        } else {
            quiet_barrier();
            send_notes(&stream, NOTES);
            MUST(btl_flush(me.context, NULL));
        }
        barrier();
    }
    exchange_everything();
}

Test(threads_cancel, ends_a_wait_that_polls)
{
    RUN_RANKS(cancel_threads, .rank_params = {POLLING}, .data = &(struct life){wait_for_ever});
}

Test(threads_cancel, ends_a_wait_that_sleeps)
{
    RUN_RANKS(cancel_threads, .rank_params = {SLEEPING}, .data = &(struct life){wait_for_ever});
}

Test(threads_cancel, ends_a_loop_of_progress)
{
    RUN_RANKS(cancel_threads, .data = &(struct life){progress_for_ever});
}

RANKS_TEST(threads_cancel, of_either_sleeper_leaves_the_other_to_receive, .params = SLEEPING)
{
#ifdef __SANITIZE_THREAD__
    SKIP("ThreadSanitizer no longer sees the mutexes of a thread that is cancelled inside ppoll");
#endif
    struct inbox *inbox = open_inbox();
    struct stream stream = {me.context, me.next, .size = KIB};
    for (unsigned cancelled = 0; cancelled < 2; cancelled++) {
        if (me.rank == 0) {
            pthread_t sleepers[2];
            for (int i = 0; i < 2; i++) {
                sleepers[i] = start(wait_for_ever, me.context);
                step_for(NULL, SETTLE_MS);
            }
            cancel(sleepers[cancelled]);
            quiet_barrier();
            QUIETLY_UNTIL(inbox->total == (cancelled + 1) * NOTES);
            cancel(sleepers[!cancelled]);
        } else {
            quiet_barrier();
            send_notes(&stream, NOTES);
            MUST(btl_flush(me.context, NULL));
        }
        barrier();
    }
    exchange_everything();
}

static atomic_int signals, waits_ended;

static void take_signal(int number)
{
    if (number == SIGUSR2)
        btl_wake(me.context);
    signals++;
}

static void *wait_once(void *context)
{
    MUST(btl_wait(context, NULL, -1));
    waits_ended++;
    return NULL;
}

static void interrupt(pthread_t thread, int number)
{
    int before = signals;
    CHECK_EQ(sigaction(number, &(struct sigaction){.sa_handler = take_signal}, NULL), 0);
    CHECK_EQ(pthread_kill(thread, number), 0);
    QUIETLY_UNTIL(signals > before);
}

static void signal_a_wait(void)
{
    for (int round = 0; round < ROUNDS; round++) {
        pthread_t thread = start(wait_once, me.context);
        for (int i = 0; i < 5; i++) {
            step_for(NULL, 2);
            CHECK_EQ(waits_ended, round);
            interrupt(thread, SIGUSR1);
        }
        step_for(NULL, 2);
        CHECK_EQ(waits_ended, round);
        interrupt(thread, SIGUSR2);
        CHECK_EQ(pthread_join(thread, NULL), 0);
    }
}

Test(signals, end_a_sleeping_wait_only_by_btl_wake)
{
    RUN_RANKS(signal_a_wait, .ranks = 1, .params = SLEEPING);
}

Test(signals, end_a_polling_wait_only_by_btl_wake)
{
    RUN_RANKS(signal_a_wait, .ranks = 1, .params = POLLING);
}

RANKS_TEST(signals, may_call_btl_wake_in_the_middle_of_any_call, .params = SLEEPING)
{
    CHECK_EQ(sigaction(SIGUSR2, &(struct sigaction){.sa_handler = take_signal, .sa_flags = SA_RESTART}, NULL), 0);
    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGUSR2};
    CHECK_EQ(timer_create(CLOCK_MONOTONIC, &event, &timer), 0);
    warm_up();
    CHECK_EQ(timer_settime(timer, 0, &(struct itimerspec){{0, 200000}, {0, 200000}}, NULL), 0);
    for (int round = 0; round < 3; round++)
        exchange_everything();
    signal(SIGUSR2, SIG_IGN);
    CHECK(signals > 0);
}

RANKS_TEST(unit_exceptions, from_a_handler_or_callback_end_in_terminate, BARE_PROCESS)
{
    CHECK_CONTAINS(SHELL(0, "\"$BUILD/tests/thrower\" handler"), "terminated");
    CHECK_CONTAINS(SHELL(0, "\"$BUILD/tests/thrower\" callback"), "terminated");
    CHECK_CONTAINS(SHELL(0, "\"$BUILD/tests/thrower\" error"), "terminated");
}

static struct {
    void *frames[64];
    int count;
} trace;

static void take_backtrace(const struct btl_message *message, void *data)
{
    (void)message, (void)data;
    trace.count = backtrace(trace.frames, COUNT_OF(trace.frames));
}

RANKS_TEST(backtrace, from_a_handler_reaches_the_program, .ranks = 1)
{
    MUST(btl_set_handler(me.module, 1, take_backtrace, NULL));
    for (int waits = 0; waits < 2; waits++) {
        bool reaches = false;
        trace.count = 0;
        RETRY(btl_send(me.context, me.next, 1, "", 0, 0));
        while (!trace.count)
            MUST(waits ? btl_wait(me.context, NULL, -1) : btl_progress(me.context));
        for (int i = 0; i < trace.count; i++)
            reaches |= trace.frames[i] == __builtin_return_address(0);
        CHECK(reaches);
    }
}
