/* Active epochs. A post and a complete each add one to a counter in the other side's control, and wait for nothing. */
#include "parts.h"

static bool has_reached(const _Atomic uint32_t *counter, uint32_t needed)
{
    return (int32_t)(atomic_load_explicit(counter, memory_order_acquire) - needed) >= 0;
}

/* Returns the status of the first of some ranks that has failed. */
static int check_ranks(const struct window *window, struct ranks ranks)
{
    int status = 0;
    for (int i = 0; i < ranks.count && status == 0; i++)
        status = btl_endpoint_status(window->targets[ranks.list[i]].endpoint);
    return status;
}

static void expect(const struct window *window, struct ranks ranks, bool expecting)
{
    for (int i = 0; i < ranks.count; i++)
        btl_expect(window->ordered->context, window->targets[ranks.list[i]].endpoint, expecting);
}

/* Once the wait is no longer brief, the ranks owe an answer, so that one whose host falls silent is given up. */
static int await(struct window *window, const _Atomic uint32_t *counter, uint32_t needed, struct ranks ranks)
{
    enum { BRIEF_STEPS = 1024 };
    uint64_t steps = 0;
    int status = 0;
    if (!has_reached(counter, needed))
        btl_push(window->ordered->context);
    while (!has_reached(counter, needed) && status == 0) {
        if (++steps == BRIEF_STEPS)
            expect(window, ranks, true);
        outlet_poll(window->ordered);
        /* A rank may leave in good order once its own part is done. */
        if (steps % BRIEF_STEPS == 0 && (status = check_ranks(window, ranks)) == -ESHUTDOWN && ranks.count > 1)
            status = 0;
    }
    if (steps >= BRIEF_STEPS)
        expect(window, ranks, false);
    return has_reached(counter, needed) ? OMPI_SUCCESS : osc_code(status);
}

static int await_post(struct window *window, int rank)
{
    WAITS_IN("MPI_Win_start", window->comm);
    return await(window, &window->control->posts[rank], window->targets[rank].posts_needed, (struct ranks){&rank, 1});
}

int epoch_admit(struct window *window, int rank)
{
    const struct target *target = &window->targets[rank];
    int code = target_reach(window, rank);
    if (code != OMPI_SUCCESS)
        return code;
    switch (LOAD(window->access)) {
    case ACCESS_FENCED:
        return OMPI_SUCCESS;
    case ACCESS_STARTED:
        return target->is_started ? await_post(window, rank) : MPI_ERR_RMA_SYNC;
    case ACCESS_LOCKED_ALL:
        return lock_want_for_all(window, rank);
    default:
        return target->lock == LOCK_NONE ? MPI_ERR_RMA_SYNC : OMPI_SUCCESS;
    }
}

static bool is_passive(const struct window *window)
{
    return window->access == ACCESS_LOCKED_ALL || window->locks;
}

static int fence(int assertions, ompi_win_t *win)
{
    struct window *window = window_of(win);
    ompi_communicator_t *comm = window->comm;
    WAITS_IN("MPI_Win_fence", comm);
    if (is_passive(window) || window->access == ACCESS_STARTED || window->posted.list)
        return MPI_ERR_RMA_SYNC;
    int code = outlets_flush(window, EVERY_RANK, FLUSH_REMOTE), met = OMPI_SUCCESS;
    if (!(assertions & MPI_MODE_NOPRECEDE) || !(assertions & MPI_MODE_NOSUCCEED))
        met = comm->c_coll->coll_barrier(comm, comm->c_coll->coll_barrier_module);
    window->access = assertions & MPI_MODE_NOSUCCEED ? ACCESS_NONE : ACCESS_FENCED;
    if (assertions & MPI_MODE_NOSUCCEED)
        window->epoch++;
    return code != OMPI_SUCCESS ? code : met;
}

static int find_ranks(struct window *window, ompi_group_t *group, struct ranks *ranks)
{
    int count = ompi_group_size(group), code = OMPI_SUCCESS;
    int *list = calloc((size_t)count + 1, sizeof *list);
    if (!list)
        return MPI_ERR_NO_MEM;
    for (int i = 0; i < count && code == OMPI_SUCCESS; i++) {
        list[i] = comm_find_rank(window->comm, ompi_group_get_proc_name(group, i));
        code = list[i] == MPI_UNDEFINED ? MPI_ERR_GROUP : target_reach(window, list[i]);
    }
    if (code == OMPI_SUCCESS)
        *ranks = (struct ranks){list, count};
    else
        free(list);
    return code;
}

/* Adds one to the counter at `offset` in a rank's control. */
static int count_at(struct window *window, int rank, size_t offset)
{
    static const uint32_t one = 1;
    const struct target *target = &window->targets[rank];
    struct outlet *outlet = window->ordered;
    struct btl_update update = {&one, NULL, card_of(window, rank)->control + offset, sizeof one};
    int status;
    /* Nothing is ever under way to such a target, so nothing has to come first. */
    if (target->path == PATH_HERE) {
        btl_latch_take(target->latch);
        atomic_fetch_add((_Atomic uint32_t *)(void *)((char *)target->control + offset), one);
        btl_latch_leave(target->latch);
        return OMPI_SUCCESS;
    }
    RETRY(status, outlet,
          btl_accumulate(outlet->context, target->endpoint, BTL_ADD, BTL_UINT32, &update, control_key(window, rank),
                         BTL_MORE, NULL));
    outlet_note(outlet, rank, true);
    return osc_code(status);
}

static int post(ompi_group_t *group, int assertions, ompi_win_t *win)
{
    struct window *window = window_of(win);
    int code = window->posted.list ? MPI_ERR_RMA_SYNC : find_ranks(window, group, &window->posted);
    if (code != OMPI_SUCCESS)
        return code;
    window->completes_needed += (uint32_t)window->posted.count;
    atomic_thread_fence(memory_order_seq_cst);
    size_t offset = offsetof(struct control, posts) + (size_t)window->rank * sizeof(uint32_t);
    for (int i = 0; i < window->posted.count && !(assertions & MPI_MODE_NOCHECK) && code == OMPI_SUCCESS; i++)
        code = count_at(window, window->posted.list[i], offset);
    btl_push(window->ordered->context);
    return code;
}

/* It is the first access to a target that waits for its post. The program may load and store a shared window itself. */
static int start(ompi_group_t *group, int assertions, ompi_win_t *win)
{
    struct window *window = window_of(win);
    bool may_start = !is_passive(window) && window->access != ACCESS_STARTED;
    int code = may_start ? find_ranks(window, group, &window->started) : MPI_ERR_RMA_SYNC;
    if (code != OMPI_SUCCESS)
        return code;
    window->epoch++;
    window->access = ACCESS_STARTED;
    for (int i = 0; i < window->started.count; i++) {
        int rank = window->started.list[i];
        window->targets[rank].is_started = true;
        window->targets[rank].posts_needed += !(assertions & MPI_MODE_NOCHECK);
        if (window->flavor == MPI_WIN_FLAVOR_SHARED && rank != window->rank && code == OMPI_SUCCESS)
            code = await_post(window, rank);
    }
    return code;
}

static int complete(ompi_win_t *win)
{
    struct window *window = window_of(win);
    int code = OMPI_SUCCESS;
    if (window->access != ACCESS_STARTED)
        return MPI_ERR_RMA_SYNC;
    for (int i = 0; i < window->started.count; i++) {
        int rank = window->started.list[i];
        int posted = await_post(window, rank), ordered = outlets_order(window, rank);
        int counted = count_at(window, rank, offsetof(struct control, completes));
        code = code != OMPI_SUCCESS      ? code
               : posted != OMPI_SUCCESS  ? posted
               : ordered != OMPI_SUCCESS ? ordered
                                         : counted;
        window->targets[rank].is_started = false;
    }
    btl_push(window->ordered->context);
    free(window->started.list);
    window->started.list = NULL;
    window->access = ACCESS_NONE;
    window->epoch++;
    return code;
}

static int wait_for_origins(ompi_win_t *win)
{
    struct window *window = window_of(win);
    if (!window->posted.list)
        return MPI_ERR_RMA_SYNC;
    WAITS_IN("MPI_Win_wait", window->comm);
    int code = await(window, &window->control->completes, window->completes_needed, window->posted);
    free(window->posted.list);
    window->posted.list = NULL;
    return code;
}

static int test_for_origins(ompi_win_t *win, int *has_ended)
{
    struct window *window = window_of(win);
    if (!window->posted.list)
        return MPI_ERR_RMA_SYNC;
    wait_poll();
    *has_ended = has_reached(&window->control->completes, window->completes_needed);
    return *has_ended ? wait_for_origins(win) : OMPI_SUCCESS;
}

void active_fill(ompi_osc_base_module_t *module)
{
    module->osc_fence = fence;
    module->osc_post = post;
    module->osc_start = start;
    module->osc_complete = complete;
    module->osc_wait = wait_for_origins;
    module->osc_test = test_for_origins;
}
