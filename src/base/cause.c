#include "base/cause.h"
#include <stdlib.h>

struct cause *cause_make(void)
{
    size_t size = strlen(error_cause()) + 1;
    struct cause *cause = malloc(sizeof *cause + size);
    if (cause) {
        atomic_init(&cause->references, 1);
        memcpy(cause->text, error_cause(), size);
    }
    return cause;
}

void cause_release(struct cause *cause)
{
    if (cause && atomic_fetch_sub(&cause->references, 1) == 1)
        free(cause);
}

int cause_restate(const struct cause *cause, int status)
{
    return fail(status, "%s", cause_text(cause, status));
}

void pending_error_set(struct pending_error *error, int status)
{
    cause_release(error->cause);
    *error = (struct pending_error){status, status ? cause_make() : NULL};
}

int pending_error_take(struct pending_error *error)
{
    int status = error->status ? cause_restate(error->cause, error->status) : 0;
    pending_error_set(error, 0);
    return status;
}
