/* Put and get: of one element, contiguous, with a signal, and strided. */
#include "atomics.h"

/* Whether the call waits until its local buffer is the caller's again, or leaves that to the next quiet. */
#define WAITS BTL_BLOCKING
#define LATER NULL

/* memmove may store a word twice, and the second store would undo what a PE that has seen the first writes there. */
static ALWAYS_INLINE void copy(void *to, const void *from, size_t size)
{
    if (size == sizeof(uint64_t))
        memmove(to, from, sizeof(uint64_t));
    else if (size == sizeof(uint32_t))
        memmove(to, from, sizeof(uint32_t));
    else if (size == sizeof(uint16_t))
        memmove(to, from, sizeof(uint16_t));
    else
        memmove(to, from, size);
}

static NOINLINE void move_far(const char *call, shmem_ctx_t ctx, bool writes, const void *remote, void *local,
                              size_t size, int pe, struct btl_completion *how)
{
    if (size == 0)
        return;
    struct place place = place_of(call, remote, size, pe, writes ? WRITES : READS);
    if (!place.window) {
        memmove(local, remote, size);
        return;
    }
    must(writes ? btl_window_put(context_of(ctx), place.window, pe, place.offset, local, size, how)
                : btl_window_get(context_of(ctx), place.window, pe, place.offset, local, size, how));
}

static NOINLINE void put(void *dest, const void *source, size_t size, int pe, shmem_ctx_t ctx, const char *call,
                         struct btl_completion *how)
{
    char *near = near_address(dest, size, pe = world_pe(call, ctx, pe));
    if (!near) {
        move_far(call, ctx, true, dest, (void *)source, size, pe, how);
    } else if (likely(size)) {
        copy(near, source, size);
        wake_if_asleep(call, pe);
    }
}

static NOINLINE void get(void *dest, const void *source, size_t size, int pe, shmem_ctx_t ctx, const char *call,
                         struct btl_completion *how)
{
    const char *near = near_address(source, size, pe = world_pe(call, ctx, pe));
    if (!near)
        move_far(call, ctx, false, source, dest, size, pe, how);
    else if (likely(size))
        copy(dest, near, size);
    atomic_thread_fence(memory_order_acquire);
}

static void put_signal(void *dest, const void *source, size_t size, uint64_t *word, uint64_t value, int op, int pe,
                       shmem_ctx_t ctx, const char *call, struct btl_completion *how)
{
    int target = world_pe(call, ctx, pe), status = 0;
    if (unlikely(op != SHMEM_SIGNAL_SET && op != SHMEM_SIGNAL_ADD)) {
        enter(call);
        die("%d is neither SHMEM_SIGNAL_SET nor SHMEM_SIGNAL_ADD", op);
    }
    put(dest, source, size, pe, ctx, call, how);
    while (size && !near_address(dest, size, target) &&
           (status = btl_window_fence(context_of(ctx), runtime.heap.window, target)) == -EAGAIN)
        must(btl_progress(context_of(ctx)));
    must(status);
    do_signal(call, ctx, word, op == SHMEM_SIGNAL_ADD ? BTL_ADD : BTL_SWAP, value, pe);
}

/* A strided transfer. The strides and the block count elements. */
struct blocks {
    size_t element, block, count;
    ptrdiff_t dest_stride, source_stride;
};

/* The library takes only strides that go forward, so any others go block by block. */
static void move_strided(const char *call, shmem_ctx_t ctx, bool writes, char *dest, const char *source,
                         struct blocks blocks, int pe)
{
    size_t size = bytes_of(blocks.block, blocks.element);
    ptrdiff_t dest_step = blocks.dest_stride * (ptrdiff_t)blocks.element;
    ptrdiff_t source_step = blocks.source_stride * (ptrdiff_t)blocks.element;
    const char *remote = writes ? dest : source;
    int target = world_pe(call, ctx, pe);
    if (size == 0 || blocks.count == 0)
        return;
    if (near_address(remote, size, target) || constants_at(remote, size) || dest_step < (ptrdiff_t)size ||
        source_step < (ptrdiff_t)size) {
        for (ptrdiff_t i = 0; i < (ptrdiff_t)blocks.count; i++)
            (writes ? put : get)(dest + i * dest_step, source + i * source_step, size, pe, ctx, call, WAITS);
        return;
    }
    struct btl_stride stride = {size, blocks.count, (size_t)(writes ? source_step : dest_step),
                                (size_t)(writes ? dest_step : source_step)};
    size_t extent = bytes_of(stride.count - 1, stride.remote_stride);
    struct place place =
        place_of(call, remote, extent < SIZE_MAX - size ? extent + size : SIZE_MAX, target, writes ? WRITES : READS);
    must(writes ? btl_window_put_strided(context_of(ctx), place.window, target, place.offset, source, &stride, WAITS)
                : btl_window_get_strided(context_of(ctx), place.window, target, place.offset, dest, &stride, WAITS));
}

// clang-format off
// NOLINTBEGIN(bugprone-macro-parentheses): a type cannot stand in parentheses
#define DEFINE_SIGNAL(name, T, size, how) \
    DEFINE_BOTH(void, name, \
                (T *dest, const T *source, size_t nelems, uint64_t *sig_addr, uint64_t signal, int sig_op, int pe), \
                put_signal(dest, source, bytes_of(nelems, size), sig_addr, signal, sig_op, pe, ctx, CALL, how))
#define DEFINE_MOVE(name, move, T, size, how) \
    DEFINE_BOTH(void, name, (T *dest, const T *source, size_t nelems, int pe), \
                move(dest, source, bytes_of(nelems, size), pe, ctx, CALL, how))
#define DEFINE_CONTIGUOUS(put_name, get_name, T, size) \
    DEFINE_MOVE(put_name, put, T, size, WAITS) DEFINE_MOVE(put_name##_nbi, put, T, size, LATER) \
    DEFINE_MOVE(get_name, get, T, size, WAITS) DEFINE_MOVE(get_name##_nbi, get, T, size, LATER) \
    DEFINE_SIGNAL(put_name##_signal, T, size, WAITS) DEFINE_SIGNAL(put_name##_signal_nbi, T, size, LATER)

#define STRIDED(writes, size, block, count) \
    move_strided(CALL, ctx, writes, (char *)dest, (const char *)source, (struct blocks){size, block, count, dst, sst}, pe)
#define DEFINE_STRIDED(plain, blocked, writes, T, size) \
    DEFINE_BOTH(void, plain, (T *dest, const T *source, ptrdiff_t dst, ptrdiff_t sst, size_t nelems, int pe), \
                STRIDED(writes, size, 1, nelems)) \
    DEFINE_BOTH(void, blocked, \
                (T *dest, const T *source, ptrdiff_t dst, ptrdiff_t sst, size_t bsize, size_t nblocks, int pe), \
                STRIDED(writes, size, bsize, nblocks))

/* The far halves stand apart, so that the near ones need no stack. */
#define DEFINE_ELEMENT(name, T) \
    static NOINLINE void name##_put_far(T *dest, T value, int pe, shmem_ctx_t ctx, const char *call) \
    { \
        move_far(call, ctx, true, dest, &value, sizeof value, pe, WAITS); \
    } \
    static NOINLINE T name##_get_far(const T *source, int pe, shmem_ctx_t ctx, const char *call) \
    { \
        T value; \
        move_far(call, ctx, false, source, &value, sizeof value, pe, WAITS); \
        return value; \
    } \
    DEFINE_BOTH(void, name##_p, (T *dest, T value, int pe), \
                volatile T *near = (void *)near_address(dest, sizeof value, pe = world_pe(CALL, ctx, pe)); \
                if (!near) { \
                    name##_put_far(dest, value, pe, ctx, CALL); \
                    return; \
                } \
                *near = value; \
                wake_if_asleep(CALL, pe)) \
    DEFINE_BOTH(T, name##_g, (const T *source, int pe), \
                const volatile T *near = (void *)near_address(source, sizeof(T), pe = world_pe(CALL, ctx, pe)); \
                if (!near) \
                    return name##_get_far(source, pe, ctx, CALL); \
                T value = *near; \
                atomic_thread_fence(memory_order_acquire); \
                return value)

#define DEFINE_TYPED(name, T, a) \
    DEFINE_ELEMENT(name, T) DEFINE_CONTIGUOUS(name##_put, name##_get, T, sizeof(T)) \
    DEFINE_STRIDED(name##_iput, name##_ibput, true, T, sizeof(T)) \
    DEFINE_STRIDED(name##_iget, name##_ibget, false, T, sizeof(T))
#define DEFINE_SIZED(bits) \
    DEFINE_CONTIGUOUS(put##bits, get##bits, void, (bits) / 8) \
    DEFINE_STRIDED(iput##bits, ibput##bits, true, void, (bits) / 8) \
    DEFINE_STRIDED(iget##bits, ibget##bits, false, void, (bits) / 8)

BTLSHMEM_RMA(DEFINE_TYPED, _)
BTLSHMEM_BITS(DEFINE_SIZED)
DEFINE_CONTIGUOUS(putmem, getmem, void, 1)
// NOLINTEND(bugprone-macro-parentheses)
// clang-format on
