/* Waiting and testing. Whoever waits first sends what is packed, even if its own wait is over, since another's may
 * depend on it.
 *
 * Without threads we also poll the library ourselves, which takes half the time of a round through opal_progress. Open
 * MPI's own function then finds the requests complete, and does what is left. */
#include "parts.h"

#include <time.h>

/* Nonblocking collectives, other BTLs and the runtime get one turn in so many. */
enum { TURNS_OF_OURS = 32 };

static ompi_request_fns_t theirs;

void wait_step(unsigned spins)
{
    static atomic_uint turns; /* it outlasts a wait, or a run of short ones would starve the others */
    if (spins == 0)
        push();
    STORE(turns, LOAD(turns) + 1);
    if (LOAD(turns) % TURNS_OF_OURS == 0 || opal_progress_yield_when_idle)
        opal_progress();
    else
        plugin_progress();
}

static ALWAYS_INLINE bool is_pending(const ompi_request_t *request)
{
    return !REQUEST_COMPLETE(request) && request->req_state != OMPI_REQUEST_INACTIVE;
}

/* With threads, Open MPI lets one waiter poll and the others sleep. */
static ALWAYS_INLINE void poll_for(const ompi_request_t *request, unsigned *spins)
{
    while (is_pending(request) && (plugin.only_context || *spins == 0))
        wait_step((*spins)++);
}

static int wait_one(ompi_request_t **request, ompi_status_public_t *status)
{
    if (*request != &ompi_request_empty)
        push();
    poll_for(*request, &(unsigned){0});
    return theirs.req_wait(request, status);
}

/* Frees a request that has succeeded, if it is one of those that need no more than that. */
static ALWAYS_INLINE bool free_if_plain(ompi_request_t **handle)
{
    ompi_request_t *request = *handle;
    if (request->req_free == request_free && !request->req_persistent && REQUEST_COMPLETE(request) &&
        request->req_status.MPI_ERROR == MPI_SUCCESS)
        request_release((struct request *)request);
    else if (request != &ompi_request_empty)
        return false;
    *handle = MPI_REQUEST_NULL;
    return true;
}

/* With threads, Open MPI 4.1's own wait spins for ever when it finds a request that has failed already. Its test passes
 * over the error of a persistent one. */
static int test_until_all_end(size_t count, ompi_request_t **list, ompi_status_public_t *statuses)
{
    for (int have_ended = false; !have_ended && theirs.req_test_all(count, list, &have_ended, statuses) == MPI_SUCCESS;)
        continue;
    return MPI_ERR_IN_STATUS;
}

static int wait_all(size_t count, ompi_request_t **list, ompi_status_public_t *statuses)
{
    unsigned spins = 0;
    bool are_freed = !statuses && plugin.only_context;
    push();
    for (size_t i = 0; i < count; i++) {
        poll_for(list[i], &spins);
        if (are_freed && (are_freed = free_if_plain(&list[i])))
            continue;
        if (OPAL_UNLIKELY(list[i]->req_status.MPI_ERROR != MPI_SUCCESS) && REQUEST_COMPLETE(list[i]) &&
            list[i]->req_state != OMPI_REQUEST_INACTIVE)
            return plugin.only_context ? theirs.req_wait_all(count, list, statuses)
                                       : test_until_all_end(count, list, statuses);
    }
    return are_freed ? MPI_SUCCESS : theirs.req_wait_all(count, list, statuses);
}

/* Whether some of the requests are active, and none of those has ended. */
static bool all_pend(size_t count, ompi_request_t **list)
{
    bool some_are_active = false;
    for (size_t i = 0; i < count; i++) {
        if (list[i]->req_state == OMPI_REQUEST_INACTIVE)
            continue;
        if (REQUEST_COMPLETE(list[i]))
            return false;
        some_are_active = true;
    }
    return some_are_active;
}

static int wait_any(size_t count, ompi_request_t **list, int *index, ompi_status_public_t *status)
{
    if (all_pend(count, list))
        push();
    return theirs.req_wait_any(count, list, index, status);
}

static int wait_some(size_t count, ompi_request_t **list, int *ended, int *indices, ompi_status_public_t *statuses)
{
    if (all_pend(count, list))
        push();
    return theirs.req_wait_some(count, list, ended, indices, statuses);
}

/* A program that tests between small steps of work would spend most of its time in polls that find nothing. So the
 * longer its tests have failed, the more of them pass over the poll, which adds a sixteenth to the wait at most. */
static struct {
    unsigned failures, skips;
    long polled_at; /* by the coarse clock, so that a program which has slowed down polls every time */
} tests;

static bool skips_poll(void)
{
    enum { FAILURES_PER_SKIP = 16, MOST_SKIPS = 31 };
    struct timespec now;
    if (LOAD(plugin.push_in))
        tests.failures = tests.skips = 0;
    if (++tests.failures < FAILURES_PER_SKIP)
        return false;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    if (tests.skips && now.tv_nsec == tests.polled_at) {
        tests.skips--;
        return true;
    }
    tests.skips = tests.failures / FAILURES_PER_SKIP < MOST_SKIPS ? tests.failures / FAILURES_PER_SKIP : MOST_SKIPS;
    tests.polled_at = now.tv_nsec;
    return false;
}

static int note_test(int code, const int *has_ended)
{
    if (*has_ended)
        tests.failures = tests.skips = 0;
    return code;
}

static int test_one(ompi_request_t **request, int *has_ended, ompi_status_public_t *status)
{
    *has_ended = false;
    return is_pending(*request) && skips_poll() ? MPI_SUCCESS
                                                : note_test(theirs.req_test(request, has_ended, status), has_ended);
}

static int test_any(size_t count, ompi_request_t **list, int *index, int *has_ended, ompi_status_public_t *status)
{
    *has_ended = false;
    *index = MPI_UNDEFINED;
    return all_pend(count, list) && skips_poll()
               ? MPI_SUCCESS
               : note_test(theirs.req_test_any(count, list, index, has_ended, status), has_ended);
}

int wait_and_free(ompi_request_t *request, ompi_status_public_t *status)
{
    int code = wait_one(&request, status);
    /* Open MPI leaves a failed request to its caller. */
    if (request != MPI_REQUEST_NULL)
        ompi_request_free(&request);
    return code;
}

void waits_install(void)
{
    theirs = ompi_request_functions;
    ompi_request_functions.req_wait = wait_one;
    ompi_request_functions.req_wait_all = wait_all;
    ompi_request_functions.req_wait_any = wait_any;
    ompi_request_functions.req_wait_some = wait_some;
    if (!plugin.only_context || opal_progress_yield_when_idle)
        return;
    ompi_request_functions.req_test = test_one;
    ompi_request_functions.req_test_any = test_any;
}

void waits_remove(void)
{
    ompi_request_functions = theirs;
}
