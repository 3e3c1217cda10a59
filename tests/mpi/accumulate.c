/* Accumulates, fetch-and-op and compare-swap: each operation on each type, and then all ranks on one counter. */
#include "elements.h"
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { MANY = 37, ROOM = (MANY + 2) * WIDEST };

enum call { ACCUMULATE, GET_ACCUMULATE, FETCH_AND_OP };

/* A window in which each rank works on its right neighbour's part. */
struct target {
    const struct ring *ring;
    MPI_Win window;
    bool intrinsic;
    _Alignas(WIDEST) char exposed[ROOM];
};

/* Creates the window. `intrinsic` lets Open MPI use the BTL's atomics for single elements with no lock. */
static void open_target(struct target *target, const struct ring *ring, bool intrinsic)
{
    MPI_Info info;
    *target = (struct target){.ring = ring, .intrinsic = intrinsic};
    MPI_Info_create(&info);
    MPI_Info_set(info, "acc_single_intrinsic", intrinsic ? "true" : "false");
    MPI_Win_create(target->exposed, ROOM, 1, info, ring->comm, &target->window);
    MPI_Info_free(&info);
    MPI_Win_lock_all(0, target->window);
}

static void close_target(struct target *target)
{
    MPI_Win_unlock_all(target->window);
    MPI_Win_free(&target->window);
}

static void write_all(const struct target *target, const void *bytes)
{
    MPI_Put(bytes, ROOM, MPI_BYTE, target->ring->right, 0, ROOM, MPI_BYTE, target->window);
    MPI_Win_flush(target->ring->right, target->window);
}

static bool holds(const struct target *target, const void *expected)
{
    char bytes[ROOM];
    MPI_Get(bytes, ROOM, MPI_BYTE, target->ring->right, 0, ROOM, MPI_BYTE, target->window);
    MPI_Win_flush(target->ring->right, target->window);
    return memcmp(bytes, expected, ROOM) == 0;
}

/* Applies one operation to `count` elements and checks the result. It starts at the window's second element, so that a
 * write that is too wide shows on either side. */
static void combine(const struct target *target, enum call call, const struct type *type, const struct op *op,
                    int count, int first, int second)
{
    _Alignas(WIDEST) char before[ROOM] = {0}, after[ROOM], operands[ROOM] = {0}, fetched[ROOM] = {0};
    int rank = target->ring->right;
    MPI_Aint start, size;
    MPI_Type_get_extent(type->handle, &start, &size);
    for (int i = 0; i < count + 2; i++) {
        type->store(before, i, (first + i - 1) % 11);
        type->store(operands, i, (second + i) % 7);
    }
    memcpy(after, before, ROOM);
    if (op->handle == MPI_REPLACE)
        memcpy(after + size, operands, (size_t)size * count);
    else if (op->handle != MPI_NO_OP)
        for (int i = 0; i < count; i++)
            MPI_Reduce_local(operands + size * i, after + size * (i + 1), 1, type->handle, op->handle);

    write_all(target, before);
    if (call == ACCUMULATE)
        MPI_Accumulate(operands, count, type->handle, rank, size, count, type->handle, op->handle, target->window);
    else if (call == GET_ACCUMULATE)
        MPI_Get_accumulate(operands, count, type->handle, fetched, count, type->handle, rank, size, count, type->handle,
                           op->handle, target->window);
    else
        MPI_Fetch_and_op(operands, fetched, type->handle, rank, size, op->handle, target->window);
    MPI_Win_flush(rank, target->window);

    bool fetched_well = call == ACCUMULATE || memcmp(fetched, before + size, (size_t)size * count) == 0;
    REQUIRE(fetched_well && holds(target, after), "call %d %s wrongly: %s on %d of %s (%d, %d), %d ranks, intrinsic %d",
            call, fetched_well ? "stored" : "fetched", op->name, count, type->name, first, second, target->ring->ranks,
            target->intrinsic);
}

static void compare_and_swap(const struct target *target, const struct type *type, bool equal)
{
    _Alignas(WIDEST) char before[ROOM], after[ROOM], compared[WIDEST], desired[WIDEST], fetched[WIDEST] = {0};
    int size;
    MPI_Type_size(type->handle, &size);
    memset(before, 1, ROOM);
    type->store(before, 1, -5);
    type->store(compared, 0, equal ? -5 : 0);
    type->store(desired, 0, type->kind == LOGICAL ? 0 : -9);
    memcpy(after, before, ROOM);
    if (equal)
        memcpy(after + size, desired, size);

    write_all(target, before);
    MPI_Compare_and_swap(desired, compared, fetched, type->handle, target->ring->right, size, target->window);
    MPI_Win_flush(target->ring->right, target->window);
    REQUIRE(memcmp(fetched, before + size, size) == 0 && holds(target, after),
            "compare-swap of %s, equal %d, %d ranks, intrinsic %d", type->name, equal, target->ring->ranks,
            target->intrinsic);
}

static void try_each_op(const struct target *target, const struct type *type)
{
    /* osc/rdma overlooks the gap inside MPI_SHORT_INT, and takes an array of pairs with gaps for packed, on any BTL. */
    if (type->handle == MPI_SHORT_INT)
        return;
    MPI_Aint start, extent;
    int size;
    MPI_Type_get_extent(type->handle, &start, &extent);
    MPI_Type_size(type->handle, &size);
    for (const struct op *op = ops; op < ops + op_count; op++) {
        if (!(op->kinds & type->kind))
            continue;
        for (enum call call = op->handle == MPI_NO_OP ? GET_ACCUMULATE : ACCUMULATE; call <= FETCH_AND_OP; call++) {
            combine(target, call, type, op, 1, 6, 3);
            combine(target, call, type, op, 1, -5, 2);
            if (call != FETCH_AND_OP && size == extent)
                combine(target, call, type, op, MANY, -4, -2);
        }
    }
    if (type->kind & (INTEGER | WHOLE | LOGICAL | BYTE)) {
        compare_and_swap(target, type, true);
        compare_and_swap(target, type, false);
    }
}

/* The first window gets every type, and each of the other three a sample. */
void test_accumulate(void)
{
    for (int variant = 0; variant < 4; variant++) {
        struct target target;
        open_target(&target, variant < 2 ? &world : &self, variant % 2);
        for (int i = variant; i < type_count; i += variant ? 6 : 1)
            try_each_op(&target, &types[i]);
        close_target(&target);
    }
}

static int64_t take_by_adding(const struct target *target)
{
    int64_t one = 1, ticket;
    MPI_Fetch_and_op(&one, &ticket, MPI_INT64_T, 0, 0, MPI_SUM, target->window);
    MPI_Win_flush(0, target->window);
    return ticket;
}

static int64_t take_by_swapping(const struct target *target)
{
    for (int64_t guess = 0, found;; guess = found) {
        int64_t next = guess + 1;
        MPI_Compare_and_swap(&next, &guess, &found, MPI_INT64_T, 0, 0, target->window);
        MPI_Win_flush(0, target->window);
        if (found == guess)
            return found;
    }
}

/* Every rank, including rank 0, draws tickets from a counter in rank 0. Each ticket must go to exactly one rank. */
static void draw_tickets(bool intrinsic, int64_t (*take)(const struct target *))
{
    enum { EACH = 100 };
    int total = EACH * world.ranks, *drawn = allocate(sizeof(int) * total);
    struct target target;
    open_target(&target, &world, intrinsic);
    MPI_Barrier(world.comm);
    for (int i = 0; i < EACH; i++) {
        int64_t ticket = take(&target);
        REQUIRE(ticket >= 0 && ticket < total, "drew ticket %lld of %d", (long long)ticket, total);
        drawn[ticket]++;
    }
    close_target(&target);
    MPI_Allreduce(MPI_IN_PLACE, drawn, total, MPI_INT, MPI_SUM, world.comm);
    for (int i = 0; i < total; i++)
        REQUIRE(drawn[i] == 1, "ticket %d was drawn %d times, intrinsic %d", i, drawn[i], intrinsic);
    free(drawn);
}

/* All ranks add to the same `count` ints, many times over with no flush between. */
static void pile_up(bool intrinsic, int count)
{
    enum { TIMES = 100 };
    int ones[MANY], sums[MANY];
    struct target target;
    for (int i = 0; i < count; i++)
        ones[i] = 1;
    open_target(&target, &world, intrinsic);
    for (int i = 0; i < TIMES; i++)
        MPI_Accumulate(ones, count, MPI_INT, 0, 0, count, MPI_INT, MPI_SUM, target.window);
    close_target(&target);
    memcpy(sums, target.exposed, sizeof sums);
    for (int i = 0; world.rank == 0 && i < count; i++)
        REQUIRE(sums[i] == TIMES * world.ranks, "sum %d of %d is %d, intrinsic %d", i, count, sums[i], intrinsic);
}

void test_atomics(void)
{
    for (int intrinsic = 0; intrinsic < 2; intrinsic++) {
        draw_tickets(intrinsic, take_by_adding);
        draw_tickets(intrinsic, take_by_swapping);
        pile_up(intrinsic, 1);
        pile_up(intrinsic, MANY);
    }
}
