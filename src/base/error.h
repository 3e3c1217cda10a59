/* The sentence behind btl_last_error. Inner code states a failure's cause with `fail`, and the public call adds its own
 * name with `set_error`. The stated cause belongs to the thread, and lasts until the thread states another. */
#pragma once
#include "base/util.h"
#include <errno.h>

enum { ERROR_TEXT_SIZE = 512 };

COLD PRINTF(1) void error_format(const char *format, ...);
void error_state(const char *constant_cause);
COLD void error_name(const char *call, int status);
/* Adds advice to the stated cause if the process has no descriptor left. Returns -EMFILE then, or else `status`. */
COLD int error_check_descriptors(int status);
const char *error_cause(void);

/* Each states a cause and yields a status. They are macros so that static analysers see the value. */
#define fail(status, ...) (error_format(__VA_ARGS__), (status))
#define fail_memory() (error_state("memory has run out"), -ENOMEM)
#define fail_errno(what) error_from_errno(what)

/* Refusals are frequent, so they format nothing. */
#define refuse(cause) (error_state(cause "; make progress and try again"), -EAGAIN)

static inline int error_from_errno(const char *what)
{
    int number = errno;
    error_format("%s: %m%s", what, number == EMFILE || number == ENFILE ? "; raise ulimit -n" : "");
    return number > 0 ? -number : -EIO;
}

static inline int set_error_in(const char *call, int result)
{
    if (unlikely(result < 0))
        error_name(call, result);
    return result;
}

#define set_error(result) set_error_in(__func__, result)

/* Leaves a public call with -EINVAL unless the condition holds. */
#define REQUIRE(condition, cause)          \
    do {                                   \
        if (unlikely(!(condition))) {      \
            error_state(cause);            \
            error_name(__func__, -EINVAL); \
            return -EINVAL;                \
        }                                  \
    } while (0)

#define REQUIRE_GIVEN(argument) REQUIRE(argument, #argument " is NULL")

/* A failure that is kept with its cause until a call can report it. A status of 0 means that there is none. */
struct saved_error {
    int status;
    char cause[ERROR_TEXT_SIZE];
};

/* Saves `status` with the stated cause. */
void error_save(struct saved_error *saved, int status);
/* States the saved cause again and returns its status, which is 0 if nothing was saved. */
static inline int error_restate(const struct saved_error *saved)
{
    return unlikely(saved->status) ? fail(saved->status, "%s", saved->cause) : 0;
}

/* Does error_restate, and forgets the error. */
int error_take(struct saved_error *saved);

static inline void error_forget(struct saved_error *saved)
{
    saved->status = 0;
}

/* For work that goes on after an error: saves `status` if it is the first failure. */
static inline void error_save_first(struct saved_error *saved, int status)
{
    if (unlikely(status < 0) && !saved->status)
        error_save(saved, status);
}
