/* Whether a task may start while earlier ones are in flight. The answer takes about the same time however many are. */
#include "chain/chain.h"
#include <stdlib.h>

/* With no more pieces than this, looking at all that are in flight is quick enough. */
enum { FEW_PIECES = 16 };

/* A piece that a send or put reads. They stand in the order of their starts. */
struct source {
    uintptr_t start, end;
    uintptr_t reach; /* the highest end up to here */
    const struct task *task;
};

static int compare_sources(const void *left, const void *right)
{
    const struct source *a = left, *b = right;
    return (a->start > b->start) - (a->start < b->start);
}

/* Without memory for the index the chain runs all the same, only more slowly. */
void hazards_prepare(struct btl_chain *chain)
{
    size_t count = 0;
    if (chain->source_count == chain->piece_count || chain->piece_count <= FEW_PIECES)
        return;
    free(chain->sources);
    struct source *sources = chain->sources = reallocarray(NULL, chain->piece_count, sizeof *sources);
    for (const struct task *task = chain->first; task && sources; task = task->next)
        for (const struct iovec *piece = task->pieces; piece && piece < task->pieces + task->count; piece++)
            sources[count++] =
                (struct source){(uintptr_t)piece->iov_base, (uintptr_t)piece->iov_base + piece->iov_len, 0, task};
    if (sources)
        qsort(sources, count, sizeof *sources, compare_sources);
    for (size_t i = 0; i < count; i++)
        sources[i].reach = max_u64(sources[i].end, i ? sources[i - 1].reach : 0);
    chain->source_count = count;
}

static bool still_reads(const struct task *earlier, uintptr_t start, size_t size)
{
    for (size_t i = 0; earlier->out.reads && i < earlier->count; i++)
        if (overlap(start, size, (uintptr_t)earlier->pieces[i].iov_base, earlier->pieces[i].iov_len))
            return true;
    return false;
}

static size_t sources_before(const struct btl_chain *chain, uintptr_t end)
{
    size_t low = 0, high = chain->source_count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (chain->sources[middle].start < end)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* A reader would be among the tasks in flight, and among the sources near the range. We walk both in step, and the
 * shorter walk decides. */
static bool is_being_read(const struct btl_chain *chain, uintptr_t start, size_t size)
{
    size_t near = sources_before(chain, start + size);
    for (const struct task *flying = chain->flying; flying; flying = flying->out.next) {
        if (chain->sources && (near == 0 || chain->sources[--near].reach <= start))
            return false;
        if (still_reads(flying, start, size) || (chain->sources && still_reads(chain->sources[near].task, start, size)))
            return true;
    }
    return false;
}

bool hazards_hold_back(const struct task *task)
{
    if (task->kind != TASK_SEND && task->kind != TASK_PUT)
        return is_being_read(task->chain, (uintptr_t)task->output.iov_base, task->output.iov_len);
    for (const struct task *put = task->chain->flying; put && !put->out.announced; put = put->out.next)
        if (put->rank == task->rank)
            return true;
    return false;
}
