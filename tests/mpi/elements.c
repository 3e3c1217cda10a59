/* The tables that elements.h declares. */
#include "elements.h"
#include <complex.h>
#include <stdint.h>

/* Each defines a function that stores a small number, of either sign, as element `index` of an array. */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define STORE(name, type, expression)                           \
    static void store_##name(void *array, int index, int value) \
    {                                                           \
        ((type *)array)[index] = (type)(expression);            \
    }
#define STORE_PAIR(name, first_type, second_type)               \
    static void store_##name(void *array, int index, int value) \
    {                                                           \
        struct {                                                \
            first_type first;                                   \
            second_type second;                                 \
        } *pairs = array;                                       \
        int half = value / 2;                                   \
        pairs[index].first = (first_type)half;                  \
        pairs[index].second = (second_type)value;               \
    }
/* NOLINTEND(bugprone-macro-parentheses) */
STORE(8, int8_t, value)
STORE(16, int16_t, value)
STORE(32, int32_t, value)
STORE(64, int64_t, value)
STORE(long, long, value)
STORE(float, float, value)
STORE(double, double, value)
STORE(long_double, long double, value)
STORE(float_complex, float complex, value + (value + 1) * I)
STORE(double_complex, double complex, value + (value + 1) * I)
STORE(long_complex, long double complex, value + (value + 1) * I)
STORE(bool, bool, value)
STORE(logical, int, value != 0)
STORE_PAIR(2int, int, int)
STORE_PAIR(2float, float, float)
STORE_PAIR(2double, double, double)
STORE_PAIR(short_int, short, int)
STORE_PAIR(long_int, long, int)
STORE_PAIR(float_int, float, int)
STORE_PAIR(double_int, double, int)
STORE_PAIR(long_double_int, long double, int)

#define NAMED(handle) #handle, handle

const struct type types[] = {
    {NAMED(MPI_INT8_T), INTEGER, store_8},
    {NAMED(MPI_UINT8_T), INTEGER, store_8},
    {NAMED(MPI_INT16_T), INTEGER, store_16},
    {NAMED(MPI_UINT16_T), INTEGER, store_16},
    {NAMED(MPI_INT32_T), INTEGER, store_32},
    {NAMED(MPI_UINT32_T), INTEGER, store_32},
    {NAMED(MPI_INT64_T), INTEGER, store_64},
    {NAMED(MPI_UINT64_T), INTEGER, store_64},
    {NAMED(MPI_SIGNED_CHAR), INTEGER, store_8},
    {NAMED(MPI_UNSIGNED_CHAR), INTEGER, store_8},
    {NAMED(MPI_SHORT), INTEGER, store_16},
    {NAMED(MPI_UNSIGNED_SHORT), INTEGER, store_16},
    {NAMED(MPI_INT), INTEGER, store_32},
    {NAMED(MPI_UNSIGNED), INTEGER, store_32},
    {NAMED(MPI_LONG), INTEGER, store_long},
    {NAMED(MPI_UNSIGNED_LONG), INTEGER, store_long},
    {NAMED(MPI_LONG_LONG), INTEGER, store_64},
    {NAMED(MPI_UNSIGNED_LONG_LONG), INTEGER, store_64},
    {NAMED(MPI_AINT), WHOLE, store_long},
    {NAMED(MPI_OFFSET), WHOLE, store_64},
    {NAMED(MPI_COUNT), WHOLE, store_64},
    {NAMED(MPI_INTEGER), WHOLE, store_32},
    {NAMED(MPI_INTEGER1), WHOLE, store_8},
    {NAMED(MPI_INTEGER2), WHOLE, store_16},
    {NAMED(MPI_INTEGER4), WHOLE, store_32},
    {NAMED(MPI_INTEGER8), WHOLE, store_64},
    {NAMED(MPI_FLOAT), REAL, store_float},
    {NAMED(MPI_DOUBLE), REAL, store_double},
    {NAMED(MPI_LONG_DOUBLE), REAL, store_long_double},
    {NAMED(MPI_REAL), REAL, store_float},
    {NAMED(MPI_REAL4), REAL, store_float},
    {NAMED(MPI_REAL8), REAL, store_double},
    {NAMED(MPI_DOUBLE_PRECISION), REAL, store_double},
    {NAMED(MPI_C_FLOAT_COMPLEX), COMPLEX, store_float_complex},
    {NAMED(MPI_C_DOUBLE_COMPLEX), COMPLEX, store_double_complex},
    {NAMED(MPI_C_LONG_DOUBLE_COMPLEX), COMPLEX, store_long_complex},
    {NAMED(MPI_CXX_FLOAT_COMPLEX), COMPLEX, store_float_complex},
    {NAMED(MPI_CXX_DOUBLE_COMPLEX), COMPLEX, store_double_complex},
    {NAMED(MPI_CXX_LONG_DOUBLE_COMPLEX), COMPLEX, store_long_complex},
    {NAMED(MPI_COMPLEX), COMPLEX, store_float_complex},
    {NAMED(MPI_COMPLEX8), COMPLEX, store_float_complex},
    {NAMED(MPI_COMPLEX16), COMPLEX, store_double_complex},
    {NAMED(MPI_DOUBLE_COMPLEX), COMPLEX, store_double_complex},
    {NAMED(MPI_C_BOOL), LOGICAL, store_bool},
    {NAMED(MPI_CXX_BOOL), LOGICAL, store_bool},
    {NAMED(MPI_LOGICAL), LOGICAL, store_logical},
    {NAMED(MPI_BYTE), BYTE, store_8},
    {NAMED(MPI_CHAR), TEXT, store_8},
    {NAMED(MPI_WCHAR), TEXT, store_32},
    {NAMED(MPI_CHARACTER), TEXT, store_8},
    {NAMED(MPI_2INT), PAIR, store_2int},
    {NAMED(MPI_2INTEGER), PAIR, store_2int},
    {NAMED(MPI_2REAL), PAIR, store_2float},
    {NAMED(MPI_2DOUBLE_PRECISION), PAIR, store_2double},
    {NAMED(MPI_FLOAT_INT), PAIR, store_float_int},
    {NAMED(MPI_SHORT_INT), PAIR, store_short_int},
    {NAMED(MPI_LONG_INT), PAIR, store_long_int},
    {NAMED(MPI_DOUBLE_INT), PAIR, store_double_int},
    {NAMED(MPI_LONG_DOUBLE_INT), PAIR, store_long_double_int},
};

const struct op ops[] = {
    {NAMED(MPI_SUM), INTEGER | WHOLE | REAL | COMPLEX},
    {NAMED(MPI_PROD), INTEGER | WHOLE | REAL | COMPLEX},
    {NAMED(MPI_MIN), INTEGER | WHOLE | REAL},
    {NAMED(MPI_MAX), INTEGER | WHOLE | REAL},
    {NAMED(MPI_LAND), INTEGER | LOGICAL},
    {NAMED(MPI_LOR), INTEGER | LOGICAL},
    {NAMED(MPI_LXOR), INTEGER | LOGICAL},
    {NAMED(MPI_BAND), INTEGER | WHOLE | BYTE},
    {NAMED(MPI_BOR), INTEGER | WHOLE | BYTE},
    {NAMED(MPI_BXOR), INTEGER | WHOLE | BYTE},
    {NAMED(MPI_MINLOC), PAIR},
    {NAMED(MPI_MAXLOC), PAIR},
    {NAMED(MPI_REPLACE), ANY},
    {NAMED(MPI_NO_OP), ANY},
};

const int type_count = LENGTH(types), op_count = LENGTH(ops);
