/* The deprecated names, each as the call that has replaced it. */
#include "runtime.h"

// clang-format off
// NOLINTBEGIN(bugprone-macro-parentheses): a type cannot stand in parentheses
#define FORWARD(result, name, parameters, call) DEFINE_AS(result, name, parameters) { return call; }
#define FORWARD_VOID(name, parameters, call) DEFINE_AS(void, name, parameters) { call; }

FORWARD_VOID(start_pes, (int npes), ((void)npes, runtime.pes ? (void)0 : pshmem_init()))
FORWARD(int, _my_pe, (void), pshmem_my_pe())
FORWARD(int, _num_pes, (void), pshmem_n_pes())
FORWARD(void *, shmalloc, (size_t size), pshmem_malloc(size))
FORWARD(void *, shmemalign, (size_t alignment, size_t size), pshmem_align(alignment, size))
FORWARD(void *, shrealloc, (void *ptr, size_t size), pshmem_realloc(ptr, size))
FORWARD_VOID(shfree, (void *ptr), pshmem_free(ptr))
FORWARD(long, shmem_swap, (long *dest, long value, int pe), pshmem_long_atomic_swap(dest, value, pe))
FORWARD_VOID(shmem_wait, (long *ivar, long cmp_value), pshmem_long_wait_until(ivar, SHMEM_CMP_NE, cmp_value))
FORWARD_VOID(shmem_wait_until, (long *ivar, int cmp, long cmp_value), pshmem_long_wait_until(ivar, cmp, cmp_value))

/* Caches are coherent wherever we run, so these have nothing to do. */
FORWARD_VOID(shmem_clear_cache_inv, (void), (void)0)
FORWARD_VOID(shmem_set_cache_inv, (void), (void)0)
FORWARD_VOID(shmem_udcflush, (void), (void)0)
FORWARD_VOID(shmem_clear_cache_line_inv, (void *dest), (void)dest)
FORWARD_VOID(shmem_set_cache_line_inv, (void *dest), (void)dest)
FORWARD_VOID(shmem_udcflush_line, (void *dest), (void)dest)

#define FORWARD_AMO(name, T, a) \
    FORWARD_VOID(shmem_##name##_add, (T *dest, T value, int pe), pshmem_##name##_atomic_add(dest, value, pe)) \
    FORWARD(T, shmem_##name##_fadd, (T *dest, T value, int pe), pshmem_##name##_atomic_fetch_add(dest, value, pe)) \
    FORWARD_VOID(shmem_##name##_inc, (T *dest, int pe), pshmem_##name##_atomic_inc(dest, pe)) \
    FORWARD(T, shmem_##name##_finc, (T *dest, int pe), pshmem_##name##_atomic_fetch_inc(dest, pe)) \
    FORWARD(T, shmem_##name##_cswap, (T *dest, T cond, T value, int pe), \
            pshmem_##name##_atomic_compare_swap(dest, cond, value, pe))
#define FORWARD_EXTENDED(name, T, a) \
    FORWARD(T, shmem_##name##_fetch, (const T *source, int pe), pshmem_##name##_atomic_fetch(source, pe)) \
    FORWARD_VOID(shmem_##name##_set, (T *dest, T value, int pe), pshmem_##name##_atomic_set(dest, value, pe)) \
    FORWARD(T, shmem_##name##_swap, (T *dest, T value, int pe), pshmem_##name##_atomic_swap(dest, value, pe))
#define FORWARD_WAIT(name, T, a) \
    FORWARD_VOID(shmem_##name##_wait, (T *ivar, T cmp_value), pshmem_##name##_wait_until(ivar, SHMEM_CMP_NE, cmp_value))

BTLSHMEM_SIGNED(FORWARD_AMO, _)
BTLSHMEM_OLD_EXTENDED(FORWARD_EXTENDED, _)
BTLSHMEM_WAIT(FORWARD_WAIT, _)
// NOLINTEND(bugprone-macro-parentheses)
// clang-format on
