/* The declarations of all calls. shmem.h and pshmem.h each include this file, with their own BTLSHMEM_NAME. */

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

// clang-format off
// NOLINTBEGIN(bugprone-macro-parentheses): a type cannot stand in parentheses
#define BTLSHMEM_CALL(result, name, parameters) result BTLSHMEM_NAME(shmem_##name) parameters;
/* A call, and its form with a context. */
#define BTLSHMEM_BOTH(result, name, parameters) \
    BTLSHMEM_CALL(result, name, parameters) BTLSHMEM_CALL(result, ctx_##name, (shmem_ctx_t ctx, BTLSHMEM_LIST parameters))

/* Set-up and queries. */
BTLSHMEM_CALL(void, init, (void))
BTLSHMEM_CALL(int, init_thread, (int requested, int *provided))
BTLSHMEM_CALL(void, finalize, (void))
BTLSHMEM_CALL(__attribute__((__noreturn__)) void, global_exit, (int status))
BTLSHMEM_CALL(int, my_pe, (void))
BTLSHMEM_CALL(int, n_pes, (void))
BTLSHMEM_CALL(void, query_thread, (int *provided))
BTLSHMEM_CALL(void, query_initialized, (int *initialized))
BTLSHMEM_CALL(int, pe_accessible, (int pe))
BTLSHMEM_CALL(int, addr_accessible, (const void *addr, int pe))
BTLSHMEM_CALL(void *, ptr, (const void *dest, int pe))
BTLSHMEM_CALL(void, info_get_version, (int *major, int *minor))
BTLSHMEM_CALL(void, info_get_name, (char *name))
BTLSHMEM_CALL(void, pcontrol, (int level, ...))

/* The symmetric heap. */
BTLSHMEM_CALL(void *, malloc, (size_t size))
BTLSHMEM_CALL(void *, malloc_with_hints, (size_t size, long hints))
BTLSHMEM_CALL(void *, calloc, (size_t count, size_t size))
BTLSHMEM_CALL(void *, align, (size_t alignment, size_t size))
BTLSHMEM_CALL(void *, realloc, (void *ptr, size_t size))
BTLSHMEM_CALL(void, free, (void *ptr))

/* Teams and contexts. */
BTLSHMEM_CALL(int, team_my_pe, (shmem_team_t team))
BTLSHMEM_CALL(int, team_n_pes, (shmem_team_t team))
BTLSHMEM_CALL(int, team_get_config, (shmem_team_t team, long config_mask, shmem_team_config_t *config))
BTLSHMEM_CALL(int, team_translate_pe, (shmem_team_t src_team, int src_pe, shmem_team_t dest_team))
BTLSHMEM_CALL(int, team_split_strided, (shmem_team_t parent_team, int start, int stride, int size,
                                        const shmem_team_config_t *config, long config_mask, shmem_team_t *new_team))
BTLSHMEM_CALL(int, team_split_2d, (shmem_team_t parent_team, int xrange,
                                   const shmem_team_config_t *xaxis_config, long xaxis_mask, shmem_team_t *xaxis_team,
                                   const shmem_team_config_t *yaxis_config, long yaxis_mask, shmem_team_t *yaxis_team))
BTLSHMEM_CALL(void, team_destroy, (shmem_team_t team))
BTLSHMEM_CALL(void *, team_ptr, (shmem_team_t team, const void *dest, int pe))
BTLSHMEM_CALL(int, team_create_ctx, (shmem_team_t team, long options, shmem_ctx_t *ctx))
BTLSHMEM_CALL(int, ctx_create, (long options, shmem_ctx_t *ctx))
BTLSHMEM_CALL(void, ctx_destroy, (shmem_ctx_t ctx))
BTLSHMEM_CALL(int, ctx_get_team, (shmem_ctx_t ctx, shmem_team_t *team))

/* Order and completion. */
BTLSHMEM_CALL(void, fence, (void))
BTLSHMEM_CALL(void, ctx_fence, (shmem_ctx_t ctx))
BTLSHMEM_CALL(void, quiet, (void))
BTLSHMEM_CALL(void, ctx_quiet, (shmem_ctx_t ctx))
BTLSHMEM_BOTH(void, pe_quiet, (const int *target_pes, size_t npes))

/* Put and get. */
#define BTLSHMEM_DECLARE_CONTIGUOUS(put, get, T) \
    BTLSHMEM_BOTH(void, put, (T *dest, const T *source, size_t nelems, int pe)) \
    BTLSHMEM_BOTH(void, get, (T *dest, const T *source, size_t nelems, int pe)) \
    BTLSHMEM_BOTH(void, put##_nbi, (T *dest, const T *source, size_t nelems, int pe)) \
    BTLSHMEM_BOTH(void, get##_nbi, (T *dest, const T *source, size_t nelems, int pe)) \
    BTLSHMEM_BOTH(void, put##_signal, \
                  (T *dest, const T *source, size_t nelems, uint64_t *sig_addr, uint64_t signal, int sig_op, int pe)) \
    BTLSHMEM_BOTH(void, put##_signal_nbi, \
                  (T *dest, const T *source, size_t nelems, uint64_t *sig_addr, uint64_t signal, int sig_op, int pe))
#define BTLSHMEM_DECLARE_STRIDED(plain, blocked, T) \
    BTLSHMEM_BOTH(void, plain, (T *dest, const T *source, ptrdiff_t dst, ptrdiff_t sst, size_t nelems, int pe)) \
    BTLSHMEM_BOTH(void, blocked, \
                  (T *dest, const T *source, ptrdiff_t dst, ptrdiff_t sst, size_t bsize, size_t nblocks, int pe))
#define BTLSHMEM_DECLARE_RMA(name, T, a) \
    BTLSHMEM_BOTH(void, name##_p, (T *dest, T value, int pe)) \
    BTLSHMEM_BOTH(T, name##_g, (const T *source, int pe)) \
    BTLSHMEM_DECLARE_CONTIGUOUS(name##_put, name##_get, T) \
    BTLSHMEM_DECLARE_STRIDED(name##_iput, name##_ibput, T) BTLSHMEM_DECLARE_STRIDED(name##_iget, name##_ibget, T)
#define BTLSHMEM_DECLARE_SIZED(bits) \
    BTLSHMEM_DECLARE_CONTIGUOUS(put##bits, get##bits, void) \
    BTLSHMEM_DECLARE_STRIDED(iput##bits, ibput##bits, void) BTLSHMEM_DECLARE_STRIDED(iget##bits, ibget##bits, void)
BTLSHMEM_RMA(BTLSHMEM_DECLARE_RMA, _)
BTLSHMEM_BITS(BTLSHMEM_DECLARE_SIZED)
BTLSHMEM_DECLARE_CONTIGUOUS(putmem, getmem, void)

/* Signals. */
BTLSHMEM_BOTH(void, signal_add, (uint64_t *sig_addr, uint64_t signal, int pe))
BTLSHMEM_BOTH(void, signal_set, (uint64_t *sig_addr, uint64_t signal, int pe))
BTLSHMEM_CALL(uint64_t, signal_fetch, (const uint64_t *sig_addr))
BTLSHMEM_CALL(uint64_t, signal_wait_until, (uint64_t *sig_addr, int cmp, uint64_t cmp_value))

/* Atomics. */
#define BTLSHMEM_DECLARE_UPDATE(name, T, op) \
    BTLSHMEM_BOTH(void, name##_atomic##op, (T *dest, T value, int pe)) \
    BTLSHMEM_BOTH(T, name##_atomic_fetch##op, (T *dest, T value, int pe)) \
    BTLSHMEM_BOTH(void, name##_atomic_fetch##op##_nbi, (T *fetch, T *dest, T value, int pe))
#define BTLSHMEM_DECLARE_AMO(name, T, a) \
    BTLSHMEM_DECLARE_UPDATE(name, T, _add) \
    BTLSHMEM_BOTH(void, name##_atomic_inc, (T *dest, int pe)) \
    BTLSHMEM_BOTH(T, name##_atomic_fetch_inc, (T *dest, int pe)) \
    BTLSHMEM_BOTH(void, name##_atomic_fetch_inc_nbi, (T *fetch, T *dest, int pe)) \
    BTLSHMEM_BOTH(T, name##_atomic_compare_swap, (T *dest, T cond, T value, int pe)) \
    BTLSHMEM_BOTH(void, name##_atomic_compare_swap_nbi, (T *fetch, T *dest, T cond, T value, int pe))
#define BTLSHMEM_DECLARE_EXTENDED(name, T, a) \
    BTLSHMEM_BOTH(T, name##_atomic_fetch, (const T *source, int pe)) \
    BTLSHMEM_BOTH(void, name##_atomic_fetch_nbi, (T *fetch, const T *source, int pe)) \
    BTLSHMEM_BOTH(void, name##_atomic_set, (T *dest, T value, int pe)) \
    BTLSHMEM_BOTH(T, name##_atomic_swap, (T *dest, T value, int pe)) \
    BTLSHMEM_BOTH(void, name##_atomic_swap_nbi, (T *fetch, T *dest, T value, int pe))
BTLSHMEM_AMO(BTLSHMEM_DECLARE_AMO, _)
BTLSHMEM_EXTENDED(BTLSHMEM_DECLARE_EXTENDED, _)
BTLSHMEM_BITWISE(BTLSHMEM_DECLARE_UPDATE, _and)
BTLSHMEM_BITWISE(BTLSHMEM_DECLARE_UPDATE, _or)
BTLSHMEM_BITWISE(BTLSHMEM_DECLARE_UPDATE, _xor)

/* Waits and tests. `V` is the type of the values to compare with. */
#define BTLSHMEM_DECLARE_MANY(name, all_result, form, T, V) \
    BTLSHMEM_CALL(all_result, name##_all##form, (T *ivars, size_t nelems, const int *status, int cmp, V cmp_value)) \
    BTLSHMEM_CALL(size_t, name##_any##form, (T *ivars, size_t nelems, const int *status, int cmp, V cmp_value)) \
    BTLSHMEM_CALL(size_t, name##_some##form, \
                  (T *ivars, size_t nelems, size_t *indices, const int *status, int cmp, V cmp_value))
#define BTLSHMEM_DECLARE_WAIT(name, T, a) \
    BTLSHMEM_CALL(void, name##_wait_until, (T *ivar, int cmp, T cmp_value)) \
    BTLSHMEM_CALL(int, name##_test, (T *ivar, int cmp, T cmp_value)) \
    BTLSHMEM_DECLARE_MANY(name##_wait_until, void, , T, T) \
    BTLSHMEM_DECLARE_MANY(name##_wait_until, void, _vector, T, const T *) \
    BTLSHMEM_DECLARE_MANY(name##_test, int, , T, T) \
    BTLSHMEM_DECLARE_MANY(name##_test, int, _vector, T, const T *)
BTLSHMEM_WAIT(BTLSHMEM_DECLARE_WAIT, _)

/* Locks. */
BTLSHMEM_CALL(void, set_lock, (long *lock))
BTLSHMEM_CALL(int, test_lock, (long *lock))
BTLSHMEM_CALL(void, clear_lock, (long *lock))

/* Collectives on teams. */
BTLSHMEM_CALL(void, barrier_all, (void))
BTLSHMEM_CALL(void, sync_all, (void))
BTLSHMEM_CALL(int, team_sync, (shmem_team_t team))
#define BTLSHMEM_DECLARE_MOVING(before, after, T) \
    BTLSHMEM_CALL(int, before##broadcast##after, (shmem_team_t team, T *dest, const T *source, size_t nelems, int PE_root)) \
    BTLSHMEM_CALL(int, before##collect##after, (shmem_team_t team, T *dest, const T *source, size_t nelems)) \
    BTLSHMEM_CALL(int, before##fcollect##after, (shmem_team_t team, T *dest, const T *source, size_t nelems)) \
    BTLSHMEM_CALL(int, before##alltoall##after, (shmem_team_t team, T *dest, const T *source, size_t nelems)) \
    BTLSHMEM_CALL(int, before##alltoalls##after, \
                  (shmem_team_t team, T *dest, const T *source, ptrdiff_t dst, ptrdiff_t sst, size_t nelems))
#define BTLSHMEM_DECLARE_TYPED_MOVING(name, T, a) BTLSHMEM_DECLARE_MOVING(name##_, , T)
BTLSHMEM_RMA(BTLSHMEM_DECLARE_TYPED_MOVING, _)
BTLSHMEM_DECLARE_MOVING(, mem, void)

/* Reductions, on teams and on active sets, and scans. */
#define BTLSHMEM_DECLARE_COMBINING(name, T, what) \
    BTLSHMEM_CALL(int, name##what, (shmem_team_t team, T *dest, const T *source, size_t nreduce))
#define BTLSHMEM_DECLARE_REDUCTION(name, T, op) \
    BTLSHMEM_DECLARE_COMBINING(name, T, op##_reduce) \
    BTLSHMEM_CALL(void, name##op##_to_all, (T *dest, const T *source, int nreduce, int PE_start, int logPE_stride, \
                                            int PE_size, T *pWrk, long *pSync))
BTLSHMEM_INTEGER(BTLSHMEM_DECLARE_REDUCTION, _and)
BTLSHMEM_INTEGER(BTLSHMEM_DECLARE_REDUCTION, _or)
BTLSHMEM_INTEGER(BTLSHMEM_DECLARE_REDUCTION, _xor)
BTLSHMEM_RMA(BTLSHMEM_DECLARE_REDUCTION, _min)
BTLSHMEM_RMA(BTLSHMEM_DECLARE_REDUCTION, _max)
BTLSHMEM_NUMBER(BTLSHMEM_DECLARE_REDUCTION, _sum)
BTLSHMEM_NUMBER(BTLSHMEM_DECLARE_REDUCTION, _prod)
BTLSHMEM_NUMBER(BTLSHMEM_DECLARE_COMBINING, _sum_inscan)
BTLSHMEM_NUMBER(BTLSHMEM_DECLARE_COMBINING, _sum_exscan)

/* The other collectives on active sets. */
#define BTLSHMEM_SET int PE_start, int logPE_stride, int PE_size, long *pSync
BTLSHMEM_CALL(void, barrier, (BTLSHMEM_SET))
BTLSHMEM_CALL(void, sync, (BTLSHMEM_SET))
#define BTLSHMEM_DECLARE_ON_SET(bits) \
    BTLSHMEM_CALL(void, broadcast##bits, (void *dest, const void *source, size_t nelems, int PE_root, BTLSHMEM_SET)) \
    BTLSHMEM_CALL(void, collect##bits, (void *dest, const void *source, size_t nelems, BTLSHMEM_SET)) \
    BTLSHMEM_CALL(void, fcollect##bits, (void *dest, const void *source, size_t nelems, BTLSHMEM_SET)) \
    BTLSHMEM_CALL(void, alltoall##bits, (void *dest, const void *source, size_t nelems, BTLSHMEM_SET)) \
    BTLSHMEM_CALL(void, alltoalls##bits, \
                  (void *dest, const void *source, ptrdiff_t dst, ptrdiff_t sst, size_t nelems, BTLSHMEM_SET))
BTLSHMEM_DECLARE_ON_SET(32)
BTLSHMEM_DECLARE_ON_SET(64)

/* Deprecated names. */
void BTLSHMEM_NAME(start_pes)(int npes);
int BTLSHMEM_NAME(_my_pe)(void);
int BTLSHMEM_NAME(_num_pes)(void);
void *BTLSHMEM_NAME(shmalloc)(size_t size);
void *BTLSHMEM_NAME(shmemalign)(size_t alignment, size_t size);
void *BTLSHMEM_NAME(shrealloc)(void *ptr, size_t size);
void BTLSHMEM_NAME(shfree)(void *ptr);
BTLSHMEM_CALL(void, clear_cache_inv, (void))
BTLSHMEM_CALL(void, set_cache_inv, (void))
BTLSHMEM_CALL(void, udcflush, (void))
BTLSHMEM_CALL(void, clear_cache_line_inv, (void *dest))
BTLSHMEM_CALL(void, set_cache_line_inv, (void *dest))
BTLSHMEM_CALL(void, udcflush_line, (void *dest))
BTLSHMEM_CALL(long, swap, (long *dest, long value, int pe))
BTLSHMEM_CALL(void, wait, (long *ivar, long cmp_value))
BTLSHMEM_CALL(void, wait_until, (long *ivar, int cmp, long cmp_value))
#define BTLSHMEM_DECLARE_OLD_AMO(name, T, a) \
    BTLSHMEM_CALL(void, name##_add, (T *dest, T value, int pe)) \
    BTLSHMEM_CALL(T, name##_fadd, (T *dest, T value, int pe)) \
    BTLSHMEM_CALL(void, name##_inc, (T *dest, int pe)) \
    BTLSHMEM_CALL(T, name##_finc, (T *dest, int pe)) \
    BTLSHMEM_CALL(T, name##_cswap, (T *dest, T cond, T value, int pe))
#define BTLSHMEM_DECLARE_OLD_EXTENDED(name, T, a) \
    BTLSHMEM_CALL(T, name##_fetch, (const T *source, int pe)) \
    BTLSHMEM_CALL(void, name##_set, (T *dest, T value, int pe)) \
    BTLSHMEM_CALL(T, name##_swap, (T *dest, T value, int pe))
#define BTLSHMEM_DECLARE_OLD_WAIT(name, T, a) BTLSHMEM_CALL(void, name##_wait, (T *ivar, T cmp_value))
BTLSHMEM_SIGNED(BTLSHMEM_DECLARE_OLD_AMO, _)
BTLSHMEM_OLD_EXTENDED(BTLSHMEM_DECLARE_OLD_EXTENDED, _)
BTLSHMEM_WAIT(BTLSHMEM_DECLARE_OLD_WAIT, _)
// NOLINTEND(bugprone-macro-parentheses)
// clang-format on

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
