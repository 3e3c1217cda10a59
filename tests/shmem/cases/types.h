/* The specification's tables of types, kept apart from the library's own. Each calls EACH(X, TYPENAME, TYPE). */
#pragma once

// clang-format off
#define BITWISE_ATOMIC_TYPES(EACH, X) \
    EACH(X, uint, unsigned) EACH(X, ulong, unsigned long) EACH(X, ulonglong, unsigned long long) \
    EACH(X, int32, int32_t) EACH(X, int64, int64_t) EACH(X, uint32, uint32_t) EACH(X, uint64, uint64_t)

#define OLD_ATOMIC_TYPES(EACH, X) EACH(X, int, int) EACH(X, long, long) EACH(X, longlong, long long)

#define STANDARD_ATOMIC_TYPES(EACH, X) \
    BITWISE_ATOMIC_TYPES(EACH, X) OLD_ATOMIC_TYPES(EACH, X) EACH(X, size, size_t) EACH(X, ptrdiff, ptrdiff_t)

#define FLOAT_ATOMIC_TYPES(EACH, X) EACH(X, float, float) EACH(X, double, double)
#define EXTENDED_ATOMIC_TYPES(EACH, X) STANDARD_ATOMIC_TYPES(EACH, X) FLOAT_ATOMIC_TYPES(EACH, X)

#define NARROW_BITWISE_TYPES(EACH, X) \
    EACH(X, uchar, unsigned char) EACH(X, ushort, unsigned short) \
    EACH(X, int8, int8_t) EACH(X, int16, int16_t) EACH(X, uint8, uint8_t) EACH(X, uint16, uint16_t)

#define RMA_TYPES(EACH, X) \
    EXTENDED_ATOMIC_TYPES(EACH, X) NARROW_BITWISE_TYPES(EACH, X) \
    EACH(X, longdouble, long double) EACH(X, char, char) EACH(X, schar, signed char) EACH(X, short, short)

#define BITWISE_REDUCTION_TYPES(EACH, X) \
    BITWISE_ATOMIC_TYPES(EACH, X) NARROW_BITWISE_TYPES(EACH, X) EACH(X, size, size_t)

#define COMPLEX_TYPES(EACH, X) EACH(X, complexf, float _Complex) EACH(X, complexd, double _Complex)

#define OLD_INTEGER_TYPES(EACH, X) EACH(X, short, short) OLD_ATOMIC_TYPES(EACH, X)
#define OLD_REAL_TYPES(EACH, X) OLD_INTEGER_TYPES(EACH, X) FLOAT_ATOMIC_TYPES(EACH, X) EACH(X, longdouble, long double)
// clang-format on
