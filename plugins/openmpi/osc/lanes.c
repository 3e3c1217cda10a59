/* Reaching targets, and completing what was posted to them. Each thread puts and gets on its own context, so a window
 * has a lane for each context that has used it. */
#include "parts.h"

struct osc_limits osc_limits;

int osc_failure(int status)
{
    if (status == -ERANGE || status == -EACCES)
        return MPI_ERR_RMA_RANGE;
    SAY(SAY_ERRORS, "a one-sided operation has failed: %s", strerror(-status));
    return status == -ENOMEM ? MPI_ERR_NO_MEM : MPI_ERR_OTHER;
}

int target_reach(struct window *window, int rank)
{
    struct target *target = &window->targets[rank];
    if (OPAL_LIKELY(target->endpoint))
        return OMPI_SUCCESS;
    btl_endpoint *endpoint = comm_endpoint(window->comm, rank);
    if (!endpoint)
        return OMPI_ERR_UNREACH;
    const struct card *card = card_of(window, rank);
    btl_context *context = window->ordered->context;
    const char *link = btl_link_name(context, endpoint);
    bool is_local = link && strcmp(link, "local") == 0;
    char *mapped = is_local && window->flavor == MPI_WIN_FLAVOR_ALLOCATE && card->size
                       ? btl_direct_pointer(context, endpoint, card->base, card->keys)
                       : NULL;
    struct control *control =
        is_local ? btl_direct_pointer(context, endpoint, card->control, control_key(window, rank)) : NULL;
    btl_latch *latch = control ? btl_direct_latch(context, endpoint, control_key(window, rank)) : NULL;
    pthread_mutex_lock(&window->mutex);
    if (!target->endpoint) {
        target->pointer = target->pointer ? target->pointer : mapped;
        target->path = window->flavor == MPI_WIN_FLAVOR_DYNAMIC ? PATH_DYNAMIC
                       : target->pointer && latch               ? PATH_HERE
                                                                : PATH_LIBRARY;
        target->key = card->keys;
        target->latch = latch;
        target->control = control;
        target->is_local = is_local;
        target->endpoint = endpoint;
    }
    pthread_mutex_unlock(&window->mutex);
    return OMPI_SUCCESS;
}

void target_enter(struct target *target)
{
    while (!plugin.only_context && atomic_exchange_explicit(&target->is_busy, true, memory_order_acquire))
        wait_step();
}

void target_leave(struct target *target)
{
    atomic_store_explicit(&target->is_busy, false, memory_order_release);
}

static struct lane *find_lane(const struct window *window, const btl_context *context)
{
    struct lane *lane = window->lanes;
    while (lane && lane->context != context)
        lane = lane->next;
    return lane;
}

struct lane *lane_on(struct window *window, btl_context *context)
{
    struct lane *lane = find_lane(window, context);
    if (OPAL_LIKELY(lane) || !context)
        return lane;
    pthread_mutex_lock(&window->mutex);
    if (!(lane = find_lane(window, context)) &&
        (lane = calloc(1, sizeof *lane + (size_t)window->ranks * sizeof *lane->of))) {
        lane->context = context;
        lane->clock = 1;
        lane->next = window->lanes;
        window->lanes = lane;
    }
    pthread_mutex_unlock(&window->mutex);
    return lane;
}

void lanes_free(struct window *window)
{
    for (struct lane *lane = window->lanes, *following; lane; lane = following) {
        following = lane->next;
        free(lane);
    }
}

/* With threads, the plugin's progress takes every context from its thread for a moment, so it gets few turns. */
void lane_step(struct lane *lane)
{
    enum { TURNS_OF_OURS = 256 };
    static _Thread_local unsigned turns;
    if (plugin.only_context || ++turns % TURNS_OF_OURS == 0)
        wait_step();
    else
        btl_progress(lane->context);
}

int lane_wait(struct lane *lane, const struct btl_completion *completion)
{
    if (!btl_done(completion))
        btl_push(lane->context);
    while (!btl_done(completion))
        lane_step(lane);
    return completion->status;
}

void osc_tick(void)
{
    enum { CALLS_PER_TURN = 32 };
    static _Thread_local unsigned calls __attribute__((tls_model("initial-exec")));
    if (OPAL_UNLIKELY(++calls % CALLS_PER_TURN == 0))
        wait_step();
}

static void time_raise(_Atomic uint64_t *time, uint64_t now)
{
    for (uint64_t seen = *time; seen < now && !atomic_compare_exchange_weak(time, &seen, now);)
        continue;
}

/* A flush of all that begins meanwhile may pass this rank by, and yet its time will stand for the rank. */
void lane_stamp(struct lane *lane, int rank, bool writes)
{
    for (uint64_t now = 0; now != lane->clock;) {
        now = lane->clock;
        time_raise(&lane->all.used, now);
        time_raise(&lane->all.written, writes ? now : 0);
        time_raise(&lane->of[rank].used, now);
        time_raise(&lane->of[rank].written, writes ? now : 0);
    }
}

static ALWAYS_INLINE bool is_pending(const struct btl_completion *completion)
{
    return __atomic_load_n(&completion->pending, __ATOMIC_ACQUIRE);
}

/* A get or a fetch shows its own end, and a small put is copied at once. So most flushes have nothing to ask. */
static ALWAYS_INLINE bool needs_flush(const struct window *window, const struct lane *lane, const struct times *times,
                                      enum reach reach)
{
    uint64_t own = LOAD(times->flushed), all = LOAD(lane->all.flushed), flushed = own > all ? own : all;
    return LOAD(times->used) > flushed && ((reach == REACH_REMOTE && LOAD(times->written) > flushed) ||
                                           is_pending(&lane->local) || LOAD(window->requests));
}

static ALWAYS_INLINE int take_status(struct btl_completion *completion)
{
    if (OPAL_LIKELY(!__atomic_load_n(&completion->status, __ATOMIC_RELAXED)))
        return 0;
    return __atomic_exchange_n(&completion->status, 0, __ATOMIC_RELAXED);
}

static ALWAYS_INLINE struct times *times_of(struct lane *lane, int rank)
{
    return rank == EVERY_RANK ? &lane->all : &lane->of[rank];
}

/* Flushes a lane and those behind it at the same time, and returns a status of the library's. The ordered lane goes by
 * `ordered_reach`. */
static NOINLINE int flush_from(struct window *window, struct lane *lane, int rank, enum reach reach,
                               enum reach ordered_reach)
{
    while (lane && !needs_flush(window, lane, times_of(lane, rank), lane == window->ordered ? ordered_reach : reach))
        lane = lane->next;
    if (!lane)
        return 0;
    WAITS_IN("MPI_Win_flush", window->comm);
    struct btl_completion done = {0};
    uint64_t began_at = atomic_fetch_add(&lane->clock, 1);
    atomic_thread_fence(memory_order_seq_cst);
    int first = rank == EVERY_RANK ? 0 : rank, end = rank == EVERY_RANK ? window->ranks : rank + 1;
    /* The time of a flush of all stands for every rank, so none that has been written to is left out. */
    for (int i = first; i < end; i++)
        if (i == rank || needs_flush(window, lane, &lane->of[i], REACH_REMOTE))
            btl_flush_start(lane->context, window->targets[i].endpoint, &done);
    int others = flush_from(window, lane->next, rank, reach, ordered_reach);
    while (!btl_done(&done))
        lane_step(lane);
    time_raise(&times_of(lane, rank)->flushed, began_at);
    return done.status ? done.status : others;
}

static ALWAYS_INLINE int flush(struct window *window, int rank, enum reach reach, enum reach ordered_reach)
{
    bool waits = false;
    int status = 0;
    for (struct lane *lane = window->lanes; lane; lane = lane->next)
        waits |= needs_flush(window, lane, times_of(lane, rank), lane == window->ordered ? ordered_reach : reach);
    if (waits)
        status = flush_from(window, window->lanes, rank, reach, ordered_reach);
    else
        osc_tick();
    for (struct lane *lane = window->lanes; lane; lane = lane->next) {
        int local = take_status(&lane->local), checked = take_status(&lane->checks);
        status = status ? status : local ? local : checked;
    }
    if (OPAL_UNLIKELY(LOAD(window->error)) && status == 0)
        status = atomic_exchange(&window->error, 0);
    atomic_thread_fence(memory_order_seq_cst);
    return osc_code(status);
}

int lanes_flush(struct window *window, int rank, enum reach reach)
{
    return flush(window, rank, reach, reach);
}

/* Only the target of a dynamic window can tell that an access was out of range, and its origin must hear of that. */
int lanes_order(struct window *window, int rank)
{
    struct lane *lane = window->ordered;
    int status = 0,
        code = flush(window, rank, REACH_REMOTE, window->flavor == MPI_WIN_FLAVOR_DYNAMIC ? REACH_REMOTE : REACH_LOCAL);
    if (needs_flush(window, lane, &lane->of[rank], REACH_REMOTE))
        RETRY(status, lane, btl_fence(lane->context, window->targets[rank].endpoint));
    return code != OMPI_SUCCESS ? code : osc_code(status);
}
