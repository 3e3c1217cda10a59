/* Completions: the caller's counts of operations in flight. */
#pragma once
#include "operation/errors.h"

struct completion_queue {
    struct btl_completion *first, *last;
};

/* Completions whose last operation has ended, and whose callbacks have yet to run. */
struct finished {
    struct completion_queue programs, inner;
};

static ALWAYS_INLINE struct finished *finished_of(const struct worker *worker)
{
    return FLOOR_OF(struct finished, worker->finished);
}

/* A completion's private_flags. */
enum {
    COMPLETION_INNER = 1 << 0,   /* it is the library's own, so its callback runs in any progress call */
    COMPLETION_STUCK = 1 << 1,   /* an operation has failed, but the provider still holds its buffer */
    COMPLETION_AWAITED = 1 << 2, /* a thread may be asleep until it ends, and is woken by its completion_bit */
    COMPLETION_HOLD = 1 << 3,    /* the bits from here up count btl_hold */
};

/* The words of private_spare: the number of the cause, see worker_save_cause; and the first cancellable. */
enum { SPARE_CAUSE, SPARE_CANCELLABLES };

/* Something that counts on a completion, and is no operation. */
struct cancellable {
    void (*cancel)(struct cancellable *cancellable); /* it may remove this one, but no other */
    struct cancellable *prev, *next;
};

static inline struct cancellable *completion_cancellables(const struct btl_completion *completion)
{
    return (struct cancellable *)(uintptr_t)completion->private_spare[SPARE_CANCELLABLES];
}

static inline void completion_enter(struct btl_completion *completion, struct cancellable *cancellable,
                                    void (*cancel)(struct cancellable *cancellable))
{
    struct cancellable *first = completion_cancellables(completion);
    cancellable->cancel = cancel;
    DL_PREPEND(first, cancellable);
    completion->private_spare[SPARE_CANCELLABLES] = (uintptr_t)first;
}

static inline void completion_remove(struct btl_completion *completion, struct cancellable *cancellable)
{
    struct cancellable *first = completion_cancellables(completion);
    DL_DELETE(first, cancellable);
    completion->private_spare[SPARE_CANCELLABLES] = (uintptr_t)first;
}

static inline struct btl_completion completion_inner(void (*callback)(struct btl_completion *completion))
{
    return (struct btl_completion){.callback = callback, .private_flags = COMPLETION_INNER};
}

/* The store is atomic because btl_done reads the count from other threads. */
static inline void completion_add(struct btl_completion *completion, int amount)
{
    __atomic_store_n(&completion->pending, completion->pending + (uint32_t)amount, __ATOMIC_RELAXED);
}

static inline struct completion_queue *completion_queue_of(struct worker *worker,
                                                           const struct btl_completion *completion)
{
    return completion->private_flags & COMPLETION_INNER ? &finished_of(worker)->inner : &finished_of(worker)->programs;
}

/* Gives a completion `status` and the stated cause, unless it has an error already. */
COLD void completion_fail(struct worker *worker, struct btl_completion *completion, int status);
/* Does completion_fail, and lets a wait return although `pending` cannot drop yet. */
COLD void completion_mark_stuck(struct worker *worker, struct btl_completion *completion, int status);
/* States the cause of a completion's error, and returns that error. */
COLD int completion_explain(const struct worker *worker, const struct btl_completion *completion);

/* One of the bits 1 to 31. Completions that share one only wake each other's threads in vain. */
static inline uint32_t completion_bit(const struct btl_completion *completion)
{
    uint64_t state = (uintptr_t)completion;
    return UINT32_C(2) << splitmix64(&state) % 31;
}

static inline void completion_mark_awaited(struct btl_completion *completion)
{
    completion->private_flags |= COMPLETION_AWAITED;
}

static inline bool completion_is_stuck(const struct btl_completion *completion)
{
    return completion->private_flags & COMPLETION_STUCK;
}

/* Ends one operation of a completion. The last count comes off later, in progress, where a callback may run. */
static inline void completion_end(struct worker *worker, struct btl_completion *completion, int status)
{
    if (unlikely(status))
        completion_fail(worker, completion, status);
    if (completion->pending > 1) {
        completion_add(completion, -1);
        return;
    }
    struct completion_queue *queue = completion_queue_of(worker, completion);
    completion->private_next = NULL;
    *(queue->first ? &queue->last->private_next : &queue->first) = completion;
    queue->last = completion;
}

/* Reports an operation that was already over when it was accepted. `completion` may be NULL. */
static inline void completion_pass(struct worker *worker, struct btl_completion *completion)
{
    if (completion && completion->pending == 0) {
        completion_add(completion, 1);
        completion_end(worker, completion, 0);
    }
}

void completion_hold(struct btl_completion *completion);
/* Ends one hold as if it were an operation. Returns false if there was none. */
bool completion_release(struct worker *worker, struct btl_completion *completion, int status);

/* Takes the last count off each completion that is in the queue now, and runs its callback. */
void completions_finish(struct worker *worker, struct completion_queue *queue);

/* Lets a completion on the stack go while operations still count on it. They go on, and report to no one. */
COLD void completion_disown(struct worker *worker, struct btl_completion *completion);
