/* Accumulates, fetch-and-op and compare-swap: each operation on each type, and then all ranks on one counter. */
#include "cases.h"
#include <complex.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* WHOLE is an integer that has no logical operations, and TEXT has only those that every type has. */
enum kind { INTEGER = 1, WHOLE = 2, REAL = 4, COMPLEX = 8, LOGICAL = 16, BYTE = 32, PAIR = 64, TEXT = 128, ANY = 255 };
enum { MANY = 37, WIDEST = 32, ROOM = (MANY + 2) * WIDEST };

/* Each defines a function that stores a small number, of either sign, as element `index` of an array. */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define STORE(name, type, expression)                           \
    static void store_##name(void *array, int index, int value) \
    {                                                           \
        ((type *)array)[index] = (type)(expression);            \
    }
#define STORE_PAIR(name, first_type, second_type)               \
    static void store_##name(void *array, int index, int value) \
    {                                                           \
        struct {                                                \
            first_type first;                                   \
            second_type second;                                 \
        } *pairs = array;                                       \
        int half = value / 2;                                   \
        pairs[index].first = (first_type)half;                  \
        pairs[index].second = (second_type)value;               \
    }
/* NOLINTEND(bugprone-macro-parentheses) */
STORE(8, int8_t, value)
STORE(16, int16_t, value)
STORE(32, int32_t, value)
STORE(64, int64_t, value)
STORE(long, long, value)
STORE(float, float, value)
STORE(double, double, value)
STORE(long_double, long double, value)
STORE(float_complex, float complex, value + (value + 1) * I)
STORE(double_complex, double complex, value + (value + 1) * I)
STORE(long_complex, long double complex, value + (value + 1) * I)
STORE(bool, bool, value)
STORE(logical, int, value != 0)
STORE_PAIR(2int, int, int)
STORE_PAIR(2float, float, float)
STORE_PAIR(2double, double, double)
STORE_PAIR(long_int, long, int)
STORE_PAIR(float_int, float, int)
STORE_PAIR(double_int, double, int)
STORE_PAIR(long_double_int, long double, int)

#define NAMED(handle) #handle, handle

/* MPI_SHORT_INT is missing because osc/rdma overlooks the gap inside it, on any BTL. */
static const struct type {
    const char *name;
    MPI_Datatype handle;
    enum kind kind;
    void (*store)(void *array, int index, int value);
} types[] = {
    {NAMED(MPI_INT8_T), INTEGER, store_8},
    {NAMED(MPI_UINT8_T), INTEGER, store_8},
    {NAMED(MPI_INT16_T), INTEGER, store_16},
    {NAMED(MPI_UINT16_T), INTEGER, store_16},
    {NAMED(MPI_INT32_T), INTEGER, store_32},
    {NAMED(MPI_UINT32_T), INTEGER, store_32},
    {NAMED(MPI_INT64_T), INTEGER, store_64},
    {NAMED(MPI_UINT64_T), INTEGER, store_64},
    {NAMED(MPI_SIGNED_CHAR), INTEGER, store_8},
    {NAMED(MPI_UNSIGNED_CHAR), INTEGER, store_8},
    {NAMED(MPI_SHORT), INTEGER, store_16},
    {NAMED(MPI_UNSIGNED_SHORT), INTEGER, store_16},
    {NAMED(MPI_INT), INTEGER, store_32},
    {NAMED(MPI_UNSIGNED), INTEGER, store_32},
    {NAMED(MPI_LONG), INTEGER, store_long},
    {NAMED(MPI_UNSIGNED_LONG), INTEGER, store_long},
    {NAMED(MPI_LONG_LONG), INTEGER, store_64},
    {NAMED(MPI_UNSIGNED_LONG_LONG), INTEGER, store_64},
    {NAMED(MPI_AINT), WHOLE, store_long},
    {NAMED(MPI_OFFSET), WHOLE, store_64},
    {NAMED(MPI_COUNT), WHOLE, store_64},
    {NAMED(MPI_INTEGER), WHOLE, store_32},
    {NAMED(MPI_INTEGER1), WHOLE, store_8},
    {NAMED(MPI_INTEGER2), WHOLE, store_16},
    {NAMED(MPI_INTEGER4), WHOLE, store_32},
    {NAMED(MPI_INTEGER8), WHOLE, store_64},
    {NAMED(MPI_FLOAT), REAL, store_float},
    {NAMED(MPI_DOUBLE), REAL, store_double},
    {NAMED(MPI_LONG_DOUBLE), REAL, store_long_double},
    {NAMED(MPI_REAL), REAL, store_float},
    {NAMED(MPI_REAL4), REAL, store_float},
    {NAMED(MPI_REAL8), REAL, store_double},
    {NAMED(MPI_DOUBLE_PRECISION), REAL, store_double},
    {NAMED(MPI_C_FLOAT_COMPLEX), COMPLEX, store_float_complex},
    {NAMED(MPI_C_DOUBLE_COMPLEX), COMPLEX, store_double_complex},
    {NAMED(MPI_C_LONG_DOUBLE_COMPLEX), COMPLEX, store_long_complex},
    {NAMED(MPI_CXX_FLOAT_COMPLEX), COMPLEX, store_float_complex},
    {NAMED(MPI_CXX_DOUBLE_COMPLEX), COMPLEX, store_double_complex},
    {NAMED(MPI_CXX_LONG_DOUBLE_COMPLEX), COMPLEX, store_long_complex},
    {NAMED(MPI_COMPLEX), COMPLEX, store_float_complex},
    {NAMED(MPI_COMPLEX8), COMPLEX, store_float_complex},
    {NAMED(MPI_COMPLEX16), COMPLEX, store_double_complex},
    {NAMED(MPI_DOUBLE_COMPLEX), COMPLEX, store_double_complex},
    {NAMED(MPI_C_BOOL), LOGICAL, store_bool},
    {NAMED(MPI_CXX_BOOL), LOGICAL, store_bool},
    {NAMED(MPI_LOGICAL), LOGICAL, store_logical},
    {NAMED(MPI_BYTE), BYTE, store_8},
    {NAMED(MPI_CHAR), TEXT, store_8},
    {NAMED(MPI_WCHAR), TEXT, store_32},
    {NAMED(MPI_CHARACTER), TEXT, store_8},
    {NAMED(MPI_2INT), PAIR, store_2int},
    {NAMED(MPI_2INTEGER), PAIR, store_2int},
    {NAMED(MPI_2REAL), PAIR, store_2float},
    {NAMED(MPI_2DOUBLE_PRECISION), PAIR, store_2double},
    {NAMED(MPI_FLOAT_INT), PAIR, store_float_int},
    {NAMED(MPI_LONG_INT), PAIR, store_long_int},
    {NAMED(MPI_DOUBLE_INT), PAIR, store_double_int},
    {NAMED(MPI_LONG_DOUBLE_INT), PAIR, store_long_double_int},
};

static const struct op {
    const char *name;
    MPI_Op handle;
    unsigned kinds;
} ops[] = {
    {NAMED(MPI_SUM), INTEGER | WHOLE | REAL | COMPLEX},
    {NAMED(MPI_PROD), INTEGER | WHOLE | REAL | COMPLEX},
    {NAMED(MPI_MIN), INTEGER | WHOLE | REAL},
    {NAMED(MPI_MAX), INTEGER | WHOLE | REAL},
    {NAMED(MPI_LAND), INTEGER | LOGICAL},
    {NAMED(MPI_LOR), INTEGER | LOGICAL},
    {NAMED(MPI_LXOR), INTEGER | LOGICAL},
    {NAMED(MPI_BAND), INTEGER | WHOLE | BYTE},
    {NAMED(MPI_BOR), INTEGER | WHOLE | BYTE},
    {NAMED(MPI_BXOR), INTEGER | WHOLE | BYTE},
    {NAMED(MPI_MINLOC), PAIR},
    {NAMED(MPI_MAXLOC), PAIR},
    {NAMED(MPI_REPLACE), ANY},
    {NAMED(MPI_NO_OP), ANY},
};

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
    /* osc/rdma takes an array of pairs with gaps for packed, on any BTL. */
    MPI_Aint start, extent;
    int size;
    MPI_Type_get_extent(type->handle, &start, &extent);
    MPI_Type_size(type->handle, &size);
    for (const struct op *op = ops; op < ops + LENGTH(ops); op++) {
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
        for (int i = variant; i < LENGTH(types); i += variant ? 6 : 1)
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
