/* A cause: the text of a failure, kept for as long as somebody may have to report it. It never changes, so threads and
 * objects share it. NULL stands for a cause for which there was no memory. */
#pragma once
#include "base/error.h"

struct cause {
    atomic_uint references;
    char text[];
};

/* Makes a cause, with one reference, of the text that this thread has stated. */
COLD struct cause *cause_make(void);
void cause_release(struct cause *cause);
/* States a cause again, and returns `status`. */
COLD int cause_restate(const struct cause *cause, int status);

static inline struct cause *cause_retain(struct cause *cause)
{
    if (cause)
        atomic_fetch_add(&cause->references, 1);
    return cause;
}

static inline const char *cause_text(const struct cause *cause, int status)
{
    return cause ? cause->text : strerror(-status);
}

/* A failure that waits to be reported. A status of 0 means that there is none. */
struct pending_error {
    int status;
    struct cause *cause;
};

/* Replaces the error by `status`, with the stated cause. */
COLD void pending_error_set(struct pending_error *error, int status);
/* States the error's cause, forgets the error, and returns its status. */
int pending_error_take(struct pending_error *error);
