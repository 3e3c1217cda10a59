/* A chain with every kind of task, round the ring of ranks. With `mine` for a rank's own elements:
 *
 *   it sends mine, and receives the previous rank's as `first`;
 *   it sends (first op mine) op mine, and receives `second`;
 *   it puts mine, and then mine op mine, into the next rank's memory. */
#include "check.h"

enum { MAX_RUNS = 3 };

struct ring {
    enum btl_type type;
    enum btl_op op;
    size_t count, size;
    void *mine, *first, *second, *sum;
};

static btl_chain *build(struct ring *ring)
{
    int next = neighbour(1), previous = neighbour(-1);
    struct span there = slice_of(run.info.rank, 0, next, ALLOCATED);
    struct btl_block block = {address_of(&there), key_of(&there)};
    btl_chain *chain;
    must(btl_chain_create(run.info.team, 1, &chain));
    void **buffers[] = {&ring->mine, &ring->first, &ring->second, &ring->sum};
    for (size_t i = 0; i < COUNT_OF(buffers); i++)
        must(btl_chain_buffer(chain, ring->size + 1, buffers[i]));
    size_t half = ring->size / 2;
    struct iovec halves[] = {{ring->mine, half}, {(char *)ring->mine + half, ring->size - half}};
    struct btl_calc sum = {ring->op, ring->type, ring->count, ring->sum, ring->first, ring->mine};
    struct btl_calc again = {ring->op, ring->type, ring->count, NULL, ring->sum, ring->mine};
    struct btl_calc twice = {ring->op, ring->type, ring->count, NULL, ring->mine, ring->mine};

    must(btl_chain_notify(chain, previous)); /* it may overwrite what it put last time */
    must(btl_chain_send(chain, next, halves, COUNT_OF(halves)));
    must(btl_chain_wait(chain, next, NULL, 1));
    must(btl_chain_wait(chain, previous, &(struct iovec){ring->first, ring->size}, 1));
    must(btl_chain_calc(chain, &sum));
    must(btl_chain_calc_send(chain, &again, next));
    must(btl_chain_put(chain, next, halves, COUNT_OF(halves), &block, 0));
    must(btl_chain_calc_put(chain, &twice, next, &block, ring->size));
    must(btl_chain_wait(chain, previous, &(struct iovec){ring->second, ring->size}, 1));
    must(btl_chain_wait(chain, previous, NULL, 2));
    return chain;
}

static void fill_as(int distance, void *data, const struct ring *ring, uint64_t seed)
{
    fill_elements(data, ring->count, ring->type, ring->op, mix(seed, (uint64_t)neighbour(distance)));
}

static void verify_run(struct worker *worker, const struct ring *ring, uint64_t seed)
{
    struct span here = slice_of(neighbour(-1), 0, run.info.rank, ALLOCATED);
    unsigned char *theirs = worker->buffer, *model = worker->model;
    fill_as(-1, theirs, ring, seed);
    verify_bytes(ring->first, theirs, ring->size);
    verify_bytes(local_bytes(&here), theirs, ring->size);

    fill_as(-2, model, ring, seed);
    combine(model, theirs, ring->count, ring->type, ring->op);
    combine(model, theirs, ring->count, ring->type, ring->op);
    verify_bytes(ring->second, model, ring->size);

    combine(theirs, theirs, ring->count, ring->type, ring->op);
    verify_bytes(local_bytes(&here) + ring->size, theirs, ring->size);
}

void exercise_chain(struct worker *worker, uint64_t *shared)
{
    struct ring ring = {.type = (enum btl_type)draw_below(shared, BTL_DOUBLE + 1)};
    ring.op = draw_op(shared, ring.type, BTL_PRODUCT);
    ring.count = draw_size(shared, run.slice_size / 2) / type_size(ring.type);
    ring.size = ring.count * type_size(ring.type);
    begin(CHAINS, "a chain round the ring with %s on %zu of %s", op_name(ring.op), ring.count, type_name(ring.type));
    btl_chain *chain = build(&ring);
    for (size_t runs = 1 + draw_below(shared, MAX_RUNS); runs > 0; runs--) {
        uint64_t seed = draw(shared);
        fill_as(0, ring.mine, &ring, seed);
        struct btl_completion completion = {0};
        must(btl_chain_start(chain, &completion));
        await_completion(run.info.context, &completion);
        verify_run(worker, &ring, seed);
    }
    must(btl_chain_destroy(chain));
}
