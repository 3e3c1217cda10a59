/* An OpenSHMEM program of many cases, written from the 1.5 specification. Every PE runs each case, between barriers.
 * A case works on any number of PEs from 1 to MOST_PES. */
#pragma once
#include <shmem.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_PES = 16 };

/* This PE, the number of PEs, and its neighbours in a circle. */
extern int me, pes, next, previous;

/* A context other than the default one. */
extern shmem_ctx_t context;

#define CASE(family, name)                                               \
    static void family##_##name(void);                                   \
    __attribute__((constructor)) static void add_##family##_##name(void) \
    {                                                                    \
        add_case(#family "/" #name, family##_##name);                    \
    }                                                                    \
    static void family##_##name(void)

void add_case(const char *name, void (*body)(void));

#define EXPECT(condition) expect(condition, __func__, __FILE__, __LINE__, #condition)
void expect(bool holds, const char *function, const char *file, int line, const char *text);

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

/* Waits, with no call of the library, until a plain variable has a value. */
void spin_until(const volatile long *variable, long value);

/* The ways to spell one call. A macro that defines a test of one type takes one of these as CALL. */
#define TYPED(name, call, ...) shmem_##name##_##call(__VA_ARGS__)
#define TYPED_IN_CONTEXT(name, call, ...) shmem_ctx_##name##_##call(context, __VA_ARGS__)
#define GENERIC(name, call, ...) shmem_##call(__VA_ARGS__)
#define GENERIC_IN_CONTEXT(name, call, ...) shmem_##call(context, __VA_ARGS__)

#define TWO_SPELLINGS(X, name, T) X(TYPED, name, T) X(GENERIC, name, T)
#define FOUR_SPELLINGS(X, name, T) TWO_SPELLINGS(X, name, T) X(TYPED_IN_CONTEXT, name, T) X(GENERIC_IN_CONTEXT, name, T)

/* Completes what either context has begun, and meets the other PEs. */
void settle(void);
