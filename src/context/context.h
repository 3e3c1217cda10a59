/* A context: a worker, the lock around it, and the means to wait on it. */
#pragma once
#include "base/clock.h"
#include "base/gate.h"
#include "base/host.h"
#include "connection/connection.h"
#include <btl/context.h>
#include <poll.h>

enum context_use { CONTEXT_POOLED, CONTEXT_SHARED, CONTEXT_PRIVATE, CONTEXT_SPARE };

/* Which thread has seen which events. Without it a wait could sleep through an event that another thread delivered. */
struct news {
    uint64_t count;
    void *teller;           /* the thread that delivered the latest event */
    uint64_t before_teller; /* the count when that thread took over from another */
    struct reader *readers; /* a hash table by thread */
};

/* The futex bit of the followers that any news may satisfy. The other bits are completions'. */
enum { ANY_NEWS = 1 };

struct sleeper {
    int signal;         /* an eventfd */
    int epoll, timer;   /* made for btl_descriptor */
    atomic_bool woken;  /* by btl_wake */
    atomic_bool armed;  /* some thread of the program's may be asleep on the descriptors */
    atomic_bool asleep; /* one sleeps on them inside the library */
    atomic_uint paused; /* waiting threads that have yielded the processor */

    /* A follower is a waiting thread that leaves the polling to another, and sleeps on `bell`. */
    atomic_uint bell;
    atomic_uint followers;
    unsigned followers_of_news; /* those with ANY_NEWS */
    uint64_t youngest_follower; /* when the latest of them began its wait */
    void *poller;               /* the thread that made the latest turn, unless it has become a follower since */
};

/* What yields and the gaps between events have taught us of how to be idle; see idle.c. */
struct idling {
    unsigned neighbours;     /* see context_note_neighbours */
    unsigned eager_yields;   /* we yield at once, until this many more yields have found nobody else to run */
    bool neighbour_computes; /* the last yield that switched lost the core for long */
    long switches;           /* the kernel's count for the thread, after the latest yield */
    uint64_t yielded_at;
    uint64_t brief_waits;                  /* and other signs of activity that no counter shows */
    uint64_t activity, active_at, idle_at; /* a sum of counters, when it last changed, and when it last had not */
    uint64_t usual_gap;                    /* a moving average of the idle spells */
    unsigned empty_polls;                  /* btl_progress calls in a row in which nothing moved */
    uint64_t polled_at, posts;             /* as of the latest of those that read the clock */

    /* Of polls that rest; see plan_rest. */
    atomic_uint rest;     /* how many more calls return at once */
    unsigned stride;      /* how many were to after the latest poll */
    unsigned quiet_polls; /* in a row, which began at `quiet_at` */
    uint64_t quiet_at, rested_at;
    uint64_t pushed_posts; /* worker_posts, as of the latest btl_push */
};

/* The timer that sends for the background thread. Each turn of the program's puts it off; see background.c. */
struct watchdog {
    int timer; /* a timerfd, or -1 with no background thread */
    _Atomic uint64_t rings_at;
    _Atomic uint64_t turned_at; /* when the program last made a turn */
    _Atomic uint64_t patience;  /* how long the program is left alone: progress_tick, or less while it waits for us */
    uint64_t delivered_at;      /* when the thread last took in packets that needed nothing of the program */
    uint64_t awaited_at;        /* when the program last seemed to have been waiting for that, or 0 */
    uint64_t posts;             /* worker_posts, as of the program's latest return */
    atomic_bool has_taken_over; /* the thread has armed the links, and the program has not been here since */
    atomic_bool needs_program;  /* it has left work that only the program may do */
};

enum watch_event {
    WATCH_READY,
    WATCH_OVERDUE, /* its deadline has passed, and is cleared */
    WATCH_CLOSING, /* the module closes, so it must be removed */
};

/* A descriptor and a deadline of a higher floor's. */
struct watch {
    struct btl_context *context;
    void (*serve)(struct watch *watch, enum watch_event event);
    bool calls_program; /* so it is served only in turns that may run handlers */
    int descriptor;     /* or -1 */
    uint64_t deadline;
    struct watch *prev, *next;
};

/* Those of one kind, by `calls_program`. */
struct watches {
    struct watch *all;
    int epoll;    /* made on first use */
    uint64_t due; /* no deadline is earlier */
};

struct btl_context {
    struct lock lock;
    struct worker worker;
    struct pool *pool;
    void *_Atomic turning; /* the thread that is in a turn of it, if any */
    unsigned turns, skipped_waits, clock_skips;
    uint64_t now, chores_at, checked_at;
    uint64_t heard_at;                    /* when some port last had an event */
    bool has_heard;                       /* the local one has had an event since the clock was read */
    const struct btl_completion *awaited; /* some thread waits for this one with no time limit */
    struct news news;
    struct sleeper sleeper;
    struct idling idling;
    struct watches watches[2];

    /* Read by other threads. */
    _Alignas(APART) struct watchdog watchdog;
    _Alignas(APART) _Atomic uint64_t attended_at; /* when its own users last made a turn, to within a millisecond */
    _Atomic uint64_t visited_at;
    _Atomic enum context_use use;
    atomic_uint users; /* threads that are bound to it */
    unsigned flushers; /* threads in btl_module_flush; under the pool's guard */
};

struct pool {
    struct shared_state *shared;
    atomic_uint count;
    struct btl_context *contexts[LINK_MAX_PORTS];
    bool one_thread;

    struct guard guard; /* for making contexts and binding threads to them */
    uint64_t serial;    /* identifies the pool; unlike its address, it is never used again */
    unsigned exiting;   /* threads that are still draining their contexts; under the mutex in binding.c */
    atomic_bool closing;
    struct pool *prev, *next;

    unsigned core_quota; /* see host_core_quota */

    pthread_t background;
    int background_bell; /* an eventfd that tells the thread of a new context, or to stop */
    atomic_bool has_background, background_stop;
};

static inline struct btl_context *context_of(struct worker *worker)
{
    return CONTAINER_OF(worker, struct btl_context, worker);
}

/* Has the next turn read the clock, do the chores, and poll every port. */
static inline void context_expect_anything(struct btl_context *context)
{
    context->chores_at = 0;
    context->clock_skips = 0;
}

enum { DATA_FLAGS = BTL_LOCAL | BTL_QUEUE }; /* the highest that is valid, since BTL_NOW excludes BTL_QUEUE */

/* What every data call asks of its arguments. */
static inline int check_data_call(const struct btl_context *context, const struct btl_endpoint *endpoint,
                                  unsigned flags)
{
    if (unlikely(!context || !endpoint))
        return fail(-EINVAL, "%s is NULL", context ? "endpoint" : "context");
    return likely(flags <= DATA_FLAGS)
               ? 0
               : fail(-EINVAL, "flags has bits that this call does not take, or both BTL_NOW and BTL_QUEUE");
}

/* Checks a list from the program, and adds up its sizes. */
static inline int gather_size(const struct iovec *pieces, size_t count, size_t *size)
{
    *size = 0;
    if (!pieces && count)
        return fail(-EINVAL, "pieces is NULL");
    for (size_t i = 0; i < count; i++) {
        if (!pieces[i].iov_base && pieces[i].iov_len)
            return fail(-EINVAL, "piece %zu is NULL", i);
        if (__builtin_add_overflow(*size, pieces[i].iov_len, size))
            return fail(-EMSGSIZE, "the pieces add up to more than memory holds");
    }
    return 0;
}

/* Locks the context for a data call. With BTL_QUEUE the limits are wider until context_end_call. */
static ALWAYS_INLINE enum hold context_begin_call(struct btl_context *context, unsigned flags)
{
    enum hold hold = lock_take(&context->lock);
    if (unlikely(flags & BTL_QUEUE))
        worker_set_slack(&context->worker, context->worker.shared->params.queue_limit);
    return hold;
}

/* Returns the call's result. */
static ALWAYS_INLINE int context_end_call(struct btl_context *context, enum hold hold, unsigned flags, int status)
{
    if (unlikely(flags & BTL_QUEUE)) {
        worker_set_slack(&context->worker, 0);
        if (status == -EAGAIN)
            status = fail(-ENOBUFS, "the peer is further behind than queue_limit allows");
    }
    lock_leave(&context->lock, hold);
    return status;
}

/* Loads and stores on mapped memory leave nothing to wait for, so a blocking call may skip its wait. Now and then it
 * must not, or a loop of such calls would make no progress. The context is locked. */
static ALWAYS_INLINE bool context_may_skip_wait(struct btl_context *context)
{
    enum { SKIPS_PER_TURN = 128 };
    return likely(++context->skipped_waits % SKIPS_PER_TURN != 0);
}

/* The fast path of a flush. Returns false if there may be something to wait for. */
static ALWAYS_INLINE bool context_flush_at_once(struct btl_context *context, const struct btl_endpoint *endpoint)
{
    struct worker *worker = &context->worker;
    if (unlikely(!lock_take_quickly(&context->lock)))
        return false;
    bool idle =
        !((uintptr_t)worker->lists.unflushed | (uintptr_t)worker->lists.busy |
          (uintptr_t)finished_of(worker)->programs.first | errors_of(worker)->loss_count) &&
        context_may_skip_wait(context) &&
        (!endpoint || (channel_peek(worker, endpoint)->endpoint == endpoint && !load_relaxed(&endpoint->status)));
    if (idle) {
        worker_fence_stores(worker);
        worker_next_round(worker);
    }
    lock_leave_quickly(&context->lock);
    return idle;
}

/* pool.c */
int pool_open(struct pool *pool, struct shared_state *shared, bool one_thread);
/* After pool_stop_binding. Completes what is left with an error, and returns what no flush has reported. */
int pool_close(struct pool *pool);
/* The caller holds the pool's guard. */
int pool_grow(struct pool *pool, enum context_use use, struct btl_context **grown);
int pool_create_context(struct pool *pool, enum btl_context_kind kind, struct btl_context **created);
/* Takes the lock of a context that is not the caller's, or returns HOLD_NONE. */
enum hold context_visit(struct btl_context *context);
/* Likewise, but waits a moment for it: a thread that waits lets go now and then, but one stuck in a handler
 * never does. */
enum hold context_visit_patiently(struct btl_context *context);

/* Has every context look at the peer table soon, and the caller's, which is locked, at once. */
void context_announce_change(struct btl_context *context);
/* Has a context take up a link or rails that have opened since it was made. */
int context_open_ports(struct btl_context *context);
/* Flushes every context that is not private, and returns the first error. */
int pool_flush(struct pool *pool, struct btl_endpoint *endpoint);

/* binding.c */
void pool_start_binding(struct pool *pool);
void pool_stop_binding(struct pool *pool);
/* Frees this thread's bindings to contexts whose modules have closed. */
void forget_closed_pools(void);
/* Whether no thread but the caller is known to use the pool. The progress thread does not count. */
bool pool_has_one_user(const struct pool *pool);
/* Gives the calling thread's context. A thread that has none yet is bound to `wanted`, or with NULL to the best. */
struct btl_context *pool_bind(struct pool *pool, struct btl_context *wanted);

static inline struct btl_context *pool_current(struct pool *pool)
{
    return pool_bind(pool, NULL);
}

/* progress.c. Each is called with the context's lock held. */
enum turn {
    TURN_OWN = 1 << 0,        /* by one of the context's users */
    TURN_HANDLERS = 1 << 1,   /* it may run the program's code */
    TURN_POLLS = 1 << 2,      /* nobody waits, so pack_delay may keep packets open */
    TURN_BACKGROUND = 1 << 3, /* by the background thread */
    TURN_USUAL = TURN_OWN | TURN_HANDLERS,
};
/* Returns how many events there were, and adds to `*moved` if anything at all happened. */
int context_turn(struct btl_context *context, unsigned turn, unsigned *moved);
bool context_can_call_back(const struct btl_context *context);
/* Whether this thread is in a handler or callback of any context. It needs no lock. */
bool pool_is_calling_back(const struct pool *pool);
/* Whether a thread sleeps on the context and will wake when there is work. */
bool context_has_sleeper(const struct btl_context *context);

/* wait.c */
struct wait {
    /* Called under the lock. Returns 0 to go on, and otherwise ends the wait: 1 for success, or an error. */
    int (*check)(struct btl_context *context, struct wait *wait);
    uint64_t deadline;
    uint64_t longest_sleep;            /* for a condition that can change with no wake-up; 0 for none */
    unsigned turn;                     /* 0 means TURN_USUAL */
    bool cancellable;                  /* pthread_cancel ends it */
    bool wakeable;                     /* btl_wake ends it */
    struct btl_completion *completion; /* the one whose end is all that it waits for, or NULL */
    int events;
    uint64_t began_at; /* when it first read the clock */
    bool is_drowsy;    /* it sleeps after the next check, which should then ask to be woken by plain stores */
    bool was_roused;   /* as a follower, in vain */
    bool was_reported; /* as a stall */
    uint64_t idle;     /* for how long nothing has happened, as last seen */
    void *data;
};
static inline uint64_t wait_longest_sleep(const struct wait *wait, uint64_t idle)
{
    return wait->longest_sleep ? min_u64(wait->longest_sleep, idle / 8 + MICROSECOND) : NEVER;
}

/* When a wait that has read the clock is to be reported as a stall. One for just any event is no sign of trouble. */
static inline uint64_t wait_stalls_at(const struct btl_context *context, const struct wait *wait)
{
    uint64_t limit = context->worker.shared->params.stall_report;
    return limit && !wait->was_reported && !wait->wakeable ? wait->began_at + limit : NEVER;
}

int context_wait(struct btl_context *context, struct wait *wait);
/* For a check: whether the wait is inside a handler or callback, and its error if it then needs a handler to run. */
bool wait_is_nested(const struct btl_context *context, const struct wait *wait);
COLD int wait_refuse_deadlock(void);

/* Looks at a condition that peers change by plain stores a few times, with no turn, which would only slow a short wait
 * down. Returns whether it came to hold. If not, or if the context has work, the caller goes on with context_wait. */
bool context_wait_briefly(struct btl_context *context, bool (*holds)(void *data), void *data);

/* idle.c. How long a wait polls after the last event. */
uint64_t context_spin_time(const struct btl_context *context);
/* For how long nothing has happened on the context. */
uint64_t context_idle_time(struct btl_context *context, uint64_t now, unsigned moved);
/* Whether a thread that has found nothing to do for `idle` should let others have the core. */
bool context_should_yield(const struct btl_context *context, uint64_t now, uint64_t idle);
/* Tells of peers on this host that we wait for with no channel. */
void context_note_neighbours(struct btl_context *context, unsigned count);
void context_note_yield(struct btl_context *context, uint64_t began_at);
/* Call it after a poll of the program's in which nothing moved. It may yield, with the lock let go meanwhile. */
void context_idle_in_poll(struct btl_context *context, enum hold *hold);

/* news.c. Whether another thread has delivered events that this one has not been told of. */
bool context_take_foreign_news(struct btl_context *context);
void news_close(struct news *news);

/* A cancellation point, unless a handler is running. It returns `result`, so that it can be a call's last act. */
int context_allow_cancellation(const struct btl_context *context, int result);
int context_wait_for(struct btl_context *context, struct btl_completion *completion, uint64_t deadline);
/* Makes progress after -EAGAIN, until it is worth trying again. */
int context_wait_for_room(struct btl_context *context);
/* Ends a blocking call: unless posting gave an error, waits for its completion, which is free afterwards in
 * any case. */
int context_finish_blocking(struct btl_context *context, struct btl_completion *completion, int status);
/* flush.c */
int context_flush(struct btl_context *context, struct btl_endpoint *endpoint, uint64_t deadline);

/* sleep.c */
int sleeper_open(struct sleeper *sleeper);
void sleeper_close(struct sleeper *sleeper);
/* How long to sleep where nothing would wake us. It grows with the time that has passed idle. */
uint64_t nap_after(uint64_t idle);
/* Arms the links. Returns how long it is safe to sleep, or 0 when there is work now. */
uint64_t context_arm(struct btl_context *context, uint64_t idle, bool handles);
enum { SLEEP_FILES = LINK_KINDS + 3 };
/* Lists the descriptors that then tell of work. The first is for context_rouse. */
void context_list_files(const struct btl_context *context, bool handles, struct pollfd files[SLEEP_FILES]);
/* Sleeps for at most `longest`, with the lock let go meanwhile. */
void context_sleep(struct btl_context *context, enum hold *hold, uint64_t longest, const struct wait *wait);
/* Likewise, as a follower. */
void context_follow(struct btl_context *context, enum hold *hold, uint64_t now, struct wait *wait);
/* Yields the processor, with the lock let go meanwhile. `wait` is NULL in a poll. */
void context_pause(struct btl_context *context, enum hold *hold, const struct wait *wait);
/* Call it as a wait ends while there are followers. One of them takes over the polling, now or soon. */
void context_stop_waiting(struct btl_context *context);
/* Tells those who sleep that a progress call has passed, and whether it brought news. */
void context_rouse(struct btl_context *context, bool news);
/* Has some thread that waits on the context make a turn. It needs no lock. */
void context_send_for_waiter(struct btl_context *context);
/* Has the descriptor of btl_descriptor, if there is one yet, cover another. Returns -1 with errno set after
 * an error. */
int context_extend_descriptor(struct btl_context *context, int descriptor);

/* watch.c. Each is called with the context's lock held. */
int context_add_watch(struct btl_context *context, struct watch *watch, bool calls_program,
                      void (*serve)(struct watch *watch, enum watch_event event));
/* `events` are epoll's. Replace a descriptor, if only by -1, before closing it. */
int watch_descriptor(struct watch *watch, int descriptor, unsigned events);
void watch_until(struct watch *watch, uint64_t deadline);
void watch_remove(struct watch *watch);
/* Has the next turn that may run handlers call `serve`. After an error the watch is as it was. */
int watch_hand_to_program(struct watch *watch, void (*serve)(struct watch *watch, enum watch_event event));
unsigned context_serve_watches(struct btl_context *context);
void context_end_watches(struct btl_context *context);

static inline void context_end_rest(struct btl_context *context)
{
    store_relaxed(&context->idling.rest, 0);
    context->idling.quiet_polls = 0;
}

/* background.c */
int watchdog_open(struct watchdog *watchdog, const struct params *params);
/* Puts the watchdog off for its patience and `extra` more. The context is locked. */
void watchdog_feed(struct btl_context *context, uint64_t now, uint64_t extra);
/* For a thread that is about to sleep on the links: stops the watchdog, until a turn or another thread's call. */
void watchdog_stop(struct btl_context *context);
/* Starts the thread, unless it runs or is not wanted. Call it once the module can have a peer. */
int background_start(struct pool *pool);
/* Tells the thread that there is a new context. */
void background_look_again(const struct pool *pool);
void background_stop(struct pool *pool);

static inline bool pool_has_background(const struct pool *pool)
{
    return load_acquire(&pool->has_background) && !process_is_ending();
}

/* Call it whenever a turn of the program's has read the clock. Setting the timer takes microseconds, so that is done
 * only as it is about to ring. */
static inline void watchdog_note_turn(struct btl_context *context, uint64_t now)
{
    uint64_t patience = load_relaxed(&context->watchdog.patience);
    store_relaxed(&context->watchdog.turned_at, now);
    if (unlikely(load_relaxed(&context->watchdog.rings_at) - (now + patience / 16) > 2 * patience))
        watchdog_feed(context, now, 0);
}
