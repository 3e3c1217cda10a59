#include "operation/operation.h"

void completion_fail(struct worker *worker, struct btl_completion *completion, int status)
{
    if (completion->status)
        return;
    completion->status = status;
    completion->private_spare[SPARE_CAUSE] = worker_save_cause(worker);
}

void completion_mark_stuck(struct worker *worker, struct btl_completion *completion, int status)
{
    completion_fail(worker, completion, status);
    completion->private_flags |= COMPLETION_STUCK;
    worker_add_wakes(worker, completion_bit(completion));
}

int completion_explain(const struct worker *worker, const struct btl_completion *completion)
{
    return cause_restate(worker_cause(worker, (uint32_t)completion->private_spare[SPARE_CAUSE]), completion->status);
}

void completion_hold(struct btl_completion *completion)
{
    completion_add(completion, 1);
    completion->private_flags += COMPLETION_HOLD;
}

bool completion_release(struct worker *worker, struct btl_completion *completion, int status)
{
    if (completion->private_flags < COMPLETION_HOLD)
        return false;
    completion->private_flags -= COMPLETION_HOLD;
    completion_end(worker, completion, status);
    return true;
}

/* The queue is counted first, because a callback may add to it each time that it runs. */
void completions_finish(struct worker *worker, struct completion_queue *queue)
{
    size_t count = 0;
    for (const struct btl_completion *completion = queue->first; completion; completion = completion->private_next)
        count++;
    worker_fence_stores(worker);
    for (; count && queue->first; count--) {
        struct btl_completion *completion = queue->first;
        void (*callback)(struct btl_completion *) = completion->callback;
        uint32_t pending = completion->pending - 1;
        queue->first = completion->private_next;
        worker_add_events(worker, queue == &finished_of(worker)->programs);
        if (unlikely(completion->private_flags & COMPLETION_AWAITED))
            worker_add_wakes(worker, completion_bit(completion));
        if (pending == 0)
            completion->private_flags &= ~(uint64_t)(COMPLETION_STUCK | COMPLETION_AWAITED);
        if (unlikely(completion->status < 0) && pending == 0 && callback && queue == &finished_of(worker)->programs)
            set_error_in("a completion", completion_explain(worker, completion));
        /* Once this store is seen, another thread may free the completion. */
        __atomic_store_n(&completion->pending, pending, __ATOMIC_RELEASE);
        if (pending == 0 && callback)
            callback(completion);
    }
}

void completion_disown(struct worker *worker, struct btl_completion *completion)
{
    struct channel *channel;
    struct operation *operation;
    IDS_FOREACH(&worker->channels.by_index, channel) {
        DL_FOREACH(operations_of(channel)->all, operation) {
            if (operation->completion == completion) {
                operation->completion = NULL;
                operation->reported = completion->status;
            }
        }
    }
    struct completion_queue *queue = completion_queue_of(worker, completion);
    struct btl_completion **place = &queue->first;
    for (queue->last = NULL; *place;) {
        if (*place == completion) {
            *place = completion->private_next;
        } else {
            queue->last = *place;
            place = &queue->last->private_next;
        }
    }
}
