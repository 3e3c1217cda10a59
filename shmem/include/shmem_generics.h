/* The type-generic names of C11. Include shmem.h, not this file. */
#ifndef BTLSHMEM_GENERICS_H
#define BTLSHMEM_GENERICS_H

// clang-format off
// NOLINTBEGIN(bugprone-macro-parentheses): a type cannot stand in parentheses
#define BTLSHMEM_FIRST(first, ...) first
#define BTLSHMEM_SECOND(first, second, ...) second
#define BTLSHMEM_CHOICE(name, T, call) \
    , T *: shmem_##name##call, const T *: shmem_##name##call, volatile T *: shmem_##name##call
#define BTLSHMEM_CTX_CHOICE(name, T, call) BTLSHMEM_CHOICE(ctx_##name, T, call)

/* The call is chosen by the first argument; by the second, after a team; or by whichever of them is no context. */
#define BTLSHMEM_BY_FIRST(table, call, ...) \
    _Generic((BTLSHMEM_FIRST(__VA_ARGS__, 0)) table(BTLSHMEM_CHOICE, call))(__VA_ARGS__)
#define BTLSHMEM_BY_SECOND(table, call, ...) \
    _Generic((BTLSHMEM_SECOND(__VA_ARGS__, 0)) table(BTLSHMEM_CHOICE, call))(__VA_ARGS__)
#define BTLSHMEM_BY_EITHER(table, call, ...) \
    _Generic((BTLSHMEM_FIRST(__VA_ARGS__, 0)) table(BTLSHMEM_CHOICE, call), shmem_ctx_t: \
             _Generic((BTLSHMEM_SECOND(__VA_ARGS__, 0)) table(BTLSHMEM_CTX_CHOICE, call), default: 0))(__VA_ARGS__)

#define shmem_p(...) BTLSHMEM_BY_EITHER(BTLSHMEM_DISTINCT_RMA, _p, __VA_ARGS__)
#define shmem_g(...) BTLSHMEM_BY_EITHER(BTLSHMEM_DISTINCT_RMA, _g, __VA_ARGS__)
#define shmem_put(...) BTLSHMEM_BY_EITHER(BTLSHMEM_DISTINCT_RMA, _put, __VA_ARGS__)
#define shmem_get(...) BTLSHMEM_BY_EITHER(BTLSHMEM_DISTINCT_RMA, _get, __VA_ARGS__)
#define shmem_put_nbi(...) BTLSHMEM_BY_EITHER(BTLSHMEM_DISTINCT_RMA, _put_nbi, __VA_ARGS__)
#define shmem_get_nbi(...) BTLSHMEM_BY_EITHER(BTLSHMEM_DISTINCT_RMA, _get_nbi, __VA_ARGS__)
#define shmem_iput(...) BTLSHMEM_BY_EITHER(BTLSHMEM_DISTINCT_RMA, _iput, __VA_ARGS__)
#define shmem_iget(...) BTLSHMEM_BY_EITHER(BTLSHMEM_DISTINCT_RMA, _iget, __VA_ARGS__)
#define shmem_ibput(...) BTLSHMEM_BY_EITHER(BTLSHMEM_DISTINCT_RMA, _ibput, __VA_ARGS__)
#define shmem_ibget(...) BTLSHMEM_BY_EITHER(BTLSHMEM_DISTINCT_RMA, _ibget, __VA_ARGS__)
#define shmem_put_signal(...) BTLSHMEM_BY_EITHER(BTLSHMEM_DISTINCT_RMA, _put_signal, __VA_ARGS__)
#define shmem_put_signal_nbi(...) BTLSHMEM_BY_EITHER(BTLSHMEM_DISTINCT_RMA, _put_signal_nbi, __VA_ARGS__)
#define shmem_signal_add(...) \
    _Generic((BTLSHMEM_FIRST(__VA_ARGS__, 0)), shmem_ctx_t: shmem_ctx_signal_add, default: shmem_signal_add)(__VA_ARGS__)
#define shmem_signal_set(...) \
    _Generic((BTLSHMEM_FIRST(__VA_ARGS__, 0)), shmem_ctx_t: shmem_ctx_signal_set, default: shmem_signal_set)(__VA_ARGS__)

#define shmem_atomic_fetch(...) BTLSHMEM_BY_EITHER(BTLSHMEM_DISTINCT_EXTENDED, _atomic_fetch, __VA_ARGS__)
#define shmem_atomic_fetch_nbi(...) BTLSHMEM_BY_EITHER(BTLSHMEM_DISTINCT_EXTENDED, _atomic_fetch_nbi, __VA_ARGS__)
#define shmem_atomic_set(...) BTLSHMEM_BY_EITHER(BTLSHMEM_DISTINCT_EXTENDED, _atomic_set, __VA_ARGS__)
#define shmem_atomic_swap(...) BTLSHMEM_BY_EITHER(BTLSHMEM_DISTINCT_EXTENDED, _atomic_swap, __VA_ARGS__)
#define shmem_atomic_swap_nbi(...) BTLSHMEM_BY_EITHER(BTLSHMEM_DISTINCT_EXTENDED, _atomic_swap_nbi, __VA_ARGS__)
#define shmem_atomic_add(...) BTLSHMEM_BY_EITHER(BTLSHMEM_DISTINCT_AMO, _atomic_add, __VA_ARGS__)
#define shmem_atomic_fetch_add(...) BTLSHMEM_BY_EITHER(BTLSHMEM_DISTINCT_AMO, _atomic_fetch_add, __VA_ARGS__)
#define shmem_atomic_fetch_add_nbi(...) BTLSHMEM_BY_EITHER(BTLSHMEM_DISTINCT_AMO, _atomic_fetch_add_nbi, __VA_ARGS__)
#define shmem_atomic_inc(...) BTLSHMEM_BY_EITHER(BTLSHMEM_DISTINCT_AMO, _atomic_inc, __VA_ARGS__)
#define shmem_atomic_fetch_inc(...) BTLSHMEM_BY_EITHER(BTLSHMEM_DISTINCT_AMO, _atomic_fetch_inc, __VA_ARGS__)
#define shmem_atomic_fetch_inc_nbi(...) BTLSHMEM_BY_EITHER(BTLSHMEM_DISTINCT_AMO, _atomic_fetch_inc_nbi, __VA_ARGS__)
#define shmem_atomic_compare_swap(...) BTLSHMEM_BY_EITHER(BTLSHMEM_DISTINCT_AMO, _atomic_compare_swap, __VA_ARGS__)
#define shmem_atomic_compare_swap_nbi(...) BTLSHMEM_BY_EITHER(BTLSHMEM_DISTINCT_AMO, _atomic_compare_swap_nbi, __VA_ARGS__)
#define shmem_atomic_and(...) BTLSHMEM_BY_EITHER(BTLSHMEM_DISTINCT_BITWISE, _atomic_and, __VA_ARGS__)
#define shmem_atomic_fetch_and(...) BTLSHMEM_BY_EITHER(BTLSHMEM_DISTINCT_BITWISE, _atomic_fetch_and, __VA_ARGS__)
#define shmem_atomic_fetch_and_nbi(...) BTLSHMEM_BY_EITHER(BTLSHMEM_DISTINCT_BITWISE, _atomic_fetch_and_nbi, __VA_ARGS__)
#define shmem_atomic_or(...) BTLSHMEM_BY_EITHER(BTLSHMEM_DISTINCT_BITWISE, _atomic_or, __VA_ARGS__)
#define shmem_atomic_fetch_or(...) BTLSHMEM_BY_EITHER(BTLSHMEM_DISTINCT_BITWISE, _atomic_fetch_or, __VA_ARGS__)
#define shmem_atomic_fetch_or_nbi(...) BTLSHMEM_BY_EITHER(BTLSHMEM_DISTINCT_BITWISE, _atomic_fetch_or_nbi, __VA_ARGS__)
#define shmem_atomic_xor(...) BTLSHMEM_BY_EITHER(BTLSHMEM_DISTINCT_BITWISE, _atomic_xor, __VA_ARGS__)
#define shmem_atomic_fetch_xor(...) BTLSHMEM_BY_EITHER(BTLSHMEM_DISTINCT_BITWISE, _atomic_fetch_xor, __VA_ARGS__)
#define shmem_atomic_fetch_xor_nbi(...) BTLSHMEM_BY_EITHER(BTLSHMEM_DISTINCT_BITWISE, _atomic_fetch_xor_nbi, __VA_ARGS__)

#define shmem_wait_until(...) BTLSHMEM_BY_FIRST(BTLSHMEM_DISTINCT_WAIT, _wait_until, __VA_ARGS__)
#define shmem_wait_until_all(...) BTLSHMEM_BY_FIRST(BTLSHMEM_DISTINCT_WAIT, _wait_until_all, __VA_ARGS__)
#define shmem_wait_until_any(...) BTLSHMEM_BY_FIRST(BTLSHMEM_DISTINCT_WAIT, _wait_until_any, __VA_ARGS__)
#define shmem_wait_until_some(...) BTLSHMEM_BY_FIRST(BTLSHMEM_DISTINCT_WAIT, _wait_until_some, __VA_ARGS__)
#define shmem_wait_until_all_vector(...) BTLSHMEM_BY_FIRST(BTLSHMEM_DISTINCT_WAIT, _wait_until_all_vector, __VA_ARGS__)
#define shmem_wait_until_any_vector(...) BTLSHMEM_BY_FIRST(BTLSHMEM_DISTINCT_WAIT, _wait_until_any_vector, __VA_ARGS__)
#define shmem_wait_until_some_vector(...) BTLSHMEM_BY_FIRST(BTLSHMEM_DISTINCT_WAIT, _wait_until_some_vector, __VA_ARGS__)
#define shmem_test(...) BTLSHMEM_BY_FIRST(BTLSHMEM_DISTINCT_WAIT, _test, __VA_ARGS__)
#define shmem_test_all(...) BTLSHMEM_BY_FIRST(BTLSHMEM_DISTINCT_WAIT, _test_all, __VA_ARGS__)
#define shmem_test_any(...) BTLSHMEM_BY_FIRST(BTLSHMEM_DISTINCT_WAIT, _test_any, __VA_ARGS__)
#define shmem_test_some(...) BTLSHMEM_BY_FIRST(BTLSHMEM_DISTINCT_WAIT, _test_some, __VA_ARGS__)
#define shmem_test_all_vector(...) BTLSHMEM_BY_FIRST(BTLSHMEM_DISTINCT_WAIT, _test_all_vector, __VA_ARGS__)
#define shmem_test_any_vector(...) BTLSHMEM_BY_FIRST(BTLSHMEM_DISTINCT_WAIT, _test_any_vector, __VA_ARGS__)
#define shmem_test_some_vector(...) BTLSHMEM_BY_FIRST(BTLSHMEM_DISTINCT_WAIT, _test_some_vector, __VA_ARGS__)

#define shmem_broadcast(...) BTLSHMEM_BY_SECOND(BTLSHMEM_DISTINCT_RMA, _broadcast, __VA_ARGS__)
#define shmem_collect(...) BTLSHMEM_BY_SECOND(BTLSHMEM_DISTINCT_RMA, _collect, __VA_ARGS__)
#define shmem_fcollect(...) BTLSHMEM_BY_SECOND(BTLSHMEM_DISTINCT_RMA, _fcollect, __VA_ARGS__)
#define shmem_alltoall(...) BTLSHMEM_BY_SECOND(BTLSHMEM_DISTINCT_RMA, _alltoall, __VA_ARGS__)
#define shmem_alltoalls(...) BTLSHMEM_BY_SECOND(BTLSHMEM_DISTINCT_RMA, _alltoalls, __VA_ARGS__)
#define shmem_min_reduce(...) BTLSHMEM_BY_SECOND(BTLSHMEM_DISTINCT_RMA, _min_reduce, __VA_ARGS__)
#define shmem_max_reduce(...) BTLSHMEM_BY_SECOND(BTLSHMEM_DISTINCT_RMA, _max_reduce, __VA_ARGS__)
#define shmem_and_reduce(...) BTLSHMEM_BY_SECOND(BTLSHMEM_DISTINCT_INTEGER, _and_reduce, __VA_ARGS__)
#define shmem_or_reduce(...) BTLSHMEM_BY_SECOND(BTLSHMEM_DISTINCT_INTEGER, _or_reduce, __VA_ARGS__)
#define shmem_xor_reduce(...) BTLSHMEM_BY_SECOND(BTLSHMEM_DISTINCT_INTEGER, _xor_reduce, __VA_ARGS__)
#define shmem_sum_reduce(...) BTLSHMEM_BY_SECOND(BTLSHMEM_DISTINCT_NUMBER, _sum_reduce, __VA_ARGS__)
#define shmem_prod_reduce(...) BTLSHMEM_BY_SECOND(BTLSHMEM_DISTINCT_NUMBER, _prod_reduce, __VA_ARGS__)
#define shmem_sum_inscan(...) BTLSHMEM_BY_SECOND(BTLSHMEM_DISTINCT_NUMBER, _sum_inscan, __VA_ARGS__)
#define shmem_sum_exscan(...) BTLSHMEM_BY_SECOND(BTLSHMEM_DISTINCT_NUMBER, _sum_exscan, __VA_ARGS__)
#define shmem_sync(...) \
    _Generic((BTLSHMEM_FIRST(__VA_ARGS__, 0)), shmem_team_t: shmem_team_sync, default: shmem_sync)(__VA_ARGS__)

/* Deprecated names. They take the types of their successors, as they do in other libraries. */
#define shmem_add(...) shmem_atomic_add(__VA_ARGS__)
#define shmem_fadd(...) shmem_atomic_fetch_add(__VA_ARGS__)
#define shmem_inc(...) shmem_atomic_inc(__VA_ARGS__)
#define shmem_finc(...) shmem_atomic_fetch_inc(__VA_ARGS__)
#define shmem_cswap(...) shmem_atomic_compare_swap(__VA_ARGS__)
#define shmem_fetch(...) shmem_atomic_fetch(__VA_ARGS__)
#define shmem_set(...) shmem_atomic_set(__VA_ARGS__)
#define shmem_swap(...) shmem_atomic_swap(__VA_ARGS__)
#define shmem_wait(...) BTLSHMEM_BY_FIRST(BTLSHMEM_DISTINCT_WAIT, _wait, __VA_ARGS__)
// NOLINTEND(bugprone-macro-parentheses)
// clang-format on

#endif
