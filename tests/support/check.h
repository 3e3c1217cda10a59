/* Checks and waits for use inside a rank. A failed check ends the whole test. */
#pragma once
#include <btl/btl.h>
#include <stdbool.h>

#define STRING_OF(text) #text
#define LINE_STRING(line) STRING_OF(line)
#define HERE __FILE__ ":" LINE_STRING(__LINE__)

/** Fails or skips the test, with a message as for printf. */
#define FAIL(...) fail_at(HERE, __VA_ARGS__)
#define SKIP(...) skip_test(__VA_ARGS__)

#define CHECK(condition) ((condition) ? (void)0 : FAIL("%s is false", #condition))
#define CHECK_THAT(condition, ...) ((condition) ? (void)0 : FAIL(__VA_ARGS__))
#define CHECK_EQ(actual, expected) check_equal(HERE, #actual, (long long)(actual), (long long)(expected))

/** The call must not fail. Gives its result. */
#define MUST(call) (note_place(HERE), check_result(HERE, #call, (call)))

/** The call must return `status`, and btl_last_error() must contain `words`, in any letter case. */
#define REFUSED(call, status, words) check_refusal(HERE, #call, (call), status, words)

/** Makes progress on a context until the condition holds. */
#define UNTIL_ON(context, condition)      \
    for (note_place(HERE); !(condition);) \
    step(context)
#define UNTIL(condition) UNTIL_ON(me.context, condition)

/** Waits for the condition with no call of the library. */
#define QUIETLY_UNTIL(condition) UNTIL_ON(NULL, condition)

/** Repeats a data call, with progress, while it gives -EAGAIN. Then it must have succeeded. */
#define RETRY_ON(context, call)                            \
    do {                                                   \
        int retried_;                                      \
        UNTIL_ON(context, (retried_ = (call)) != -EAGAIN); \
        check_result(HERE, #call, retried_);               \
    } while (0)
#define RETRY(call) RETRY_ON(me.context, call)

/** Yields, or sleeps for a moment once this thread has long not been busy. */
void give_way_unless(bool is_busy);

/** Calls btl_progress, which must not fail, and gives way to other processes when idle. NULL only gives way. */
void step(btl_context *context);

/** Calls step for at least this long. Tests use it to show that something does not happen. */
void step_for(btl_context *context, int milliseconds);

/** Seconds on the monotonic clock. */
double now(void);

/** Returns TEST_SLOWNESS, at least 1. Multiply by it any timeout that must not expire. */
int slowness(void);

_Noreturn void fail_at(const char *place, const char *format, ...) __attribute__((format(printf, 2, 3)));
_Noreturn void skip_test(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Remembers where this rank is, for the report of a missed deadline. */
void note_place(const char *place);
void check_equal(const char *place, const char *text, long long actual, long long expected);
int check_result(const char *place, const char *text, int result);
void check_refusal(const char *place, const char *text, int result, int status, const char *words);
