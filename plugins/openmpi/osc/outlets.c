/* Completing what was posted to targets. Each thread puts and gets on its own context, so a window
 * has an outlet for each context that has used it. */
#include "parts.h"

struct osc_limits osc_limits;

int osc_failure(int status)
{
    if (status == -ERANGE || status == -EACCES)
        return MPI_ERR_RMA_RANGE;
    SAY(SAY_ERRORS, "a one-sided operation has failed: %s", strerror(-status));
    return status == -ENOMEM ? MPI_ERR_NO_MEM : MPI_ERR_OTHER;
}

static struct outlet *find_outlet(const struct window *window, const btl_context *context)
{
    struct outlet *outlet = window->outlets;
    while (outlet && outlet->context != context)
        outlet = outlet->next;
    return outlet;
}

struct outlet *outlet_on(struct window *window, btl_context *context)
{
    struct outlet *outlet = find_outlet(window, context);
    if (OPAL_LIKELY(outlet) || !context)
        return outlet;
    pthread_mutex_lock(&window->mutex);
    if (!(outlet = find_outlet(window, context)) &&
        (outlet = calloc(1, sizeof *outlet + (size_t)window->ranks * sizeof *outlet->of))) {
        outlet->context = context;
        outlet->clock = 1;
        outlet->next = window->outlets;
        window->outlets = outlet;
    }
    pthread_mutex_unlock(&window->mutex);
    return outlet;
}

void outlets_free(struct window *window)
{
    for (struct outlet *outlet = window->outlets, *following; outlet; outlet = following) {
        following = outlet->next;
        free(outlet);
    }
}

/* With threads, wait_poll polls every context, and so takes each from its owner. We mostly poll only the outlet's. */
void outlet_poll(struct outlet *outlet)
{
    enum { TURNS_OF_OURS = 256 };
    static _Thread_local unsigned turns;
    if (plugin.only_context || ++turns % TURNS_OF_OURS == 0)
        wait_poll();
    else
        btl_progress(outlet->context);
}

int outlet_wait(struct outlet *outlet, const struct btl_completion *completion)
{
    if (!btl_done(completion))
        btl_push(outlet->context);
    while (!btl_done(completion))
        outlet_poll(outlet);
    return completion->status;
}

void osc_tick(void)
{
    enum { CALLS_PER_TURN = 32 };
    static _Thread_local unsigned calls __attribute__((tls_model("initial-exec")));
    if (OPAL_UNLIKELY(++calls % CALLS_PER_TURN == 0))
        wait_poll();
}

static void time_raise(_Atomic uint64_t *time, uint64_t now)
{
    for (uint64_t seen = *time; seen < now && !atomic_compare_exchange_weak(time, &seen, now);)
        continue;
}

/* It repeats if a flush of all has begun meanwhile. That may have skipped this rank, yet counts as flushing it. */
void outlet_stamp(struct outlet *outlet, int rank, bool writes)
{
    for (uint64_t now = 0; now != outlet->clock;) {
        now = outlet->clock;
        time_raise(&outlet->all.used, now);
        time_raise(&outlet->all.written, writes ? now : 0);
        time_raise(&outlet->of[rank].used, now);
        time_raise(&outlet->of[rank].written, writes ? now : 0);
    }
}

static ALWAYS_INLINE bool is_pending(const struct btl_completion *completion)
{
    return __atomic_load_n(&completion->pending, __ATOMIC_ACQUIRE);
}

/* A get or a fetch shows its own end, and a small put is copied at once. So most flushes have nothing to ask. */
static ALWAYS_INLINE bool needs_flush(const struct window *window, const struct outlet *outlet,
                                      const struct times *times, enum flush_kind kind)
{
    uint64_t own = LOAD(times->flushed), all = LOAD(outlet->all.flushed), flushed = own > all ? own : all;
    return LOAD(times->used) > flushed && ((kind == FLUSH_REMOTE && LOAD(times->written) > flushed) ||
                                           is_pending(&outlet->local) || LOAD(window->requests));
}

static ALWAYS_INLINE int take_status(struct btl_completion *completion)
{
    if (OPAL_LIKELY(!__atomic_load_n(&completion->status, __ATOMIC_RELAXED)))
        return 0;
    return __atomic_exchange_n(&completion->status, 0, __ATOMIC_RELAXED);
}

static ALWAYS_INLINE struct times *times_of(struct outlet *outlet, int rank)
{
    return rank == EVERY_RANK ? &outlet->all : &outlet->of[rank];
}

/* Flushes an outlet and those behind it at the same time, and returns a status of the library's. The ordered outlet
 * goes by `ordered_kind`. */
static NOINLINE int flush_from(struct window *window, struct outlet *outlet, int rank, enum flush_kind kind,
                               enum flush_kind ordered_kind)
{
    while (outlet &&
           !needs_flush(window, outlet, times_of(outlet, rank), outlet == window->ordered ? ordered_kind : kind))
        outlet = outlet->next;
    if (!outlet)
        return 0;
    WAITS_IN("MPI_Win_flush", window->comm);
    struct btl_completion done = {0};
    uint64_t began_at = atomic_fetch_add(&outlet->clock, 1);
    atomic_thread_fence(memory_order_seq_cst);
    int first = rank == EVERY_RANK ? 0 : rank, end = rank == EVERY_RANK ? window->ranks : rank + 1;
    /* The time of a flush of all stands for every rank, so none that has been written to is left out. */
    for (int i = first; i < end; i++)
        if (i == rank || needs_flush(window, outlet, &outlet->of[i], FLUSH_REMOTE))
            btl_flush_start(outlet->context, window->targets[i].endpoint, &done);
    int others = flush_from(window, outlet->next, rank, kind, ordered_kind);
    while (!btl_done(&done))
        outlet_poll(outlet);
    time_raise(&times_of(outlet, rank)->flushed, began_at);
    return done.status ? done.status : others;
}

static ALWAYS_INLINE int flush(struct window *window, int rank, enum flush_kind kind, enum flush_kind ordered_kind)
{
    bool waits = false;
    int status = 0;
    for (struct outlet *outlet = window->outlets; outlet; outlet = outlet->next)
        waits |= needs_flush(window, outlet, times_of(outlet, rank), outlet == window->ordered ? ordered_kind : kind);
    if (waits)
        status = flush_from(window, window->outlets, rank, kind, ordered_kind);
    else
        osc_tick();
    for (struct outlet *outlet = window->outlets; outlet; outlet = outlet->next) {
        int local = take_status(&outlet->local), checked = take_status(&outlet->checks);
        status = status ? status : local ? local : checked;
    }
    if (OPAL_UNLIKELY(LOAD(window->error)) && status == 0)
        status = atomic_exchange(&window->error, 0);
    atomic_thread_fence(memory_order_seq_cst);
    return osc_code(status);
}

int outlets_flush(struct window *window, int rank, enum flush_kind kind)
{
    return flush(window, rank, kind, kind);
}

/* Only the target of a dynamic window can tell that an access was out of range, and its origin must hear of that. */
int outlets_order(struct window *window, int rank)
{
    struct outlet *outlet = window->ordered;
    int status = 0,
        code = flush(window, rank, FLUSH_REMOTE, window->flavor == MPI_WIN_FLAVOR_DYNAMIC ? FLUSH_REMOTE : FLUSH_LOCAL);
    if (needs_flush(window, outlet, &outlet->of[rank], FLUSH_REMOTE))
        RETRY(status, outlet, btl_fence(outlet->context, window->targets[rank].endpoint));
    return code != OMPI_SUCCESS ? code : osc_code(status);
}
