/* Every atomic on every type, and promise 4: atomics on one location are atomic with each other. */
#include "support/harness.h"
#include <stdlib.h>
#include <string.h>

enum { VALUES = 6, COMPARE_SWAP = BTL_SWAP + 1, CASES = 2 * VALUES * VALUES * (COMPARE_SWAP + 1) };

union value {
    int32_t i32;
    uint32_t u32;
    int64_t i64;
    uint64_t u64;
    float f32;
    double f64;
};

static bool is_real(enum btl_type type)
{
    return type == BTL_FLOAT || type == BTL_DOUBLE;
}

static size_t width_of(enum btl_type type)
{
    return type == BTL_INT32 || type == BTL_UINT32 || type == BTL_FLOAT ? 4 : 8;
}

static union value edge_value(enum btl_type type, int index)
{
    static const double reals[VALUES] = {0, 1.5, -2.25, 1e30, -1e-30, 16777217};
    static const uint64_t wide[VALUES] = {0, 1, UINT64_MAX, INT64_MAX, 1ULL << 63, 0x12345678ffffffff};
    static const uint32_t narrow[VALUES] = {0, 1, UINT32_MAX, INT32_MAX, 1U << 31, 0x1234ffff};
    union value value = {.u64 = 0};
    if (type == BTL_FLOAT)
        value.f32 = (float)reals[index];
    else if (type == BTL_DOUBLE)
        value.f64 = reals[index];
    else if (width_of(type) == 4)
        value.u32 = narrow[index];
    else
        value.u64 = wide[index];
    return value;
}

static bool is_less(enum btl_type type, union value a, union value b)
{
    switch (type) {
    case BTL_INT32:
        return a.i32 < b.i32;
    case BTL_UINT32:
        return a.u32 < b.u32;
    case BTL_INT64:
        return a.i64 < b.i64;
    case BTL_FLOAT:
        return a.f32 < b.f32;
    case BTL_DOUBLE:
        return a.f64 < b.f64;
    default:
        return a.u64 < b.u64;
    }
}

static union value sum_of(enum btl_type type, union value a, union value b)
{
    if (type == BTL_FLOAT)
        a.f32 += b.f32;
    else if (type == BTL_DOUBLE)
        a.f64 += b.f64;
    else if (width_of(type) == 4)
        a.u32 += b.u32;
    else
        a.u64 += b.u64;
    return a;
}

/* What compare-swap stores; its operand is the expected value. */
static const union value desired = {.u64 = 0x5a5a5a5a5a5a5a5a};

static union value model(int op, enum btl_type type, union value old, union value operand)
{
    switch (op) {
    case BTL_ADD:
        return sum_of(type, old, operand);
    case BTL_AND:
        return (union value){.u64 = old.u64 & operand.u64};
    case BTL_OR:
        return (union value){.u64 = old.u64 | operand.u64};
    case BTL_XOR:
        return (union value){.u64 = old.u64 ^ operand.u64};
    case BTL_MIN:
        return is_less(type, operand, old) ? operand : old;
    case BTL_MAX:
        return is_less(type, old, operand) ? operand : old;
    case BTL_SWAP:
        return operand;
    default:
        return old.u64 == operand.u64 ? desired : old;
    }
}

struct trial {
    int op;
    bool fetches, exists;
    union value old, operand;
};

static struct trial trial_of(enum btl_type type, int number)
{
    int op = number / (2 * VALUES * VALUES);
    bool for_integers = op == BTL_AND || op == BTL_OR || op == BTL_XOR || op == COMPARE_SWAP;
    return (struct trial){op, number / (VALUES * VALUES) % 2, !(for_integers && is_real(type)),
                          edge_value(type, number % VALUES), edge_value(type, number / VALUES % VALUES)};
}

static int post_trial(struct trial trial, enum btl_type type, btl_endpoint *to, void *result, uint64_t address,
                      const void *key)
{
    if (trial.op == COMPARE_SWAP)
        return btl_compare_swap(me.context, to, type, &trial.operand, &desired, result, address, key, 0, NULL);
    return btl_atomic(me.context, to, trial.op, type, &trial.operand, result, address, key, 0, NULL);
}

/* Cells and results lie side by side, so that an access that is too wide spoils a neighbour. */
static void try_type(const struct exposed *exposed, int target, enum btl_type type)
{
    size_t width = width_of(type);
    unsigned char results[CASES * 8] = {0};
    const struct remote *remote = &exposed->remotes[target];
    for (int i = 0; i < CASES; i++) {
        struct trial trial = trial_of(type, i);
        memcpy(exposed->memory + i * width, &trial.old, width);
    }
    barrier();
    for (int i = CASES - 1; i >= 0; i--) {
        struct trial trial = trial_of(type, i);
        void *result = trial.fetches ? results + i * width : NULL;
        int status;
        UNTIL((status = post_trial(trial, type, me.peers[target], result, remote->address + i * width, remote->key)) !=
              -EAGAIN);
        CHECK_EQ(status, trial.exists ? 0 : -ENOTSUP);
    }
    MUST(btl_flush(me.context, NULL));
    barrier();
    for (int i = 0; i < CASES; i++) {
        struct trial trial = trial_of(type, i);
        union value expected = trial.exists ? model(trial.op, type, trial.old, trial.operand) : trial.old;
        CHECK_THAT(memcmp(exposed->memory + i * width, &expected, width) == 0, "type %d, op %d, case %d: wrong value",
                   type, trial.op, i);
        CHECK_THAT(trial.fetches && trial.exists ? memcmp(results + i * width, &trial.old, width) == 0
                                                 : all_zero(results + i * width, width),
                   "type %d, op %d, case %d: wrong result", type, trial.op, i);
    }
}

static void try_everything(void)
{
    for (enum memory kind = HEAP_MEMORY; kind <= ALLOCATED_MEMORY; kind++) {
        struct exposed exposed = expose(CASES * 8, BTL_ATOMIC, kind);
        for (enum btl_type type = BTL_INT32; type <= BTL_DOUBLE; type++) {
            try_type(&exposed, !me.rank, type);
            if (kind == HEAP_MEMORY)
                try_type(&exposed, me.rank, type);
        }
        withdraw(&exposed);
    }
}

Test(atomics, every_operation_by_the_cpu)
{
    RUN_RANKS(try_everything, .params = "atomics=cpu");
}

Test(atomics, every_operation_by_the_provider_where_it_can)
{
    RUN_RANKS(try_everything, .params = "atomics=native");
}

enum { ADDS = 300 };

struct cells {
    uint64_t tickets;
    uint32_t swapped;
    float real;
};

static void increment_by_compare_swap(uint64_t address, const void *key)
{
    for (uint32_t guess = 0, found;; guess = found) {
        uint32_t next = guess + 1;
        RETRY(btl_compare_swap(me.context, me.peers[0], BTL_UINT32, &guess, &next, &found, address, key, 0, NULL));
        MUST(btl_flush(me.context, me.peers[0]));
        if (found == guess)
            return;
    }
}

static void contend(void)
{
    atomic_char *taken = me.scratch;
    for (enum memory kind = HEAP_MEMORY; kind <= ALLOCATED_MEMORY; kind++, taken += ADDS * me.ranks) {
        struct exposed exposed = expose(sizeof(struct cells), BTL_ATOMIC, kind);
        uint64_t at = exposed.remotes[0].address, one = 1, tickets[ADDS];
        const void *key = exposed.remotes[0].key;
        for (int i = 0; i < ADDS; i++) {
            RETRY(btl_atomic(me.context, me.peers[0], BTL_ADD, BTL_UINT64, &one, &tickets[i], at, key, 0, NULL));
            RETRY(btl_atomic(me.context, me.peers[0], BTL_ADD, BTL_FLOAT, &(float){0.5F}, NULL,
                             at + offsetof(struct cells, real), key, 0, NULL));
            if (i % 30 == 0)
                increment_by_compare_swap(at + offsetof(struct cells, swapped), key);
        }
        MUST(btl_flush(me.context, NULL));
        for (int i = 0; i < ADDS; i++)
            CHECK(tickets[i] < (uint64_t)ADDS * me.ranks && taken[tickets[i]]++ == 0);
        barrier();
        if (me.rank == 0) {
            const struct cells *cells = (void *)exposed.memory;
            CHECK_EQ(cells->tickets, ADDS * me.ranks);
            CHECK_EQ(cells->swapped, ADDS / 30 * me.ranks);
            CHECK_EQ(cells->real * 2, ADDS * me.ranks);
        }
        withdraw(&exposed);
    }
}

/* Three ranks contend: the owner of the memory, a peer on the local link and a peer on the fabric. Their `atomics`
 * parameters disagree, and their operations must still be atomic with each other. */
Test(atomics, the_cpus_are_atomic_across_links)
{
    RUN_RANKS(contend, .ranks = 3, .rank_params = {"atomics=cpu local=on", "local=on", "atomics=native local=off"},
              .with_fabric = true);
}

Test(atomics, the_providers_are_atomic_across_links)
{
    RUN_RANKS(contend, .ranks = 3, .rank_params = {"atomics=native local=on", "atomics=cpu local=on", "local=off"},
              .with_fabric = true);
}

Test(atomics, are_atomic_by_default)
{
    RUN_RANKS(contend, .ranks = 3);
}

RANKS_TEST(atomics, misaligned_and_unknown_ones_are_refused, .ranks = 2)
{
    struct exposed exposed = expose(64, BTL_ATOMIC, HEAP_MEMORY);
    uint64_t at = exposed.next->address, one = 1;
    const void *key = exposed.next->key;
    REFUSED(btl_atomic(me.context, me.next, BTL_ADD, BTL_UINT64, &one, NULL, at + 4, key, 0, NULL), -EINVAL, "align");
    REFUSED(btl_atomic(me.context, me.next, BTL_ADD, BTL_FLOAT, &one, NULL, at + 2, key, 0, NULL), -EINVAL, "align");
    REFUSED(btl_compare_swap(me.context, me.next, BTL_INT32, &one, &one, NULL, at + 1, key, 0, NULL), -EINVAL, "align");
    static const int pairs[][2] = {{BTL_PRODUCT, BTL_INT64}, {BTL_ADD, BTL_INT16}, {99, BTL_INT64}, {BTL_ADD, 99}};
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        int status = btl_atomic(me.context, me.next, pairs[i][0], pairs[i][1], &one, NULL, at, key, 0, NULL);
        CHECK_THAT(status == -EINVAL || status == -ENOTSUP, "pair %zu gave %d", i, status);
    }
    RETRY(btl_atomic(me.context, me.next, BTL_ADD, BTL_UINT64, &one, NULL, at, key, BTL_NOW, NULL));
    MUST(btl_flush(me.context, NULL));
    barrier();
    CHECK(*(uint64_t *)exposed.memory == 1 && all_zero(exposed.memory + 8, 56));
    withdraw(&exposed);
}

/* A revocable region always uses the CPU's atomics, which gives this test a region of that method. */
RANKS_TEST(atomics, regions_of_different_methods_cannot_overlap, .ranks = 1, .params = "atomics=native")
{
    static uint64_t cells[8];
    if (!(me.attributes.features & BTL_NATIVE_ATOMICS))
        SKIP("this provider has no atomics");
    btl_region *native, *other;
    MUST(btl_register(me.module, cells, 32, BTL_ATOMIC_64, &native));
    REFUSED(btl_register(me.module, cells + 3, 16, BTL_ATOMIC_64 | BTL_REVOCABLE, &other), -EEXIST, "atomics");
    MUST(btl_register(me.module, cells + 4, 16, BTL_ATOMIC_64 | BTL_REVOCABLE, &other));
    MUST(btl_deregister(native));
    MUST(btl_register(me.module, cells + 3, 16, BTL_ATOMIC_64 | BTL_REVOCABLE, &other));
}
