/* What only windows have: a put to every rank, and a put with a signal. */
#include "check.h"

enum { SAMPLES = 3 };

void exercise_put_all(struct worker *worker, enum memory memory)
{
    struct span span = draw_span(worker, memory, draw_size(&worker->random, run.slice_size), 1);
    begin(WINDOWS, "btl_window_put_all of %zu bytes at offset %zu of %s", span.size, span.offset, memory_name(memory));
    fill(worker->buffer, span.size, draw(&worker->random));
    struct btl_completion completion = {0};
    must(btl_window_put_all(worker->context, run.window, address_of(&span), worker->buffer, span.size, &completion));
    await_completion(worker->context, &completion);
    for (int i = 0; i < SAMPLES; i++) {
        span.rank = (int)draw_below(&worker->random, (size_t)run.info.ranks);
        VERIFY(span_holds(worker, &span, worker->buffer), "it has completed, but rank %d holds other bytes", span.rank);
    }
}

/* Each rank signals the next, and looks at what the previous one put as soon as its own signal has come. */
void exercise_signal(struct worker *worker, uint64_t *shared)
{
    static uint64_t signals[MEMORIES];
    enum memory memory = draw_below(shared, 2) ? WINDOW_ALLOCATED : WINDOW_OWN;
    enum btl_op op = draw_below(shared, 2) ? BTL_ADD : BTL_SWAP;
    size_t size = draw_size(shared, run.slice_size);
    uint64_t seed = draw(shared), expected = ++signals[memory];
    struct span there = slice_of(run.info.rank, 0, neighbour(1), memory);
    struct span here = slice_of(neighbour(-1), 0, run.info.rank, memory);
    struct span signal = {there.rank, memory, offsetof(struct arena, signal), sizeof expected};

    begin(WINDOWS, "btl_window_put_signal (%s) of %zu bytes in %s, from rank %d and to rank %d", op_name(op), size,
          memory_name(memory), neighbour(-1), there.rank);
    fill(worker->buffer, size, seed + (uint64_t)run.info.rank);
    must(btl_window_prepare(worker->context, run.window, there.rank, address_of(&there), size));
    must(btl_window_put_signal(worker->context, run.window, there.rank, address_of(&there), worker->buffer, size,
                               address_of(&signal), op, op == BTL_ADD ? 1 : expected, NULL));
    must(btl_window_wait_until(worker->context, run.window, local_bytes(&signal), BTL_UINT64, BTL_EQ, &expected,
                               PATIENCE_SECONDS * 1000));
    fill(worker->model, size, seed + (uint64_t)neighbour(-1));
    verify_bytes(local_bytes(&here), worker->model, size);
    must(btl_window_quiet(worker->context, run.window, there.rank));
}
