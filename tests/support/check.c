#include "board.h"
#include <sched.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

/* The long sleep is within progress_tick, so that a rank which steps does not wake its background thread. */
enum { YIELDS_BEFORE_SLEEP = 100, SLEEP_US = 100, STEPS_BEFORE_LONG_SLEEP = 2000, LONG_SLEEP_US = 600 };

static _Noreturn void give_verdict(enum verdict verdict, const char *reason)
{
    if (!board) {
        fprintf(stderr, "outside a rank: %s\n", reason);
        abort();
    }
    enum verdict none = VERDICT_NONE;
    if (atomic_compare_exchange_strong(&board->verdict, &none, VERDICT_WRITING)) {
        snprintf(board->reason, sizeof board->reason, "%s", reason);
        board->verdict = verdict;
    }
    /* Wait for the test's process to kill this rank. Exiting now would set off further failures in the other ranks. */
    for (;;)
        pause();
}

void fail_at(const char *place, const char *format, ...)
{
    char what[1024], reason[sizeof board->reason];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(what, sizeof what, format, arguments);
    va_end(arguments);
    snprintf(reason, sizeof reason, "%s: rank %d: %s (last error: %s)", place, me.rank, what, btl_last_error());
    give_verdict(VERDICT_FAILED, reason);
}

void skip_test(const char *format, ...)
{
    char reason[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    give_verdict(VERDICT_SKIPPED, reason);
}

void note_place(const char *place)
{
    /* The store is relaxed, so that it orders nothing between threads and hides no race. */
    if (board)
        atomic_store_explicit(&board->seats[me.rank].place, place, memory_order_relaxed);
}

void check_equal(const char *place, const char *text, long long actual, long long expected)
{
    if (actual != expected)
        fail_at(place, "%s is %lld, not %lld", text, actual, expected);
}

int check_result(const char *place, const char *text, int result)
{
    if (result < 0)
        fail_at(place, "%s gave %d, %s", text, result, strerror(-result));
    return result;
}

void check_refusal(const char *place, const char *text, int result, int status, const char *words)
{
    check_equal(place, text, result, status);
    if (!strcasestr(btl_last_error(), words))
        fail_at(place, "the error of %s does not say \"%s\"", text, words);
}

void give_way_unless(bool is_busy)
{
    static _Thread_local unsigned idle;
    if (is_busy)
        idle = 0;
    else if (++idle < YIELDS_BEFORE_SLEEP)
        sched_yield();
    else
        usleep(idle < STEPS_BEFORE_LONG_SLEEP ? SLEEP_US : LONG_SLEEP_US);
}

void step(btl_context *context)
{
    give_way_unless(context && check_result(HERE, "btl_progress", btl_progress(context)) > 0);
}

void step_for(btl_context *context, int milliseconds)
{
    for (double end = now() + milliseconds / 1e3; now() < end;)
        step(context);
}

double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

int slowness(void)
{
    const char *text = getenv("TEST_SLOWNESS");
    long factor = text ? strtol(text, NULL, 10) : 1;
    return factor > 1 ? (int)factor : 1;
}
