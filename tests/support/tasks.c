#include "tasks.h"
#include <stdlib.h>

struct tasks *new_tasks(btl_endpoint *peer, const struct remote *remote)
{
    struct tasks *tasks = new_zeroed(sizeof *tasks);
    *tasks =
        (struct tasks){.peer = peer, .remote = *remote, .source = new_zeroed(TASK_SIZE), .sink = new_zeroed(TASK_SIZE)};
    return tasks;
}

void free_tasks(struct tasks *tasks)
{
    free(tasks->source);
    free(tasks->sink);
    free(tasks);
}

struct remote accept_tasks(enum memory kind)
{
    static _Alignas(8) char plain[TASK_SIZE];
    static atomic_int arrived;
    void *memory = plain;
    btl_region *region;
    MUST(btl_set_handler(me.module, TASK_TAG, count_message, &arrived));
    MUST(kind == ALLOCATED_MEMORY ? btl_allocate(me.module, TASK_SIZE, ALL_ACCESS, &memory, &region)
                                  : btl_register(me.module, memory, TASK_SIZE, ALL_ACCESS, &region));
    return remote_of(region, memory);
}

static void count_callback(struct btl_completion *completion)
{
    CHECK_EQ(((struct task *)completion)->callbacks++, 0);
}

static struct task *free_place(struct tasks *tasks)
{
    struct task *task = tasks->all;
    while (task < tasks->all + tasks->count && (!task->callbacks || task->completion.status))
        task++;
    return task < tasks->all + MAX_TASKS ? task : NULL;
}

static struct btl_completion *prepare(struct task *task)
{
    *task = (struct task){.completion.callback = count_callback};
    return &task->completion;
}

/* Notes the result of posting a task. A refused task is marked as already called back, so that any callback for it
 * counts as one too many. */
static int account(struct tasks *tasks, struct task *task, int status)
{
    CHECK_EQ(task->completion.pending, status == 0);
    task->callbacks = status != 0;
    tasks->count += task == tasks->all + tasks->count;
    return status;
}

static int post(struct tasks *tasks, enum task_kind kind, struct task *task)
{
    struct btl_completion *completion = prepare(task);
    const struct remote *remote = &tasks->remote;
    switch (kind) {
    case TASK_SEND:
    case TASK_LARGE_SEND:
        return btl_send_any(me.context, tasks->peer, TASK_TAG, NULL, 0, tasks->source,
                            kind == TASK_SEND ? 8 : TASK_SIZE, 0, completion);
    case TASK_PUT:
        return btl_put(me.context, tasks->peer, tasks->source, TASK_SIZE, remote->address, remote->key, 0, completion);
    case TASK_GET:
    case TASK_SMALL_GET:
        return btl_get(me.context, tasks->peer, tasks->sink, kind == TASK_GET ? TASK_SIZE : 8, remote->address,
                       remote->key, 0, completion);
    default:
        return btl_atomic(me.context, tasks->peer, BTL_ADD, BTL_UINT64, &(uint64_t){1}, &task->result, remote->address,
                          remote->key, 0, completion);
    }
}

int try_task(struct tasks *tasks, enum task_kind kind)
{
    struct task *task = free_place(tasks);
    return task ? account(tasks, task, post(tasks, kind, task)) : -EAGAIN;
}

int try_fetch(struct tasks *tasks, btl_payload *payload, size_t size)
{
    struct task *task = free_place(tasks);
    CHECK(task);
    return account(tasks, task, btl_fetch(payload, tasks->sink, size, prepare(task)));
}

size_t pending_tasks(const struct tasks *tasks)
{
    size_t pending = 0;
    for (size_t i = 0; i < tasks->count; i++)
        pending += tasks->all[i].completion.pending;
    return pending;
}

size_t wait_for_tasks(struct tasks *tasks, int status)
{
    size_t failed = 0;
    note_place(HERE);
    for (size_t i = 0; i < tasks->count; i++) {
        int result = btl_wait(me.context, &tasks->all[i].completion, -1);
        CHECK_THAT(result == 0 || result == status, "task %zu gave %d, not 0 or %d", i, result, status);
        failed += result != 0;
    }
    return failed;
}

void check_each_completed_once(const struct tasks *tasks)
{
    CHECK_EQ(pending_tasks(tasks), 0);
    for (size_t i = 0; i < tasks->count; i++)
        CHECK_EQ(tasks->all[i].callbacks, 1);
}
