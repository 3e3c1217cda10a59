/* Reductions, on teams and on active sets, and scans. */
#include "teams.h"

/* What combines the elements: the library, or for a type that it lacks a function of ours. */
struct combining {
    enum btl_op op;
    enum btl_type type;
    struct btl_reduction by; /* its `combine` is NULL for the library's types */
};

static int reduce(btl_team *team, void *dest, const void *source, size_t count, struct combining how)
{
    if (team)
        must(how.by.combine ? btl_allreduce_by(team, source, dest, count, &how.by, BTL_BLOCKING)
                            : btl_allreduce(team, source, dest, count, how.type, how.op, BTL_BLOCKING));
    return !team;
}

static int scan(btl_team *team, void *dest, const void *source, size_t count, struct combining how,
                enum btl_scan_kind kind)
{
    if (!team)
        return 1;
    must(how.by.combine ? btl_scan_by(team, source, dest, count, &how.by, kind, BTL_BLOCKING)
                        : btl_scan(team, source, dest, count, how.type, how.op, kind, BTL_BLOCKING));
    if (kind == BTL_EXCLUSIVE && btl_team_rank(team) == 0 && count)
        memset(dest, 0, count * how.by.element_size);
    return 0;
}

static enum btl_type integer_type(size_t size, bool is_signed)
{
    static const enum btl_type types[][2] = {[1] = {BTL_UINT8, BTL_INT8},
                                             [2] = {BTL_UINT16, BTL_INT16},
                                             [4] = {BTL_UINT32, BTL_INT32},
                                             [8] = {BTL_UINT64, BTL_INT64}};
    return types[size][is_signed];
}

// clang-format off
// NOLINTBEGIN(bugprone-macro-parentheses): a type cannot stand in parentheses
#define DEFINE_CALLS(name, T, suffix, how) \
    DEFINE(int, name##suffix##_reduce, (shmem_team_t team, T *dest, const T *source, size_t nreduce)) \
    { \
        return reduce(team_enter(CALL, team), dest, source, nreduce, how); \
    } \
    DEFINE(void, name##suffix##_to_all, \
           (T *dest, const T *source, int nreduce, int PE_start, int logPE_stride, int PE_size, T *pWrk, long *pSync)) \
    { \
        (void)pWrk; \
        reduce(active_set_enter(CALL, PE_start, logPE_stride, PE_size, pSync), dest, source, (size_t)nreduce, how); \
    }
#define DEFINE_SCAN(name, T, kind, how) \
    DEFINE(int, name, (shmem_team_t team, T *dest, const T *source, size_t nreduce)) \
    { \
        return scan(team_enter(CALL, team), dest, source, nreduce, how, kind); \
    }

/* Each kind of type has a macro that gives its struct combining for an operation. */
#define FOR_INTEGER(name, T, op) ((struct combining){BTL_##op, integer_type(sizeof(T), (T)-1 < 1), {sizeof(T), NULL, NULL}})
#define FOR_FLOAT(name, T, op) \
    ((struct combining){BTL_##op, sizeof(T) == sizeof(float) ? BTL_FLOAT : BTL_DOUBLE, {sizeof(T), NULL, NULL}})
#define FOR_OTHER(name, T, op) ((struct combining){.by = {sizeof(T), name##_##op, NULL}})

#define DEFINE_COMBINE(name, T, op, formula) \
    static void name##_##op(void *result, const void *left, const void *right, size_t count, void *data) \
    { \
        (void)data; \
        for (size_t i = 0; i < count; i++) { \
            T a = ((const T *)left)[i], b = ((const T *)right)[i]; \
            ((T *)result)[i] = (formula); \
        } \
    }
#define DEFINE_OWN_ARITHMETIC(name, T, unused) DEFINE_COMBINE(name, T, ADD, a + b) DEFINE_COMBINE(name, T, PRODUCT, a * b)

BTLSHMEM_LONG_DOUBLE(DEFINE_OWN_ARITHMETIC, _)
BTLSHMEM_COMPLEX(DEFINE_OWN_ARITHMETIC, _)
DEFINE_COMBINE(longdouble, long double, MIN, b < a ? b : a)
DEFINE_COMBINE(longdouble, long double, MAX, b > a ? b : a)

#define DEFINE_ARITHMETIC(name, T, FOR) \
    DEFINE_CALLS(name, T, _sum, FOR(name, T, ADD)) DEFINE_CALLS(name, T, _prod, FOR(name, T, PRODUCT)) \
    DEFINE_SCAN(name##_sum_inscan, T, BTL_INCLUSIVE, FOR(name, T, ADD)) \
    DEFINE_SCAN(name##_sum_exscan, T, BTL_EXCLUSIVE, FOR(name, T, ADD))
#define DEFINE_ORDERED(name, T, FOR) \
    DEFINE_ARITHMETIC(name, T, FOR) \
    DEFINE_CALLS(name, T, _min, FOR(name, T, MIN)) DEFINE_CALLS(name, T, _max, FOR(name, T, MAX))
#define DEFINE_INTEGER(name, T, FOR) \
    DEFINE_ORDERED(name, T, FOR) DEFINE_CALLS(name, T, _and, FOR(name, T, AND)) \
    DEFINE_CALLS(name, T, _or, FOR(name, T, OR)) DEFINE_CALLS(name, T, _xor, FOR(name, T, XOR))

BTLSHMEM_INTEGER(DEFINE_INTEGER, FOR_INTEGER)
BTLSHMEM_FLOATS(DEFINE_ORDERED, FOR_FLOAT)
BTLSHMEM_LONG_DOUBLE(DEFINE_ORDERED, FOR_OTHER)
BTLSHMEM_COMPLEX(DEFINE_ARITHMETIC, FOR_OTHER)
// NOLINTEND(bugprone-macro-parentheses)
// clang-format on
