/* The tables from which the typed calls are declared, defined and chosen. Each calls X(name, type, a) for its types.
 * Those called DISTINCT leave out the typedefs, as _Generic needs. Include shmem.h, not this file. */
#ifndef BTLSHMEM_TABLES_H
#define BTLSHMEM_TABLES_H

// clang-format off
#define BTLSHMEM_SIGNED(X, a)      X(int, int, a) X(long, long, a) X(longlong, long long, a)
#define BTLSHMEM_UNSIGNED(X, a)    X(uint, unsigned int, a) X(ulong, unsigned long, a) X(ulonglong, unsigned long long, a)
#define BTLSHMEM_SHORTS(X, a)      X(short, short, a) X(ushort, unsigned short, a)
#define BTLSHMEM_CHARS(X, a)       X(char, char, a) X(schar, signed char, a) X(uchar, unsigned char, a)
#define BTLSHMEM_FLOATS(X, a)      X(float, float, a) X(double, double, a)
#define BTLSHMEM_LONG_DOUBLE(X, a) X(longdouble, long double, a)
#define BTLSHMEM_COMPLEX(X, a)     X(complexf, float _Complex, a) X(complexd, double _Complex, a)
#define BTLSHMEM_INT_32_64(X, a)   X(int32, int32_t, a) X(int64, int64_t, a)
#define BTLSHMEM_UINT_32_64(X, a)  X(uint32, uint32_t, a) X(uint64, uint64_t, a)
#define BTLSHMEM_NARROW(X, a)      X(int8, int8_t, a) X(int16, int16_t, a) X(uint8, uint8_t, a) X(uint16, uint16_t, a)
#define BTLSHMEM_SIZES(X, a)       X(size, size_t, a) X(ptrdiff, ptrdiff_t, a)

#define BTLSHMEM_DISTINCT_AMO(X, a)      BTLSHMEM_SIGNED(X, a) BTLSHMEM_UNSIGNED(X, a)
#define BTLSHMEM_DISTINCT_EXTENDED(X, a) BTLSHMEM_DISTINCT_AMO(X, a) BTLSHMEM_FLOATS(X, a)
#define BTLSHMEM_DISTINCT_BITWISE(X, a)  BTLSHMEM_UNSIGNED(X, a) BTLSHMEM_INT_32_64(X, a)
#define BTLSHMEM_DISTINCT_WAIT(X, a)     BTLSHMEM_DISTINCT_AMO(X, a) BTLSHMEM_SHORTS(X, a)
#define BTLSHMEM_DISTINCT_INTEGER(X, a)  BTLSHMEM_DISTINCT_WAIT(X, a) BTLSHMEM_CHARS(X, a)
#define BTLSHMEM_DISTINCT_RMA(X, a)      BTLSHMEM_DISTINCT_INTEGER(X, a) BTLSHMEM_FLOATS(X, a) BTLSHMEM_LONG_DOUBLE(X, a)
#define BTLSHMEM_DISTINCT_NUMBER(X, a)   BTLSHMEM_DISTINCT_RMA(X, a) BTLSHMEM_COMPLEX(X, a)

#define BTLSHMEM_AMO(X, a) \
    BTLSHMEM_DISTINCT_AMO(X, a) BTLSHMEM_INT_32_64(X, a) BTLSHMEM_UINT_32_64(X, a) BTLSHMEM_SIZES(X, a)
#define BTLSHMEM_EXTENDED(X, a)     BTLSHMEM_AMO(X, a) BTLSHMEM_FLOATS(X, a)
#define BTLSHMEM_BITWISE(X, a)      BTLSHMEM_DISTINCT_BITWISE(X, a) BTLSHMEM_UINT_32_64(X, a)
#define BTLSHMEM_OLD_EXTENDED(X, a) BTLSHMEM_SIGNED(X, a) BTLSHMEM_FLOATS(X, a)
#define BTLSHMEM_WAIT(X, a)         BTLSHMEM_AMO(X, a) BTLSHMEM_SHORTS(X, a)
#define BTLSHMEM_INTEGER(X, a)      BTLSHMEM_WAIT(X, a) BTLSHMEM_CHARS(X, a) BTLSHMEM_NARROW(X, a)
#define BTLSHMEM_RMA(X, a)          BTLSHMEM_INTEGER(X, a) BTLSHMEM_FLOATS(X, a) BTLSHMEM_LONG_DOUBLE(X, a)
#define BTLSHMEM_NUMBER(X, a)       BTLSHMEM_RMA(X, a) BTLSHMEM_COMPLEX(X, a)

/* The sizes in bits of the calls that move untyped elements. */
#define BTLSHMEM_BITS(X) X(8) X(16) X(32) X(64) X(128)
// clang-format on

#define BTLSHMEM_LIST(...) __VA_ARGS__

#endif
