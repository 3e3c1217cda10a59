/* Every predefined operation on every predefined type, by every call, against MPI_Reduce_local. Each trial has a slot
 * of its own in the window, so one epoch serves all of a type's. The bytes around and inside elements must
 * not change. */
#include "elements.h"
#include "win.h"
#include <stdlib.h>
#include <string.h>

enum { MANY = 37, SLOT = (MANY + 2) * WIDEST, MOST_TRIALS = 160 };
/* More elements than fit one packet, or one hold of the target's lock. */
enum { LONG_BYTES = 100000, LONG_SLOT = LONG_BYTES + 2 * WIDEST, ROOM = MOST_TRIALS * SLOT + 2 * LONG_SLOT };

enum call { ACCUMULATE, GET_ACCUMULATE, FETCH_AND_OP, SWAP_EQUAL, SWAP_UNEQUAL };

struct trial {
    enum call call;
    const struct op *op;
    int count;
    size_t slot, at, end; /* offsets, which hold for the window and for each of the buffers */
};

static struct {
    const struct type *type;
    MPI_Aint extent;
    struct trial trials[MOST_TRIALS];
    int count;
    size_t used;
    char operands[ROOM], compared[ROOM], fetched[ROOM], expected[ROOM], expected_fetched[ROOM];
} plan;

/* Copies the elements' data and none of their gaps. */
static void copy_elements(void *to, const void *from, int count)
{
    MPI_Sendrecv(from, count, plan.type->handle, 0, 0, to, count, plan.type->handle, 0, 0, self.comm,
                 MPI_STATUS_IGNORE);
}

static void add_trial(char *memory, enum call call, const struct op *op, int count, bool is_aligned)
{
    size_t size = count * plan.extent, slot = plan.used, at = slot + WIDEST - !is_aligned * 3;
    size_t end = slot + (size + 3 * WIDEST - 1) / WIDEST * WIDEST;
    char *values = allocate(size), *operands = allocate(size);
    REQUIRE(plan.count < MOST_TRIALS && end <= ROOM, "there are too many trials");
    for (int i = 0; i < count; i++) {
        plan.type->store(values, i, call >= SWAP_EQUAL ? -5 : (plan.count + i) % 11 - 5);
        plan.type->store(operands, i, call >= SWAP_EQUAL ? 0 : (plan.count / 2 + i) % 7 - 2);
    }
    memset(memory + slot, 0xa5, end - slot);
    memset(plan.operands + slot, 0x3c, end - slot);
    memset(plan.fetched + slot, 0x5a, end - slot);
    memset(plan.expected + slot, 0xa5, end - slot);
    memset(plan.expected_fetched + slot, 0x5a, end - slot);
    copy_elements(memory + at, values, count);
    copy_elements(plan.operands + at, operands, count);
    if (call != ACCUMULATE)
        copy_elements(plan.expected_fetched + at, values, count);
    if (call >= SWAP_EQUAL) {
        memcpy(plan.compared + at, values, size);
        plan.compared[at + size - 1] = (char)(values[size - 1] ^ (call == SWAP_UNEQUAL));
    } else if (op->handle != MPI_REPLACE && op->handle != MPI_NO_OP) {
        MPI_Reduce_local(operands, values, count, plan.type->handle, op->handle);
    }
    bool replaces = call == SWAP_EQUAL || (call < SWAP_EQUAL && op->handle == MPI_REPLACE);
    copy_elements(plan.expected + at, replaces ? operands : values, count);
    plan.trials[plan.count++] = (struct trial){call, op, count, slot, at, end};
    plan.used = end;
    free(values);
    free(operands);
}

/* The order of the operations turns with `variant`, since only an epoch's first accesses travel with its lock. */
static void make_plan(char *memory, const struct type *type, int variant)
{
    int long_trials = 0;
    plan.type = type;
    plan.count = 0;
    plan.used = 0;
    MPI_Type_get_extent(type->handle, &(MPI_Aint){0}, &plan.extent);
    for (int i = 0; i < 4 && type->kind & (INTEGER | WHOLE | LOGICAL | BYTE); i++)
        add_trial(memory, SWAP_EQUAL + i % 2, NULL, 1, i < 2);
    for (int i = 0; i < op_count; i++) {
        const struct op *op = &ops[(i + variant) % op_count];
        if (!(op->kinds & type->kind))
            continue;
        for (enum call call = op->handle == MPI_NO_OP ? GET_ACCUMULATE : ACCUMULATE; call <= FETCH_AND_OP; call++)
            for (int shape = 0; shape < (call == FETCH_AND_OP ? 2 : 4); shape++)
                add_trial(memory, call, op, shape < 2 ? 1 : MANY, shape % 2);
        if (variant % 7 == 0 && op->handle != MPI_NO_OP && long_trials < 2)
            add_trial(memory, long_trials++, op, (int)(LONG_BYTES / plan.extent), variant % 2);
    }
}

static void post(const struct window *window, const struct trial *trial, MPI_Request *request)
{
    int rank = window->ring.right, count = trial->count;
    MPI_Aint place = window->starts[rank] + (MPI_Aint)trial->at;
    MPI_Datatype type = plan.type->handle;
    MPI_Op op = trial->op ? trial->op->handle : MPI_OP_NULL;
    char *operands = plan.operands + trial->at, *fetched = plan.fetched + trial->at;
    if (trial->call >= SWAP_EQUAL)
        MPI_Compare_and_swap(operands, plan.compared + trial->at, fetched, type, rank, place, window->win);
    else if (trial->call == FETCH_AND_OP)
        MPI_Fetch_and_op(operands, fetched, type, rank, place, op, window->win);
    else if (trial->call == ACCUMULATE && request)
        MPI_Raccumulate(operands, count, type, rank, place, count, type, op, window->win, request);
    else if (trial->call == ACCUMULATE)
        MPI_Accumulate(operands, count, type, rank, place, count, type, op, window->win);
    else if (request)
        MPI_Rget_accumulate(operands, count, type, fetched, count, type, rank, place, count, type, op, window->win,
                            request);
    else
        MPI_Get_accumulate(operands, count, type, fetched, count, type, rank, place, count, type, op, window->win);
}

static void require_slot(const struct trial *trial, const char *what, const char *bytes, const char *expected)
{
    if (memcmp(bytes + trial->slot, expected + trial->slot, trial->end - trial->slot) == 0)
        return;
    size_t at = trial->slot;
    while (bytes[at] == expected[at])
        at++;
    REQUIRE(false, "call %d %s %#hhx for %#hhx at byte %td: %s on %d of %s, at offset %zu", trial->call, what,
            bytes[at], expected[at], (ptrdiff_t)(at - trial->at), trial->op ? trial->op->name : "a swap", trial->count,
            plan.type->name, trial->at);
}

static void try_each_type(const struct window *window)
{
    for (int i = 0; i < type_count; i++) {
        int variant = i + (int)window->flavor;
        enum epoch epoch = variant % EPOCHS;
        MPI_Request requests[MOST_TRIALS];
        make_plan(window->memory, &types[i], variant);
        epoch_begin(window, epoch);
        for (int j = 0; j < plan.count; j++) {
            requests[j] = MPI_REQUEST_NULL;
            post(window, &plan.trials[j], epoch >= BY_SHARED_LOCK && j % 3 == 2 ? &requests[j] : NULL);
        }
        for (int j = 0; j < plan.count; j++) {
            if (requests[j] == MPI_REQUEST_NULL)
                continue;
            MPI_Wait(&requests[j], MPI_STATUS_IGNORE);
            require_slot(&plan.trials[j], "ended with", plan.fetched, plan.expected_fetched);
        }
        epoch_end(window, epoch);
        for (int j = 0; j < plan.count; j++) {
            require_slot(&plan.trials[j], "stored", window->memory, plan.expected);
            require_slot(&plan.trials[j], "fetched", plan.fetched, plan.expected_fetched);
        }
    }
}

void test_win_types(void)
{
    on_each_flavor(world, ROOM, try_each_type);
}
