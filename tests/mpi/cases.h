/* Declarations that the cases of the MPI test program share. The cases call only MPI, so they run on any BTL. */
#ifndef TESTS_MPI_CASES_H
#define TESTS_MPI_CASES_H

#include <mpi.h>
#include <stdbool.h>
#include <stddef.h>

#define LENGTH(array) ((int)(sizeof(array) / sizeof *(array)))

/* Ends the job with a message, given as for printf, unless `condition` holds. */
#define REQUIRE(condition, ...) ((condition) ? (void)0 : fail(__FILE__, __LINE__, __VA_ARGS__))

_Noreturn void fail(const char *file, int line, const char *format, ...) __attribute__((format(printf, 3, 4)));

/* The ranks of a communicator, as a ring. */
struct ring {
    MPI_Comm comm;
    int rank, ranks, left, right;
};

extern struct ring world, self;

/* Returns zeroed memory, or ends the job. */
void *allocate(size_t size);

/* fill writes bytes that depend on `seed` and on their offset. is_filled checks for those bytes. */
void fill(void *buffer, size_t size, int seed);
bool is_filled(const void *buffer, size_t size, int seed);

void test_absent_rank(void);
void test_accumulate(void);
void test_atomics(void);
void test_datatypes(void);
void test_dynamic(void);
void test_first_isend(void);
void test_floods(void);
void test_modes(void);
void test_packing(void);
void test_progress(void);
void test_threads(void);
void test_unmapping(void);
void test_windows(void);

#endif
