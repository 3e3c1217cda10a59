/* Operations of every kind on one peer, each with a completion of its own whose callbacks are counted. */
#pragma once
#include "harness.h"

enum task_kind { TASK_SEND, TASK_LARGE_SEND, TASK_PUT, TASK_GET, TASK_SMALL_GET, TASK_ATOMIC, TASK_KINDS };
enum { TASK_TAG = 10, TASK_SIZE = 512 << 10, MAX_TASKS = 64 };

struct task {
    struct btl_completion completion;
    uint64_t result;
    int callbacks;
};

struct tasks {
    btl_endpoint *peer;
    struct remote remote; /* of TASK_SIZE bytes */
    char *source, *sink;
    size_t count;
    struct task all[MAX_TASKS];
};

/** Allocates the tasks for one peer. Free them only after close, since the provider may hold their buffers until
 * then. */
struct tasks *new_tasks(btl_endpoint *peer, const struct remote *remote);
void free_tasks(struct tasks *tasks);

/** Makes this rank a target of tasks: sets their handler, and returns a region that lasts until close. */
struct remote accept_tasks(enum memory kind);

/** Posts a task in a slot that is new, or whose last task has succeeded. Returns the result of the call. */
int try_task(struct tasks *tasks, enum task_kind kind);

/** Fetches an announced payload as a task. */
int try_fetch(struct tasks *tasks, btl_payload *payload, size_t size);

size_t pending_tasks(const struct tasks *tasks);

/** Waits for each task, which must succeed or give `status`, and returns how many gave that. */
size_t wait_for_tasks(struct tasks *tasks, int status);

void check_each_completed_once(const struct tasks *tasks);
