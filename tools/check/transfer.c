/* Puts and gets in every form, on regions and on the window. The owner fills a span, the worker works on it and on its
 * model alike, and then the two must agree, gaps included. */
#include "check.h"
#include <string.h>
#include <sys/mman.h>

enum { MAX_BATCH = 6, MAX_PIECES = 8, MAX_GAP = 24, SLACK = MAX_PIECES * MAX_GAP, MAX_SKEW = 16 };
enum form { WHOLE, STRIDED, VECTORED };
enum ending { COMPLETION, FLUSH, LOCAL_THEN_FLUSH, ENDINGS };

/* Blocks that lie `stride.remote_stride` apart in `span`, and side by side at `local`. */
struct transfer {
    bool put;
    enum form form;
    struct span span;
    struct btl_stride stride;
    unsigned char *local;
};

/* Transfers that are in flight together, one after another in `span`. */
struct batch {
    struct span span;
    enum ending ending;
    size_t count;
    struct transfer transfers[MAX_BATCH];
    unsigned char *local;
    size_t mapped;
};

static void describe(const struct transfer *transfer, const char *how)
{
    static const char *const forms[] = {"", "strided ", "vectored "};
    const struct span *span = &transfer->span;
    begin(in_window(span) ? WINDOWS : VISIBILITY, "%s%s of %zu x %zu bytes at offset %zu of %s in rank %d, %s",
          forms[transfer->form], transfer->put ? "put" : "get", transfer->stride.count, transfer->stride.block,
          span->offset, memory_name(span->memory), span->rank, how);
}

static const char *ending_name(enum ending ending)
{
    return (const char *[]){"with a completion", "with a flush", "with local completion and a flush"}[ending];
}

/* Half of the batches use pages that are mapped afresh, most often where the last ones were. A registration that
 * outlived its pages would then move the wrong bytes. */
static void draw_batch(struct worker *worker, enum memory memory, bool put, size_t count, struct batch *batch)
{
    uint64_t *random = &worker->random;
    size_t room = run.slice_size - MAX_SKEW, used = 0;
    *batch = (struct batch){.ending = (enum ending)draw_below(random, put ? ENDINGS : LOCAL_THEN_FLUSH)};
    for (; batch->count < count && room - used > SLACK; batch->count++) {
        struct transfer *transfer = &batch->transfers[batch->count];
        *transfer = (struct transfer){.put = put, .form = WHOLE, .span.offset = used};
        if (draw_below(random, 2))
            transfer->form = memory >= WINDOW_ALLOCATED || draw_below(random, 2) ? STRIDED : VECTORED;
        size_t blocks = transfer->form == WHOLE ? 1 : 1 + draw_below(random, MAX_PIECES);
        size_t size = draw_size(random, (room - used - SLACK) / blocks);
        transfer->stride = (struct btl_stride){size, blocks, size, size + draw_below(random, MAX_GAP + 1)};
        transfer->span.size = blocks * transfer->stride.remote_stride;
        used += transfer->span.size;
    }
    batch->span = draw_span(worker, memory, used, 1);
    batch->mapped = draw_below(random, 2) ? used + MAX_SKEW : 0;
    batch->local = batch->mapped ? map_pages(batch->mapped) : worker->buffer;
    size_t skew = draw_below(random, MAX_SKEW);
    for (struct transfer *transfer = batch->transfers; transfer < batch->transfers + batch->count; transfer++) {
        transfer->local = batch->local + skew + transfer->span.offset;
        transfer->span =
            (struct span){batch->span.rank, memory, batch->span.offset + transfer->span.offset, transfer->span.size};
        fill(transfer->local, transfer->span.size, draw(random));
    }
    describe(batch->transfers, "while the owner fills the place");
    span_fill(worker, &batch->span, draw(random));
}

static void batch_end(struct batch *batch)
{
    if (batch->mapped)
        munmap(batch->local, batch->mapped);
}

static unsigned char *model_of(struct worker *worker, const struct batch *batch, const struct transfer *transfer)
{
    return worker->model + (transfer->span.offset - batch->span.offset);
}

static void model_put(struct worker *worker, const struct batch *batch, const struct transfer *put)
{
    for (size_t i = 0; i < put->stride.count; i++)
        memcpy(model_of(worker, batch, put) + i * put->stride.remote_stride, put->local + i * put->stride.block,
               put->stride.block);
}

static void list_pieces(const struct transfer *transfer, struct btl_piece *pieces)
{
    const struct btl_stride *stride = &transfer->stride;
    for (size_t i = 0; i < stride->count; i++)
        pieces[i] = (struct btl_piece){transfer->local + i * stride->block,
                                       address_of(&transfer->span) + i * stride->remote_stride, stride->block};
}

static int post_on_window(btl_context *context, const struct transfer *t, struct btl_completion *completion)
{
    int rank = t->span.rank;
    uint64_t place = address_of(&t->span);
    if (t->form == STRIDED)
        return t->put ? btl_window_put_strided(context, run.window, rank, place, t->local, &t->stride, completion)
                      : btl_window_get_strided(context, run.window, rank, place, t->local, &t->stride, completion);
    return t->put ? btl_window_put(context, run.window, rank, place, t->local, t->stride.block, completion)
                  : btl_window_get(context, run.window, rank, place, t->local, t->stride.block, completion);
}

static int post_on_region(btl_context *context, const struct transfer *t, unsigned flags,
                          struct btl_completion *completion)
{
    btl_endpoint *peer = run.endpoints[t->span.rank];
    uint64_t address = address_of(&t->span);
    const void *key = key_of(&t->span);
    if (t->form == VECTORED) {
        struct btl_piece pieces[MAX_PIECES];
        list_pieces(t, pieces);
        return (t->put ? btl_putv : btl_getv)(context, peer, pieces, t->stride.count, key, flags, completion);
    }
    if (t->form == STRIDED)
        return t->put ? btl_put_strided(context, peer, t->local, &t->stride, address, key, flags, completion)
                      : btl_get_strided(context, peer, t->local, &t->stride, address, key, flags, completion);
    return t->put ? btl_put(context, peer, t->local, t->stride.block, address, key, flags, completion)
                  : btl_get(context, peer, t->local, t->stride.block, address, key, flags, completion);
}

static void post(struct worker *worker, const struct transfer *transfer, enum ending ending,
                 struct btl_completion *completion)
{
    btl_context *context = worker->context;
    describe(transfer, ending_name(ending));
    if (ending == FLUSH)
        completion = NULL;
    if (in_window(&transfer->span)) {
        bool blocking = ending == LOCAL_THEN_FLUSH || (!transfer->put && draw_below(&worker->random, 4) == 0);
        must(post_on_window(context, transfer, blocking ? BTL_BLOCKING : completion));
        return;
    }
    unsigned flags = ending == LOCAL_THEN_FLUSH ? BTL_LOCAL : 0;
    bool at_once = transfer->form == WHOLE && draw_below(&worker->random, 4) == 0;
    int result = at_once ? post_on_region(context, transfer, flags | BTL_NOW, completion) : -EAGAIN;
    if (result == -EAGAIN || result == -EMSGSIZE)
        POST(context, post_on_region(context, transfer, flags, completion));
    else
        must(result);
}

static void flush(struct worker *worker, const struct span *span)
{
    bool all = draw_below(&worker->random, 4) == 0;
    if (in_window(span))
        must(btl_window_quiet(worker->context, run.window, all ? BTL_ANY_RANK : span->rank));
    else
        must(btl_flush(worker->context, all ? NULL : run.endpoints[span->rank]));
}

static void run_batch(struct worker *worker, struct batch *batch)
{
    struct btl_completion completion = {0};
    must(btl_hold(worker->context, &completion));
    for (size_t i = 0; i < batch->count; i++)
        post(worker, &batch->transfers[i], batch->ending, &completion);
    must(btl_release(worker->context, &completion));
    await_completion(worker->context, &completion);
    for (size_t i = 0; batch->ending == LOCAL_THEN_FLUSH && i < batch->count; i++)
        memset(batch->transfers[i].local, 0, batch->transfers[i].span.size);
    if (batch->ending != COMPLETION)
        flush(worker, &batch->span);
}

/* Asks the owner about the whole span, which is usually enough. After a mismatch, further questions find the transfer
 * that caused it. */
static void verify_puts(struct worker *worker, const struct batch *batch, const char *how)
{
    bool right = span_holds(worker, &batch->span, worker->model);
    for (const struct transfer *put = batch->transfers; !right && put < batch->transfers + batch->count; put++) {
        describe(put, how);
        if (!span_holds(worker, &put->span, model_of(worker, batch, put)))
            fail("it has completed, but the target holds other bytes");
    }
    VERIFY(right, "it, or one posted with it, completed before the target could see the bytes");
}

void exercise_put(struct worker *worker, enum memory memory)
{
    struct batch batch;
    draw_batch(worker, memory, true, 1 + draw_below(&worker->random, MAX_BATCH), &batch);
    for (size_t i = 0; i < batch.count; i++)
        model_put(worker, &batch, &batch.transfers[i]);
    run_batch(worker, &batch);
    verify_puts(worker, &batch, ending_name(batch.ending));
    batch_end(&batch);
}

void exercise_get(struct worker *worker, enum memory memory)
{
    struct batch batch;
    draw_batch(worker, memory, false, 1 + draw_below(&worker->random, MAX_BATCH), &batch);
    run_batch(worker, &batch);
    for (const struct transfer *get = batch.transfers; get < batch.transfers + batch.count; get++) {
        describe(get, ending_name(batch.ending));
        for (size_t i = 0; i < get->stride.count; i++)
            verify_bytes(get->local + i * get->stride.block,
                         model_of(worker, &batch, get) + i * get->stride.remote_stride, get->stride.block);
    }
    batch_end(&batch);
}

/* A short put after a fence must win over the long one before it, although the two may travel in different ways. */
void exercise_fence(struct worker *worker, enum memory memory)
{
    struct batch batch;
    draw_batch(worker, memory, true, 1, &batch);
    unsigned char bytes[64];
    struct transfer *first = batch.transfers, second = {.put = true, .span = first->span, .local = bytes};
    size_t size = first->stride.block < sizeof bytes ? first->stride.block : sizeof bytes;
    second.stride = (struct btl_stride){size, 1, size, size};
    second.span.offset += first->stride.block - size;
    fill(bytes, size, draw(&worker->random));
    model_put(worker, &batch, first);
    model_put(worker, &batch, &second);

    post(worker, first, FLUSH, NULL);
    must(in_window(&batch.span) ? btl_window_fence(worker->context, run.window, batch.span.rank)
                                : btl_fence(worker->context, run.endpoints[batch.span.rank]));
    post(worker, &second, FLUSH, NULL);
    flush(worker, &batch.span);
    verify_puts(worker, &batch, "with a fence, a second put over its end, and a flush");
    batch_end(&batch);
}

void exercise_notify(struct worker *worker, enum memory memory)
{
    struct batch batch;
    draw_batch(worker, memory, true, 1, &batch);
    struct transfer *put = batch.transfers;
    if (draw_below(&worker->random, 8) == 0)
        put->stride.count = 0;
    describe(put, "with a notification");
    model_put(worker, &batch, put);
    struct btl_piece pieces[MAX_PIECES];
    list_pieces(put, pieces);
    uint64_t value = digest(worker->model, batch.span.size);
    struct btl_completion completion = {0};
    POST(worker->context, btl_put_notify(worker->context, run.endpoints[put->span.rank], pieces, put->stride.count,
                                         key_of(&put->span), tag_of(NOTICE, worker->index), value, 0, &completion));
    await_completion(worker->context, &completion);
    span_await_notice(worker, &batch.span);
    batch_end(&batch);
}
