/* Running a chain. Every send yields exactly one arrival, of bytes or of a failure, and every wait takes exactly one,
 * so the ranks stay in step from run to run with no run number on the wire. */
#include "chain/chain.h"
#include "rdma/rdma.h"

static void advance(struct btl_chain *chain);

/* Once a team has failed, its ranks need not stay in step, and they hear of the failure by their home's notices. */
static bool team_has_failed(const struct btl_chain *chain)
{
    return !chain->team || load_relaxed(&chain->team->failure);
}

static struct matcher *matcher_for(const struct btl_chain *chain)
{
    return matcher_of(&chain->home->context->worker);
}

/* Takes a task's part in the run by passing on a failure, or by dropping its arrival. */
static COLD void pass_failure(const struct task *task, int status)
{
    const struct btl_chain *chain = task->chain;
    (task->kind == TASK_WAIT ? tag_skip : tag_send_failure)(matcher_for(chain), task->endpoint, chain->tag, status);
}

/* A task of NULL stands for the whole chain. */
static COLD void fail_run(struct btl_chain *chain, const struct task *task, int status)
{
    if (chain->failure.status)
        return;
    if (task)
        error_format("task %u of the chain failed: %s", task->number, error_cause());
    error_save(&chain->failure, status);
    if (chain->waiting && chain->waiting->receive.state == RECEIVE_POSTED) {
        tag_withdraw(&chain->waiting->receive, team_has_failed(chain) ? 0 : status);
        chain->waiting = NULL;
    }
    for (const struct task *sent = chain->flying; sent; sent = sent->out.next)
        if (sent->out.lent)
            tag_retract(matcher_for(chain), sent->endpoint, sent->out.lent, status);
    if (task && chain->team && error_restate(&chain->failure) == -ESHUTDOWN)
        team_note_failure(chain->team, task->rank, status);
}

/* The run cannot end while the provider holds a buffer, but whoever waits for it should hear now. */
static COLD void report_stuck(struct btl_chain *chain)
{
    if (chain->completion)
        completion_mark_stuck(&chain->home->context->worker, chain->completion, error_restate(&chain->failure));
}

static void arrived(struct tag_receive *receive, int status)
{
    struct task *task = CONTAINER_OF(receive, struct task, receive);
    struct btl_chain *chain = task->chain;
    if (unlikely(status < 0))
        fail_run(chain, task, status);
    if (unlikely(receive->stuck))
        report_stuck(chain);
    else
        chain->waiting = NULL;
    advance(chain);
}

static void start_wait(struct task *task)
{
    struct btl_chain *chain = task->chain;
    chain->waiting = task;
    tag_receive(matcher_for(chain), &task->receive,
                &(struct tag_match){job_pattern(task->endpoint, chain->tag),
                                    {task->output.iov_base, .size = task->output.iov_len},
                                    .done = arrived});
}

static void landed(struct btl_completion *completion);

static struct btl_completion *fresh_completion(struct task *task)
{
    task->out.completion = completion_inner(landed);
    task->out.lent = 0;
    return &task->out.completion;
}

/* Sends a task's bytes, or for a put the empty message that notifies. */
static void send_tagged(struct task *task)
{
    struct btl_chain *chain = task->chain;
    bool sends = task->kind == TASK_SEND;
    struct tag_send send = {task->endpoint, chain->tag, task->pieces, .count = sends ? task->count : 0};
    int state = tag_send(matcher_for(chain), &send, fresh_completion(task), &task->out.lent);
    task->out.announced = true;
    task->out.reads = state == TAG_LENT;
    if (unlikely(state < 0)) {
        fail_run(chain, task, state);
        pass_failure(task, state);
    } else if (state != TAG_GONE) {
        DL_APPEND2(chain->flying, task, out.prev, out.next);
    }
}

static void landed(struct btl_completion *completion)
{
    struct task *task = CONTAINER_OF(completion, struct task, out.completion);
    struct btl_chain *chain = task->chain;
    DL_DELETE2(chain->flying, task, out.prev, out.next);
    task->out.reads = false;
    if (unlikely(completion->status))
        fail_run(chain, task, completion_explain(&chain->home->context->worker, completion));
    if (!task->out.announced && chain->failure.status)
        pass_failure(task, chain->failure.status);
    else if (!task->out.announced)
        send_tagged(task);
    advance(chain);
}

static void put_is_stuck(struct operation *operation)
{
    struct task *task = CONTAINER_OF(operation->completion, struct task, out.completion);
    fail_run(task->chain, task, endpoint_explain(operation->channel->endpoint));
    report_stuck(task->chain);
    advance(task->chain);
}

static const struct operation_kind put_task = {.name = "put of a chain", .stuck = put_is_stuck};

/* The pieces are children of one operation, so that no limit on the program's operations refuses them. */
static int post_put(struct task *task)
{
    struct channel *channel;
    struct operation *parent;
    int status = channel_home(&task->chain->home->context->worker, task->endpoint, &channel);
    if (status < 0 || (status = operation_create(
                           channel, &put_task, (struct report_to){.completion = fresh_completion(task)}, &parent)) < 0)
        return status;
    struct piece piece = {.writes = true,
                          .flags = POST_QUIETLY,
                          .address = task->out.address,
                          .key = &task->out.key,
                          .report.parent = parent};
    for (size_t i = 0; i < task->count && status == 0; i++, piece.address += piece.size) {
        piece.local = task->pieces[i].iov_base;
        piece.size = task->pieces[i].iov_len;
        status = rdma_move(channel, &piece);
    }
    operation_finish(parent, refusal_is_final(status));
    return 0;
}

static void start_put(struct task *task)
{
    struct btl_chain *chain = task->chain;
    int status = post_put(task);
    if (status < 0) {
        fail_run(chain, task, refusal_is_final(status));
        pass_failure(task, chain->failure.status);
        return;
    }
    task->out.announced = false;
    task->out.reads = true;
    DL_PREPEND2(chain->flying, task, out.prev, out.next);
}

static void start_task(struct task *task)
{
    switch (task->kind) {
    case TASK_WAIT:
        start_wait(task);
        break;
    case TASK_SEND:
        send_tagged(task);
        break;
    case TASK_PUT:
        start_put(task);
        break;
    case TASK_CALC:
        task->calc.kernel(task->output.iov_base, task->calc.left, task->calc.right, task->calc.count, task->calc.data);
        break;
    case TASK_COPY:
        memmove(task->output.iov_base, task->calc.left, task->output.iov_len);
        break;
    }
}

static COLD void skip_task(const struct task *task)
{
    const struct btl_chain *chain = task->chain;
    if (!team_has_failed(chain) && task->kind != TASK_CALC && task->kind != TASK_COPY)
        pass_failure(task, chain->failure.status);
}

static void end_run(struct btl_chain *chain)
{
    struct worker *worker = &chain->home->context->worker;
    chain->running = false;
    if (chain->team)
        home_end_wait(chain->home, &chain->wait);
    if (chain->completion)
        completion_end(worker, chain->completion, error_restate(&chain->failure));
    if (chain->frees_itself)
        chain_destroy(chain);
}

static void resume(struct btl_completion *resumption)
{
    advance(CONTAINER_OF(resumption, struct btl_chain, resumption));
}

/* The background thread calls no function of the program's, so it leaves such a task to a callback. */
static bool leave_to_program(struct btl_chain *chain, const struct task *task)
{
    struct worker *worker = &chain->home->context->worker;
    if (likely(!worker->turn.in_background) || task->kind != TASK_CALC || calc_is_built_in(task->calc.data))
        return false;
    if (!chain->resumption.pending) {
        chain->resumption = (struct btl_completion){.callback = resume};
        completion_pass(worker, &chain->resumption);
    }
    return true;
}

/* A task may end while it starts, and so come back here. */
static void advance(struct btl_chain *chain)
{
    if (chain->advancing)
        return;
    chain->advancing = true;
    for (struct task *task; (task = chain->next);) {
        if (likely(!chain->failure.status) &&
            (chain->waiting || (chain->flying && hazards_hold_back(task)) || leave_to_program(chain, task)))
            break;
        chain->next = task->next;
        if (unlikely(chain->failure.status))
            skip_task(task);
        else
            start_task(task);
    }
    chain->advancing = false;
    if (!chain->next && !chain->waiting && !chain->flying && !chain->resumption.pending)
        end_run(chain);
}

/* A run that has failed already is in the middle of ending, further up the stack or when its sends come back. */
static void interrupt(struct rank_wait *wait, int status)
{
    struct btl_chain *chain = CONTAINER_OF(wait, struct btl_chain, wait);
    if (chain->failure.status)
        return;
    fail_run(chain, chain->waiting, status);
    advance(chain);
}

static int awaited_rank(const struct rank_wait *wait, bool *blocks)
{
    const struct btl_chain *chain = CONTAINER_OF(wait, struct btl_chain, wait);
    *blocks = chain->completion == chain->home->context->awaited;
    if (chain->waiting)
        return chain->waiting->receive.state == RECEIVE_POSTED ? chain->waiting->rank : ANY_RANK;
    return chain->flying && chain->flying->out.lent ? chain->flying->rank : ANY_RANK;
}

int chain_start(struct btl_chain *chain, struct btl_completion *completion)
{
    struct btl_context *context = chain->home->context;
    if (unlikely(chain->flaw.status))
        return fail(-EINVAL, "the chain is malformed: %s", chain->flaw.cause);
    enum hold hold = lock_take(&context->lock);
    bool busy = chain->running;
    if (!busy) {
        hazards_prepare(chain);
        chain->running = true;
        chain->next = chain->first;
        error_forget(&chain->failure);
        chain->completion = completion;
        completion_add(completion, 1);
        chain->advancing = true; /* so that an interrupt in the next call does not end the run under us */
        home_begin_wait(chain->home, &chain->wait,
                        (struct rank_wait){chain->team, chain->is_ordered, .interrupt = interrupt,
                                           .awaited = awaited_rank, .name = chain->name ? chain->name : "chain"});
        chain->advancing = false;
        advance(chain);
        context_rouse(context, false);
    }
    lock_leave(&context->lock, hold);
    return busy ? fail(-EBUSY, "the chain is running; wait for its completion") : 0;
}

int btl_chain_start(btl_chain *chain, struct btl_completion *completion)
{
    REQUIRE_GIVEN(chain);
    REQUIRE_GIVEN(completion);
    REQUIRE(completion != BTL_BLOCKING, "a chain takes a completion, not BTL_BLOCKING; wait for that");
    return set_error(chain_start(chain, completion));
}

int btl_chain_cancel(btl_chain *chain)
{
    REQUIRE_GIVEN(chain);
    struct btl_context *context = chain->home->context;
    enum hold hold = lock_take(&context->lock);
    if (chain->running) {
        fail_run(chain, NULL, fail(-ECANCELED, "the chain was cancelled"));
        advance(chain);
        context_rouse(context, true);
    }
    lock_leave(&context->lock, hold);
    return 0;
}
