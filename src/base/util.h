/* Small things that every floor uses. */
#pragma once
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#define COLD __attribute__((cold, noinline))
#define NOINLINE __attribute__((noinline))
#define ALWAYS_INLINE inline __attribute__((always_inline))
#define PRINTF(index) __attribute__((format(printf, index, (index) + 1)))

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define CONTAINER_OF(pointer, type, member) ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

/* Zeroed room for a struct that a higher floor declares, and alone reads and writes. */
#define FLOOR_STATE(words)              \
    struct __attribute__((may_alias)) { \
        uint64_t opaque[words];         \
    }

#define FLOOR_OF(type, room)                                                  \
    __extension__({                                                           \
        _Static_assert(sizeof(type) <= sizeof(room), "it must fit its room"); \
        (type *)(void *)&(room);                                              \
    })

#define load_relaxed(place) atomic_load_explicit(place, memory_order_relaxed)
#define load_acquire(place) atomic_load_explicit(place, memory_order_acquire)
#define store_relaxed(place, value) atomic_store_explicit(place, value, memory_order_relaxed)
#define store_release(place, value) atomic_store_explicit(place, value, memory_order_release)

/* Whether the processor may reorder a load with a load, or a store with an earlier store or atomic. Some paths then
 * need an extra fence. */
#ifdef __x86_64__
enum { WEAK_ORDER = 0 };
#else
enum { WEAK_ORDER = 1 };
#endif

/* Data that different threads write is kept two cache lines APART, because processors fetch lines in pairs. */
enum { CACHE_LINE = 64, APART = 2 * CACHE_LINE };

static inline uint64_t min_u64(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t max_u64(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

/* `unit` is a power of two. */
static inline size_t round_up(size_t size, size_t unit)
{
    return (size + unit - 1) & ~(unit - 1);
}

/* Whether `size` bytes at `start` lie within `length` bytes at `base`, with no sum that could wrap. */
static inline bool within(uint64_t start, uint64_t size, uint64_t base, uint64_t length)
{
    return start - base <= length && size <= length - (start - base);
}

static inline bool overlap(uintptr_t a, size_t a_size, uintptr_t b, size_t b_size)
{
    return a < b + b_size && b < a + a_size && a_size && b_size;
}

/* Spares the caller of an inlined function its test for NULL. */
static ALWAYS_INLINE char *never_null(char *pointer)
{
    if (!pointer)
        __builtin_unreachable();
    return pointer;
}

/* Adds to a counter that one thread writes and any may read. */
static inline void tally(_Atomic uint64_t *counter, uint64_t amount)
{
#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__)
    /* One instruction, where compilers make three of the portable form below. */
    __asm__("addq %1, %0" : "+m"(*counter) : "er"(amount) : "cc");
#else
    store_relaxed(counter, load_relaxed(counter) + amount);
#endif
}

/* Whether copy_small can copy this size: from 1 byte to a cache line. */
static inline bool is_small(size_t size)
{
    return size - 1 < CACHE_LINE;
}

#define COPY_ENDS(to, from, size, unit)               \
    do {                                              \
        char first[unit], last[unit];                 \
        memcpy(first, from, unit);                    \
        memcpy(last, (from) + (size) - (unit), unit); \
        memcpy(to, first, unit);                      \
        memcpy((to) + (size) - (unit), last, unit);   \
    } while (0)

/* A memmove for small sizes that makes no call, so that a hot path need not save registers. */
static ALWAYS_INLINE void copy_small(char *to, const char *from, size_t size)
{
    if (likely(size - 8 <= 8))
        COPY_ENDS(to, from, size, 8);
    else if (size > 32)
        COPY_ENDS(to, from, size, 32);
    else if (size > 16)
        COPY_ENDS(to, from, size, 16);
    else if (size >= 4)
        COPY_ENDS(to, from, size, 4);
    else if (size >= 2)
        COPY_ENDS(to, from, size, 2);
    else
        *to = *from;
}

/* Copies 2, 4 or 8 bytes with one store, and returns false for other sizes. memcpy and the copies here may store a word
 * twice. Where that is a peer's flag, the second store could undo what the peer wrote on seeing the first. */
static ALWAYS_INLINE bool copy_word(void *to, const void *from, size_t size)
{
    if (likely(size == sizeof(uint64_t)))
        memmove(to, from, sizeof(uint64_t));
    else if (size == sizeof(uint32_t))
        memmove(to, from, sizeof(uint32_t));
    else if (size == sizeof(uint16_t))
        memmove(to, from, sizeof(uint16_t));
    else
        return false;
    return true;
}

/* A memcpy that makes no call for 8 to 16 bytes, the sizes that set the message rate. With size 0, NULL is allowed. */
static ALWAYS_INLINE void copy_bytes(void *to, const void *from, size_t size)
{
    if (likely(size - 8 <= 8)) {
        memcpy(to, from, 8);
        memcpy((char *)to + size - 8, (const char *)from + size - 8, 8);
    } else if (size) {
        memcpy(to, from, size);
    }
}

/* Asks for a cache line that is about to be written. NULL does no harm. */
static inline void prefetch_for_writing(const void *line)
{
#ifdef __x86_64__
    __asm__("prefetchw (%0)" : : "r"(line)); /* the builtin emits this only with -mprfchw */
#else
    __builtin_prefetch(line, 1);
#endif
}

/* For a loop that polls a line which another core is about to write. */
static inline void spin_pause(void)
{
#ifdef __x86_64__
    __builtin_ia32_pause();
#else
    __asm__ volatile("isb");
#endif
}

/* Makes earlier stores visible before later loads. TSan has no fences, but honours an exchange. */
static inline void full_fence(void)
{
#ifdef __SANITIZE_THREAD__
    static _Thread_local atomic_int dummy;
    atomic_exchange(&dummy, 0);
#else
    atomic_thread_fence(memory_order_seq_cst);
#endif
}

/* FNV-1a. It detects accidental damage, but is no defence against forgery. */
static inline uint64_t hash_bytes(const void *bytes, size_t size, uint64_t seed)
{
    uint64_t hash = seed ^ 0xcbf29ce484222325;
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ ((const uint8_t *)bytes)[i]) * 0x100000001b3;
    return hash ^ hash >> 32;
}

/* Returns the next pseudo-random number of a sequence (SplitMix64). One number gives away the rest. */
static inline uint64_t splitmix64(uint64_t *state)
{
    uint64_t z = *state += 0x9e3779b97f4a7c15;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
    z = (z ^ z >> 27) * 0x94d049bb133111eb;
    return z ^ z >> 31;
}
