/* Puts, gets and atomics on a window. */
#include "atomics/atomics.h"
#include "window/window.h"

/* Repeats `call` while it returns -EAGAIN, and makes progress in between. */
#define RETRY(status, context, call)                                                           \
    while (((status) = (call)) == -EAGAIN && ((status) = context_wait_for_room(context)) == 0) \
    continue

/* The completion that a call uses: the caller's, or `own` if the caller passed BTL_BLOCKING. */
struct block {
    struct btl_completion own, *completion;
};

static struct btl_completion *begin(struct block *block, struct btl_completion *completion)
{
    block->own = (struct btl_completion){0};
    return block->completion = completion == BTL_BLOCKING ? &block->own : completion;
}

static int end(struct btl_context *context, struct block *block, int status)
{
    return block->completion == &block->own && context ? context_finish_blocking(context, &block->own, status) : status;
}

static int move_to(struct btl_context *context, const struct spot *spot, bool writes, void *local, size_t size,
                   bool blocks, struct btl_completion *completion)
{
    unsigned flags = blocks && writes ? BTL_LOCAL | BTL_COPIED : 0;
    struct piece piece = {writes, flags, local, size, spot->address, spot->key, {completion, NULL}};
    int status;
    if (!local && size)
        return fail(-EINVAL, "%s is NULL", writes ? "source" : "target");
    RETRY(status, context, rdma_move_slowly(context, spot->endpoint, &piece));
    return status;
}

static NOINLINE int move_slowly(struct btl_context *context, struct btl_window *window, int rank, uint64_t place,
                                void *local, size_t size, struct btl_completion *completion, bool writes)
{
    struct spot spot;
    struct block block;
    int status = window_locate(context, window, rank, place, size, &spot);
    if (status == 0)
        status =
            end(context, &block,
                move_to(context, &spot, writes, local, size, completion == BTL_BLOCKING, begin(&block, completion)));
    return set_error_in(writes ? "btl_window_put" : "btl_window_get", status);
}

static ALWAYS_INLINE bool move_at_once(struct btl_context *context, struct btl_window *window, int rank, uint64_t place,
                                       void *local, size_t size, struct btl_completion *completion, bool writes)
{
    struct spot spot;
    return likely(context && window && local && window_locate_known(window, rank, place, size, &spot)) &&
           rdma_move_at_once(context, spot.endpoint, writes, local, size, spot.address, spot.key,
                             completion == BTL_BLOCKING ? NULL : completion, completion == BTL_BLOCKING && !writes);
}

static NOINLINE int put_any(btl_context *context, btl_window *window, int rank, uint64_t place, void *source,
                            size_t size, struct btl_completion *completion)
{
    if (move_at_once(context, window, rank, place, source, size, completion, true))
        return 0;
    return move_slowly(context, window, rank, place, source, size, completion, true);
}

/* The commonest put is one word with no completion. With those as constants, it needs few registers and no call. */
int btl_window_put(btl_context *context, btl_window *window, int rank, uint64_t place, const void *source, size_t size,
                   struct btl_completion *completion)
{
    if (size == sizeof(uint64_t) && (!completion || completion == BTL_BLOCKING) &&
        move_at_once(context, window, rank, place, (void *)source, sizeof(uint64_t), NULL, true))
        return 0;
    return put_any(context, window, rank, place, (void *)source, size, completion);
}

int btl_window_get(btl_context *context, btl_window *window, int rank, uint64_t place, void *target, size_t size,
                   struct btl_completion *completion)
{
    if (move_at_once(context, window, rank, place, target, size, completion, false))
        return 0;
    return move_slowly(context, window, rank, place, target, size, completion, false);
}

static int move_strided(struct btl_context *context, struct btl_window *window, int rank, uint64_t place, void *local,
                        const struct btl_stride *stride, struct btl_completion *completion, bool writes)
{
    struct spot spot;
    struct block block;
    int status = stride ? window_locate(context, window, rank, place, 0, &spot) : fail(-EINVAL, "stride is NULL");
    if (status < 0)
        return status;
    unsigned flags = completion == BTL_BLOCKING ? BTL_LOCAL : 0;
    completion = begin(&block, completion);
    RETRY(status, context,
          writes ? btl_put_strided(context, spot.endpoint, local, stride, spot.address, spot.key, flags, completion)
                 : btl_get_strided(context, spot.endpoint, local, stride, spot.address, spot.key, 0, completion));
    return end(context, &block, status);
}

int btl_window_put_strided(btl_context *context, btl_window *window, int rank, uint64_t place, const void *source,
                           const struct btl_stride *stride, struct btl_completion *completion)
{
    return set_error(move_strided(context, window, rank, place, (void *)source, stride, completion, true));
}

int btl_window_get_strided(btl_context *context, btl_window *window, int rank, uint64_t place, void *target,
                           const struct btl_stride *stride, struct btl_completion *completion)
{
    return set_error(move_strided(context, window, rank, place, target, stride, completion, false));
}

/* A call of several operations holds its completion until all are posted. From here on an error goes to the completion,
 * since earlier operations may be in flight. */
static struct btl_completion *begin_several(struct btl_context *context, struct block *block,
                                            struct btl_completion *completion)
{
    if (begin(block, completion))
        btl_hold(context, block->completion);
    return block->completion;
}

static int end_several(struct btl_context *context, struct block *block, int status)
{
    struct btl_completion *completion = block->completion;
    if (!completion)
        return status;
    enum hold hold = lock_take(&context->lock);
    completion_release(&context->worker, completion, status);
    lock_leave(&context->lock, hold);
    return end(context, block, 0);
}

int btl_window_put_all(btl_context *context, btl_window *window, uint64_t place, const void *source, size_t size,
                       struct btl_completion *completion)
{
    REQUIRE_GIVEN(window);
    REQUIRE(source || !size, "source is NULL");
    struct spot spot;
    struct block block;
    struct saved_error first = {0};
    int ranks = (int)window->ranks, status = 0;
    for (int rank = 0; rank < ranks && status == 0; rank++)
        status = window_locate(context, window, rank, place, size, &spot);
    if (status < 0)
        return set_error(status);
    bool blocks = completion == BTL_BLOCKING;
    completion = begin_several(context, &block, completion);
    /* Each rank starts at its neighbour, so that not all start at rank 0. A failed rank does not stop the loop. */
    for (int i = 1; i <= ranks; i++) {
        if ((status = window_locate(context, window, (window->team->rank + i) % ranks, place, size, &spot)) == 0)
            status = move_to(context, &spot, true, (void *)source, size, blocks, completion);
        error_save_first(&first, status);
    }
    return set_error(end_several(context, &block, error_take(&first)));
}

int btl_window_put_signal(btl_context *context, btl_window *window, int rank, uint64_t place, const void *source,
                          size_t size, uint64_t signal, enum btl_op op, uint64_t value,
                          struct btl_completion *completion)
{
    REQUIRE(op == BTL_SWAP || op == BTL_ADD, "op is neither BTL_SWAP nor BTL_ADD");
    REQUIRE(source || !size, "source is NULL");
    struct spot data, word;
    struct block block;
    int status = window_locate(context, window, rank, place, size, &data);
    if (status < 0 || (status = window_locate(context, window, rank, signal, sizeof value, &word)) < 0 ||
        (status = endpoint_check(data.endpoint)) < 0)
        return set_error(status);
    REQUIRE(word.address % sizeof value == 0, "the signal is misaligned: it must stand at a multiple of 8");

    bool blocks = completion == BTL_BLOCKING;
    completion = begin_several(context, &block, completion);
    if ((status = move_to(context, &data, true, (void *)source, size, blocks, completion)) == 0)
        RETRY(status, context, btl_fence(context, data.endpoint));
    if (status == 0)
        RETRY(status, context,
              btl_atomic(context, word.endpoint, op, BTL_UINT64, &value, NULL, word.address, word.key,
                         blocks ? BTL_LOCAL : 0, completion));
    return set_error(end_several(context, &block, status));
}

/* A blocking atomic that does not fetch has nothing to wait for: its operand is free on return. */
static NOINLINE int atomic_slowly(struct btl_context *context, struct btl_window *window, int rank, uint64_t place,
                                  enum btl_op op, enum btl_type type, const void *expected, const void *operand,
                                  void *result, struct btl_completion *completion)
{
    struct spot spot;
    struct block block;
    int status = window_locate(context, window, rank, place, atomic_size(type), &spot);
    if (status < 0)
        return status;
    completion = begin(&block, completion == BTL_BLOCKING && !result ? NULL : completion);
    RETRY(status, context,
          expected
              ? btl_compare_swap(context, spot.endpoint, type, expected, operand, result, spot.address, spot.key, 0,
                                 completion)
              : btl_atomic(context, spot.endpoint, op, type, operand, result, spot.address, spot.key, 0, completion));
    return end(context, &block, status);
}

static NOINLINE int atomic_any(btl_context *context, btl_window *window, int rank, uint64_t place, enum btl_op op,
                               enum btl_type type, const void *operand, void *result, struct btl_completion *completion)
{
    return set_error_in("btl_window_atomic",
                        atomic_slowly(context, window, rank, place, op, type, NULL, operand, result, completion));
}

int btl_window_atomic(btl_context *context, btl_window *window, int rank, uint64_t place, enum btl_op op,
                      enum btl_type type, const void *operand, void *result, struct btl_completion *completion)
{
    struct spot spot;
    if (atomic_is_wide_addition(op, type) && (!completion || completion == BTL_BLOCKING) && context && window &&
        operand && window_locate_known(window, rank, place, sizeof(uint64_t), &spot) &&
        atomic_add_at_once(context, spot.endpoint, operand, result, spot.address, spot.key, NULL, completion && result))
        return 0;
    return atomic_any(context, window, rank, place, op, type, operand, result, completion);
}

int btl_window_compare_swap(btl_context *context, btl_window *window, int rank, uint64_t place, enum btl_type type,
                            const void *expected, const void *desired, void *result, struct btl_completion *completion)
{
    REQUIRE_GIVEN(expected);
    return set_error(
        atomic_slowly(context, window, rank, place, BTL_SWAP, type, expected, desired, result, completion));
}

/* An OR with no bits leaves the element as it is, and every link has one. */
int btl_window_atomic_read(btl_context *context, btl_window *window, int rank, uint64_t place, enum btl_type type,
                           void *result, struct btl_completion *completion)
{
    REQUIRE_GIVEN(result);
    enum btl_type bits = type == BTL_FLOAT ? BTL_UINT32 : type == BTL_DOUBLE ? BTL_UINT64 : type;
    return set_error(
        atomic_slowly(context, window, rank, place, BTL_OR, bits, NULL, &(uint64_t){0}, result, completion));
}
