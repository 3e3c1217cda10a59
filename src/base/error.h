/* The sentence behind btl_last_error. Inner code states the cause with fail; a public call adds its name with blame. */
#pragma once
#include "base/util.h"
#include <errno.h>

enum { ERROR_TEXT_SIZE = 512 };

COLD PRINTF(1) void error_format(const char *format, ...);
void error_state(const char *constant_cause);
COLD void error_name(const char *call);
const char *error_cause(void);

/* Each states a cause and yields `status`. They are macros so that analysers see the value. */
#define fail(status, ...) (error_format(__VA_ARGS__), (status))
#define fail_memory() (error_state("memory has run out"), -ENOMEM)
#define fail_errno(what) error_from_errno(what)

/* Refusals are frequent, so they format nothing. */
#define refuse(cause) (error_state(cause "; make progress and try again"), -EAGAIN)

static inline int error_from_errno(const char *what)
{
    int number = errno;
    error_format("%s: %m", what);
    return number > 0 ? -number : -EIO;
}

static inline int blame_call(const char *call, int result)
{
    if (unlikely(result < 0))
        error_name(call);
    return result;
}

#define blame(result) blame_call(__func__, result)

/* Leaves a public call with -EINVAL unless the condition holds. */
#define REQUIRE(condition, cause)     \
    do {                              \
        if (unlikely(!(condition))) { \
            error_state(cause);       \
            error_name(__func__);     \
            return -EINVAL;           \
        }                             \
    } while (0)

#define REQUIRE_GIVEN(argument) REQUIRE(argument, #argument " is NULL")

/* Copies a struct that grows to the caller's version of it, or from it. Each begins with its size. */
int sized_write(void *theirs, const void *ours, size_t our_size);
int sized_read(void *ours, size_t our_size, const void *theirs);
