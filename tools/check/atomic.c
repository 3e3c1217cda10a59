/* Atomics: each operation against the model on cells of one's own, and counters that all ranks fight over. */
#include "check.h"
#include <stdlib.h>
#include <string.h>

enum { CELLS = 4, STEPS = 6, TICKETS = 8 };

static const enum btl_type counter_types[COUNTERS] = {BTL_UINT64, BTL_UINT32, BTL_DOUBLE};

/* For each rank, memory and counter: how many tickets we drew, and their sum. */
static _Atomic uint64_t (*tallies)[MEMORIES][COUNTERS][2];

struct atomic {
    struct span cell;
    enum btl_type type;
    enum btl_op op;
    bool compares;
    uint64_t operand, expected, result; /* room for an element each */
};

static int try_atomic(btl_context *context, struct atomic *a, void *result, struct btl_completion *completion)
{
    int rank = a->cell.rank;
    uint64_t address = address_of(&a->cell);
    if (in_window(&a->cell))
        return a->compares ? btl_window_compare_swap(context, run.window, rank, address, a->type, &a->expected,
                                                     &a->operand, result, completion)
                           : btl_window_atomic(context, run.window, rank, address, a->op, a->type, &a->operand, result,
                                               completion);
    return a->compares ? btl_compare_swap(context, run.endpoints[rank], a->type, &a->expected, &a->operand, result,
                                          address, key_of(&a->cell), 0, completion)
                       : btl_atomic(context, run.endpoints[rank], a->op, a->type, &a->operand, result, address,
                                    key_of(&a->cell), 0, completion);
}

static void describe(const struct atomic *atomic)
{
    begin(in_window(&atomic->cell) ? WINDOWS : ATOMICITY, "atomic %s on the %s at offset %zu of %s in rank %d",
          atomic->compares ? "compare and swap" : op_name(atomic->op), type_name(atomic->type), atomic->cell.offset,
          memory_name(atomic->cell.memory), atomic->cell.rank);
}

static void post(struct worker *worker, struct atomic *atomic, bool fetch, struct btl_completion *completion)
{
    describe(atomic);
    POST(worker->context, try_atomic(worker->context, atomic, fetch ? &atomic->result : NULL, completion));
}

static void step(struct worker *worker, struct atomic *atomic, unsigned char *model, bool first)
{
    uint64_t *random = &worker->random;
    enum btl_type type = atomic->type;
    atomic->op = first ? BTL_SWAP : draw_op(random, type, BTL_SWAP);
    atomic->compares = !first && !is_real(type) && draw_below(random, 4) == 0;
    fill_elements(&atomic->operand, 1, type, atomic->op, draw(random));
    memcpy(&atomic->expected, draw_below(random, 2) ? (void *)model : &atomic->operand, type_size(type));

    bool fetch = draw_below(random, 4) != 0;
    struct btl_completion completion = {0};
    post(worker, atomic, fetch, &completion);
    await_completion(worker->context, &completion);
    if (fetch)
        verify_bytes(&atomic->result, model, type_size(type));
    if (first || (atomic->compares && memcmp(model, &atomic->expected, type_size(type)) == 0))
        memcpy(model, &atomic->operand, type_size(type));
    else if (!atomic->compares)
        combine(model, &atomic->operand, 1, type, atomic->op);
}

/* Runs a series of atomics on one cell. The first is a swap, since the cell's random bytes may be no sensible float.
 * The cells around it must stay as they were. */
void exercise_atomics(struct worker *worker, enum memory memory)
{
    struct atomic atomic = {.type =
                                (enum btl_type)(BTL_INT32 + draw_below(&worker->random, BTL_DOUBLE - BTL_INT32 + 1))};
    size_t size = type_size(atomic.type), offset = size * draw_below(&worker->random, CELLS);
    struct span span = draw_span(worker, memory, CELLS * size, size);
    atomic.cell = (struct span){span.rank, memory, span.offset + offset, size};
    describe(&atomic);
    span_fill(worker, &span, draw(&worker->random));
    for (int i = 0; i < STEPS; i++)
        step(worker, &atomic, worker->model + offset, i == 0);
    VERIFY(span_holds(worker, &span, worker->model), "it has completed, but the target holds other bytes");
}

static void tally(const struct atomic *atomic, size_t counter)
{
    _Atomic uint64_t *ours = tallies[atomic->cell.rank][atomic->cell.memory][counter];
    ours[0]++;
    ours[1] += (uint64_t)load_number(&atomic->result, atomic->type);
}

/* Draws tickets by adding 1, and then tries for one more by compare and swap. */
void exercise_counters(struct worker *worker, enum memory memory, int rank)
{
    size_t counter = draw_below(&worker->random, COUNTERS);
    enum btl_type type = counter_types[counter];
    struct span cell = {rank, memory, offsetof(struct arena, counters) + counter * sizeof(uint64_t), type_size(type)};
    struct atomic adds[TICKETS], swap = {.cell = cell, .type = type, .compares = true};
    struct btl_completion completion = {0};
    for (int i = 0; i < TICKETS; i++) {
        adds[i] = (struct atomic){.cell = cell, .type = type, .op = BTL_ADD};
        store_number(&adds[i].operand, type, 1);
        post(worker, &adds[i], true, &completion);
    }
    await_completion(worker->context, &completion);
    int64_t highest = -1;
    for (int i = 0; i < TICKETS; i++) {
        int64_t ticket = load_number(&adds[i].result, type);
        for (int j = 0; j < i; j++)
            VERIFY(adds[j].result != adds[i].result, "two additions both fetched %lld", (long long)ticket);
        highest = ticket > highest ? ticket : highest;
        tally(&adds[i], counter);
    }
    if (is_real(type))
        return;
    store_number(&swap.expected, type, highest + 1);
    store_number(&swap.operand, type, highest + 2);
    post(worker, &swap, true, &completion);
    await_completion(worker->context, &completion);
    if (swap.result == swap.expected)
        tally(&swap, counter);
}

/* If N tickets were drawn atomically, the counter is N and they were 0 to N - 1. */
void atomics_audit(void)
{
    uint64_t(*sums)[MEMORIES][COUNTERS][2] = allocate((size_t)run.info.ranks, sizeof *sums);
    memcpy(sums, tallies, (size_t)run.info.ranks * sizeof *sums);
    add_up(&sums[0][0][0][0], (size_t)run.info.ranks * sizeof *sums / sizeof(uint64_t));
    for (enum memory memory = 0; memory < MEMORIES; memory++) {
        for (size_t counter = 0; counter < COUNTERS; counter++) {
            const uint64_t *all = sums[run.info.rank][memory][counter];
            begin(ATOMICITY, "%llu increments of one %s in %s", (unsigned long long)all[0],
                  type_name(counter_types[counter]), memory_name(memory));
            int64_t value = load_number(&run.arenas[memory]->counters[counter], counter_types[counter]);
            VERIFY((uint64_t)value == all[0], "it holds %lld", (long long)value);
            VERIFY(all[1] == all[0] * (all[0] - 1) / 2, "they did not each fetch a different value");
        }
    }
    free(sums);
}

void atomics_start(void)
{
    tallies = allocate((size_t)run.info.ranks, sizeof *tallies);
}
