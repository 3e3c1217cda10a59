/* Callbacks that run while btl_close gives up on a silent peer make calls on the closing module. */
#include "support/notes.h"
#include "support/shell.h"
#include "support/victim.h"
#include <stdlib.h>

enum { TAG = 1, OPERATIONS = 3, SIZE = 1 << 20 };

static int callbacks;

/* A callback may run early enough for a call to succeed. What it made then goes with the module. */
static void check_outcome(int status, const char *call)
{
    CHECK(status <= 0);
    if (status < 0)
        CHECK_CONTAINS(btl_last_error(), call);
}

static void call_register(void)
{
    static char memory[KIB];
    btl_region *region;
    check_outcome(btl_register(me.module, memory, sizeof memory, BTL_READ, &region), "btl_register");
}

static void call_allocate(void)
{
    void *memory;
    btl_region *region;
    check_outcome(btl_allocate(me.module, KIB, BTL_READ, &memory, &region), "btl_allocate");
}

static void call_dump(void)
{
    FILE *nowhere = fopen("/dev/null", "w");
    CHECK(nowhere);
    check_outcome(btl_dump(me.module, nowhere), "btl_dump");
    fclose(nowhere);
}

static void call_context_create(void)
{
    btl_context *context;
    check_outcome(btl_context_create(me.module, BTL_CONTEXT_SHARED, &context), "btl_context_create");
}

static void call_close(void)
{
    REFUSED(btl_close(me.module), -EDEADLK, "btl_close");
}

struct call {
    void (*make)(void);
};

static void call_back(struct btl_completion *completion)
{
    (void)completion;
    ((const struct call *)me.plan->data)->make();
    callbacks++;
}

static void close_with_callbacks(void)
{
    struct btl_completion done[OPERATIONS];
    struct exposed exposed = expose(2 * SIZE, BTL_READ | BTL_WRITE, HEAP_MEMORY);
    const struct remote *remote = exposed.next;
    warm_up();
    quiet_barrier();
    if (me.rank == 1)
        sleep_for_ever();
    for (int i = 0; i < OPERATIONS; i++)
        done[i] = (struct btl_completion){.callback = call_back};
    MUST(btl_send_any(me.context, me.next, TAG, NULL, 0, exposed.memory, SIZE, 0, &done[0]));
    MUST(btl_put(me.context, me.next, exposed.memory, SIZE, remote->address, remote->key, 0, &done[1]));
    MUST(btl_get(me.context, me.next, exposed.memory + SIZE, SIZE, remote->address + SIZE, remote->key, 0, &done[2]));
    CHECK_EQ(close_module(), -ETIMEDOUT);
    CHECK_EQ(callbacks, OPERATIONS);
    free(exposed.memory);
    free(exposed.remotes);
}

#define CALL(name)                                                                               \
    Test(close_callbacks, may_##name)                                                            \
    {                                                                                            \
        RUN_RANKS(close_with_callbacks, .params = "close_timeout=100ms", .victims = RANK_BIT(1), \
                  .silent = RANK_BIT(1), .data = &(struct call){name});                          \
    }

CALL(call_register)
CALL(call_allocate)
CALL(call_dump)
CALL(call_context_create)
CALL(call_close)
