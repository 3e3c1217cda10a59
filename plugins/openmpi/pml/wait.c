/* Waiting. Whoever waits first pushes, even if its own wait is over, since another's may depend on what is packed.
 *
 * We poll the library ourselves, which takes half the time of a round through opal_progress. Open MPI's own function
 * then finds the requests complete, and does what is left. */
#include "parts.h"

/* Nonblocking collectives, other BTLs and the runtime get one turn in so many. */
enum { TURNS_OF_OURS = 32 };

static ompi_request_fns_t theirs;

void wait_poll(void)
{
    static atomic_uint turns; /* it outlasts a wait, or a run of short ones would starve the others */
    STORE(turns, LOAD(turns) + 1);
    if (LOAD(turns) % TURNS_OF_OURS == 0 || opal_progress_yield_when_idle)
        opal_progress();
    else
        plugin_progress();
}

/* Returns false, in place of a step, once the rest of the wait is for Open MPI's own function. */
static ALWAYS_INLINE bool take_step(struct waiter *waiter)
{
    bool polls = plugin.only_context || waiter_advance(waiter);
    if (polls)
        wait_poll();
    else if (waiter->state == WAITER_RESTING)
        waiter_sleep(waiter);
    return polls;
}

static ALWAYS_INLINE int end_wait(struct waiter *waiter, int code)
{
    if (OPAL_UNLIKELY(waiter->state == WAITER_ASLEEP))
        waiter_wake(waiter);
    return code;
}

static ALWAYS_INLINE bool is_pending(const ompi_request_t *request)
{
    return !REQUEST_COMPLETE(request) && request->req_state != OMPI_REQUEST_INACTIVE;
}

static ALWAYS_INLINE void poll_for(const ompi_request_t *request, struct waiter *waiter)
{
    while (is_pending(request) && take_step(waiter))
        continue;
}

static int wait_one(ompi_request_t **request, ompi_status_public_t *status)
{
    WAITS_IN("MPI_Wait");
    struct waiter waiter = {0};
    btl_push(plugin.tagged);
    poll_for(*request, &waiter);
    return end_wait(&waiter, theirs.req_wait(request, status));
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

/* With threads, Open MPI 4.1's own wait spins for ever when it finds a request that has failed already. So we free the
 * requests that have succeeded, and leave the failed ones to our caller, as that wait would. */
static int report_failure(size_t count, ompi_request_t **list, ompi_status_public_t *statuses)
{
    for (size_t i = 0; i < count; i++) {
        ompi_status_public_t *status = statuses ? &statuses[i] : NULL;
        int code = is_pending(list[i]) ? MPI_ERR_PENDING : theirs.req_wait(&list[i], status);
        if (status)
            status->MPI_ERROR = code;
    }
    return MPI_ERR_IN_STATUS;
}

static bool has_failed(const ompi_request_t *request)
{
    return OPAL_UNLIKELY(request->req_status.MPI_ERROR != MPI_SUCCESS) && REQUEST_COMPLETE(request) &&
           request->req_state != OMPI_REQUEST_INACTIVE;
}

static bool any_has_failed(size_t count, ompi_request_t **list)
{
    while (count && !has_failed(list[count - 1]))
        count--;
    return count;
}

/* A request may be pending just because a later one has failed. The later ones are looked at seldom enough that a long
 * list costs no more than the steps do. */
static int wait_all(size_t count, ompi_request_t **list, ompi_status_public_t *statuses)
{
    enum { STEPS_PER_LOOK = 1024 };
    WAITS_IN("MPI_Waitall");
    struct waiter waiter = {0};
    bool are_freed = !statuses && plugin.only_context, some_have_failed = false;
    btl_push(plugin.tagged);
    for (size_t i = 0, steps = 0; i < count; i++) {
        while (is_pending(list[i]) && !some_have_failed && take_step(&waiter))
            some_have_failed = ++steps % (STEPS_PER_LOOK + count) == 0 && any_has_failed(count - i, list + i);
        if (are_freed && (are_freed = free_if_plain(&list[i])))
            continue;
        if (some_have_failed || has_failed(list[i]))
            return end_wait(&waiter, plugin.only_context ? theirs.req_wait_all(count, list, statuses)
                                                         : report_failure(count, list, statuses));
    }
    return are_freed ? MPI_SUCCESS : end_wait(&waiter, theirs.req_wait_all(count, list, statuses));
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

/* A thread that waits alone leaves the polling to Open MPI, which need not go through a long list in each turn. */
static void poll_for_any(size_t count, ompi_request_t **list, struct waiter *waiter)
{
    btl_push(plugin.tagged);
    while (!plugin.only_context && all_pend(count, list) && take_step(waiter))
        continue;
}

static int wait_any(size_t count, ompi_request_t **list, int *index, ompi_status_public_t *status)
{
    WAITS_IN("MPI_Waitany");
    struct waiter waiter = {0};
    poll_for_any(count, list, &waiter);
    return end_wait(&waiter, theirs.req_wait_any(count, list, index, status));
}

static int wait_some(size_t count, ompi_request_t **list, int *ended, int *indices, ompi_status_public_t *statuses)
{
    WAITS_IN("MPI_Waitsome");
    struct waiter waiter = {0};
    poll_for_any(count, list, &waiter);
    return end_wait(&waiter, theirs.req_wait_some(count, list, ended, indices, statuses));
}

/* A test polls as a wait does. What the library has done may let a nonblocking collective go on, so that gets
 * a turn. */
static ALWAYS_INLINE void test_step(void)
{
    static unsigned turns;
    if (plugin_progress() || ++turns % TURNS_OF_OURS == 0)
        opal_progress();
}

static ALWAYS_INLINE bool may_test_alone(const ompi_request_t *request)
{
    return plugin.only_context && !opal_progress_yield_when_idle && request->req_free == request_free;
}

static int test_one(ompi_request_t **request, int *has_ended, ompi_status_public_t *status)
{
    if (may_test_alone(*request) && is_pending(*request)) {
        test_step();
        *has_ended = false;
        if (is_pending(*request))
            return MPI_SUCCESS;
    }
    return theirs.req_test(request, has_ended, status);
}

static int test_any(size_t count, ompi_request_t **list, int *index, int *has_ended, ompi_status_public_t *status)
{
    size_t ours = 0;
    while (ours < count && may_test_alone(list[ours]) && is_pending(list[ours]))
        ours++;
    if (ours < count || !count)
        return theirs.req_test_any(count, list, index, has_ended, status);
    test_step();
    *has_ended = false;
    *index = MPI_UNDEFINED;
    return MPI_SUCCESS;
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
    ompi_request_functions.req_test = test_one;
    ompi_request_functions.req_test_any = test_any;
    ompi_request_functions.req_wait = wait_one;
    ompi_request_functions.req_wait_all = wait_all;
    ompi_request_functions.req_wait_any = wait_any;
    ompi_request_functions.req_wait_some = wait_some;
    plugin.before_progress = sleepers_give_way;
}

void waits_remove(void)
{
    ompi_request_functions = theirs;
}
