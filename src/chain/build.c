/* Building chains. All that a run needs is allocated here. */
#include "chain/chain.h"
#include <stdlib.h>

enum { FIRST_TASKS = 4 };

/* Stands in the cache line before each of a chain's buffers. */
struct chain_block {
    struct chain_block *next;
};

/* Each block of tasks is as large as all before it, so a chain of n tasks takes log n allocations. */
static struct task *take_task(struct btl_chain *chain)
{
    if (!chain->spare_count) {
        unsigned count = (unsigned)max_u64(chain->task_count, FIRST_TASKS);
        if (!(chain->spare = chain_buffer(chain, count * sizeof *chain->spare)))
            return NULL;
        chain->spare_count = count;
    }
    chain->task_count++;
    chain->spare_count--;
    return chain->spare++;
}

int chain_create(struct btl_team *team, uint64_t tag, struct btl_chain **created)
{
    struct btl_chain *chain = calloc(1, sizeof *chain);
    if (!chain)
        return fail_memory();
    chain->home = team->home;
    chain->circle = chain->team = team;
    chain->tag = tag;
    team_hold(team);
    *created = chain;
    return 0;
}

void chain_destroy(struct btl_chain *chain)
{
    struct chain_block *block, *following;
    LL_FOREACH_SAFE(chain->blocks, block, following)
        free(block);
    if (chain->team)
        team_release(chain->team);
    free(chain->adopted);
    free(chain->sources);
    free(chain);
}

void chain_let_go(struct btl_chain *chain)
{
    team_release(chain->team);
    chain->team = NULL;
    home_end_wait(chain->home, &chain->wait);
    chain->completion = NULL;
    chain->frees_itself = true;
}

int chain_check(const struct btl_chain *chain)
{
    return error_restate(&chain->flaw);
}

/* Returns whether the chain is still sound. */
static bool note(struct btl_chain *chain, int status)
{
    if (status < 0)
        error_save_first(&chain->flaw, fail(status, "task %u: %s", chain->numbered, error_cause()));
    return !chain->flaw.status;
}

/* Any number of tasks may share it: it is the chain's, and is returned once, with the chain. */
void *chain_buffer(struct btl_chain *chain, size_t size)
{
    struct chain_block *buffer =
        size < SIZE_MAX / 2 ? aligned_alloc(CACHE_LINE, CACHE_LINE + round_up(size, CACHE_LINE)) : NULL;
    if (!buffer) {
        note(chain, fail_memory());
        return NULL;
    }
    LL_PREPEND(chain->blocks, buffer);
    return (char *)buffer + CACHE_LINE;
}

static struct task *add(struct btl_chain *chain, enum task_kind kind)
{
    struct task *task = chain->flaw.status ? NULL : take_task(chain);
    if (!task)
        return NULL;
    memset(task, 0, sizeof *task); /* an initialiser need not clear the whole union */
    task->chain = chain;
    task->kind = kind;
    task->number = chain->numbered;
    *(chain->first ? &chain->last->next : &chain->first) = task;
    chain->last = task;
    return task;
}

static struct task *add_for(struct btl_chain *chain, enum task_kind kind, int rank)
{
    struct task *task = note(chain, team_check_rank(chain->circle, rank)) ? add(chain, kind) : NULL;
    if (!task || !note(chain, team_reach(chain->circle, rank, &task->endpoint)))
        return NULL;
    task->rank = team_home_rank(chain->circle, rank);
    return task;
}

void chain_wait(struct btl_chain *chain, int rank, void *buffer, size_t size)
{
    struct task *task =
        note(chain, buffer || !size ? 0 : fail(-EINVAL, "a buffer is NULL")) ? add_for(chain, TASK_WAIT, rank) : NULL;
    if (task)
        task->output = (struct iovec){buffer, size};
}

static struct task *add_outgoing(struct btl_chain *chain, enum task_kind kind, int rank, const struct iovec *pieces,
                                 size_t count)
{
    size_t size;
    struct task *task =
        note(chain, gather_size(pieces, count, &size) < 0 ? -EINVAL : 0) ? add_for(chain, kind, rank) : NULL;
    if (!task || !(task->pieces = count > 1 ? chain_buffer(chain, count * sizeof *pieces) : &task->only_piece))
        return NULL;
    copy_bytes(task->pieces, pieces, count * sizeof *pieces);
    task->count = count;
    chain->piece_count += count;
    task->size = size;
    return task;
}

void chain_send_pieces(struct btl_chain *chain, int rank, const struct iovec *pieces, size_t count)
{
    add_outgoing(chain, TASK_SEND, rank, pieces, count);
}

void chain_send(struct btl_chain *chain, int rank, const void *data, size_t size)
{
    chain_send_pieces(chain, rank, &(struct iovec){(void *)data, size}, 1);
}

static void chain_put(struct btl_chain *chain, int rank, const struct iovec *pieces, size_t count,
                      const struct btl_block *block, size_t offset)
{
    if (!block || !block->key) {
        note(chain, fail(-EINVAL, "its block or key is NULL"));
        return;
    }
    struct task *task = add_outgoing(chain, TASK_PUT, rank, pieces, count);
    if (!task)
        return;
    memcpy(&task->out.key, block->key, sizeof task->out.key);
    if (__builtin_add_overflow(block->address, offset, &task->out.address))
        note(chain, fail(-ERANGE, "its offset runs past the end of memory"));
    note(chain, key_check(&task->out.key, task->endpoint->owner, BTL_WRITE, task->out.address, task->size));
}

static bool overlaps_partly(const void *a, const void *b, size_t size)
{
    return a != b && overlap((uintptr_t)a, size, (uintptr_t)b, size);
}

static int calc_size(const struct btl_calc *calc, size_t *size)
{
    if (!calc)
        return fail(-EINVAL, "its calc is NULL");
    if (!calc_find(CALC_BASELINE, calc->op, calc->type))
        return fail(-EINVAL, "there is no such calc: swap is none, and the bitwise ones take only integers");
    if (__builtin_mul_overflow(calc->count, type_size(calc->type), size))
        return fail(-EINVAL, "its count runs past the end of memory");
    return 0;
}

void chain_combine(struct btl_chain *chain, const struct btl_reduction *by, size_t count, void *result,
                   const void *left, const void *right)
{
    struct task *task = add(chain, TASK_CALC);
    if (!task)
        return;
    task->output = (struct iovec){result, count * by->element_size};
    task->calc.kernel = by->combine;
    task->calc.data = by->data;
    task->calc.left = left;
    task->calc.right = right;
    task->calc.count = count;
}

void chain_calc(struct btl_chain *chain, const struct btl_calc *calc)
{
    size_t size = 0;
    if (!note(chain, calc_size(calc, &size)))
        return;
    if (size && (!calc->result || !calc->left || !calc->right))
        note(chain, fail(-EINVAL, "its result or an operand is NULL"));
    else if (overlaps_partly(calc->result, calc->left, size) || overlaps_partly(calc->result, calc->right, size))
        note(chain, fail(-EINVAL, "its result overlaps an operand without being the same"));
    struct btl_reduction by = calc_reduction(calc->op, calc->type);
    chain_combine(chain, &by, calc->count, calc->result, calc->left, calc->right);
}

void chain_copy(struct btl_chain *chain, void *to, const void *from, size_t size)
{
    struct task *task = to != from && size ? add(chain, TASK_COPY) : NULL;
    if (task) {
        task->output = (struct iovec){to, size};
        task->calc.left = from;
    }
}

/* Returns the result, as the piece to send on. */
static struct iovec calc_for_sending(struct btl_chain *chain, const struct btl_calc *given)
{
    size_t size = 0;
    if (!note(chain, calc_size(given, &size)))
        return (struct iovec){0};
    struct btl_calc calc = *given;
    if (!calc.result)
        calc.result = chain_buffer(chain, size);
    chain_calc(chain, &calc);
    return (struct iovec){calc.result, size};
}

static int check_idle(const struct btl_chain *chain)
{
    if (!chain)
        return fail(-EINVAL, "chain is NULL");
    enum hold hold = lock_take(&chain->home->context->lock);
    bool running = chain->running;
    lock_leave(&chain->home->context->lock, hold);
    return running ? fail(-EBUSY, "the chain is running; wait for its completion") : 0;
}

static int end_task(struct btl_chain *chain)
{
    chain->numbered++;
    return chain_check(chain);
}

/* The body of a public call that adds one task. */
#define ADD_TASK(chain, statement)         \
    do {                                   \
        int busy = check_idle(chain);      \
        if (busy < 0)                      \
            return set_error(busy);        \
        statement;                         \
        return set_error(end_task(chain)); \
    } while (0)

int btl_chain_create(btl_team *team, uint32_t tag, btl_chain **chain)
{
    REQUIRE_GIVEN(team);
    REQUIRE_GIVEN(chain);
    return set_error(chain_create(team, team_tag(team, FOR_CHAIN, tag), chain));
}

int btl_chain_destroy(btl_chain *chain)
{
    int status = check_idle(chain);
    if (status == 0)
        chain_destroy(chain);
    return set_error(status);
}

int btl_chain_buffer(btl_chain *chain, size_t size, void **buffer)
{
    REQUIRE_GIVEN(buffer);
    int status = check_idle(chain);
    return set_error(status == 0 && !(*buffer = chain_buffer(chain, size)) ? fail_memory() : status);
}

static void wait_for_each(struct btl_chain *chain, int rank, const struct iovec *buffers, size_t count)
{
    note(chain, count ? 0 : fail(-EINVAL, "it waits for no arrival"));
    for (size_t i = 0; i < count && !chain->flaw.status; i++)
        chain_wait(chain, rank, buffers ? buffers[i].iov_base : NULL, buffers ? buffers[i].iov_len : 0);
}

int btl_chain_wait(btl_chain *chain, int rank, const struct iovec *buffers, size_t count)
{
    ADD_TASK(chain, wait_for_each(chain, rank, buffers, count));
}

int btl_chain_send(btl_chain *chain, int rank, const struct iovec *pieces, size_t count)
{
    ADD_TASK(chain, chain_send_pieces(chain, rank, pieces, count));
}

int btl_chain_notify(btl_chain *chain, int rank)
{
    ADD_TASK(chain, chain_send(chain, rank, NULL, 0));
}

int btl_chain_put(btl_chain *chain, int rank, const struct iovec *pieces, size_t count, const struct btl_block *block,
                  size_t offset)
{
    ADD_TASK(chain, chain_put(chain, rank, pieces, count, block, offset));
}

int btl_chain_calc(btl_chain *chain, const struct btl_calc *calc)
{
    ADD_TASK(chain, chain_calc(chain, calc));
}

int btl_chain_calc_send(btl_chain *chain, const struct btl_calc *calc, int rank)
{
    ADD_TASK(chain, chain_send_pieces(chain, rank, (struct iovec[]){calc_for_sending(chain, calc)}, 1));
}

int btl_chain_calc_put(btl_chain *chain, const struct btl_calc *calc, int rank, const struct btl_block *block,
                       size_t offset)
{
    ADD_TASK(chain, chain_put(chain, rank, (struct iovec[]){calc_for_sending(chain, calc)}, 1, block, offset));
}
