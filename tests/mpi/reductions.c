/* Integer reductions give what C's arithmetic gives: narrow sums wrap around, at every place in an array. */
#include "cases.h"
#include <limits.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* Long enough for the widest vector instructions, with elements left over. */
enum { COUNT = 1003 };

#define NAMED(handle) #handle, handle

static const struct narrow {
    const char *name;
    MPI_Datatype handle;
    int size;
} narrow_types[] = {
    {NAMED(MPI_INT8_T), 1},   {NAMED(MPI_UINT8_T), 1}, {NAMED(MPI_SIGNED_CHAR), 1}, {NAMED(MPI_UNSIGNED_CHAR), 1},
    {NAMED(MPI_INTEGER1), 1}, {NAMED(MPI_INT16_T), 2}, {NAMED(MPI_UINT16_T), 2},    {NAMED(MPI_UNSIGNED_SHORT), 2},
    {NAMED(MPI_INTEGER2), 2}, {NAMED(MPI_SHORT), 2},
};

static unsigned element(const void *array, int size, int index)
{
    return size == 1 ? ((const uint8_t *)array)[index] : ((const uint16_t *)array)[index];
}

/* `sums` must hold `times` times each of `terms`. */
static void require_sums(const char *call, const struct narrow *type, const void *terms, const void *sums, int times)
{
    for (int i = 0; i < COUNT; i++) {
        unsigned term = element(terms, type->size, i), sum = element(sums, type->size, i);
        REQUIRE(sum == (term * times) % (1U << (CHAR_BIT * type->size)), "%s of %s: %d times %u is %u, at %d", call,
                type->name, times, term, sum, i);
    }
}

static void sum_narrow(const struct narrow *type)
{
    size_t size = (size_t)type->size * COUNT;
    char *terms = filled(size, 0), *sums = filled(size, 0);
    MPI_Request request;
    MPI_Win window;
    MPI_Reduce_local(terms, sums, COUNT, type->handle, MPI_SUM);
    require_sums("MPI_Reduce_local", type, terms, sums, 2);
    MPI_Allreduce(terms, sums, COUNT, type->handle, MPI_SUM, world.comm);
    require_sums("MPI_Allreduce", type, terms, sums, world.ranks);
    MPI_Iscan(terms, sums, COUNT, type->handle, MPI_SUM, world.comm, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    require_sums("MPI_Iscan", type, terms, sums, world.rank + 1);

    memcpy(sums, terms, size);
    MPI_Win_create(sums, (MPI_Aint)size, 1, MPI_INFO_NULL, world.comm, &window);
    MPI_Win_fence(0, window);
    MPI_Accumulate(terms, COUNT, type->handle, world.right, 0, COUNT, type->handle, MPI_SUM, window);
    MPI_Win_fence(0, window);
    MPI_Win_free(&window);
    require_sums("MPI_Accumulate", type, terms, sums, 2);
    free(terms);
    free(sums);
}

static void compare_unsigned_longs(void)
{
    unsigned long own = world.rank ? ULONG_MAX : 1, least, most;
    MPI_Allreduce(&own, &least, 1, MPI_UNSIGNED_LONG, MPI_MIN, world.comm);
    MPI_Allreduce(&own, &most, 1, MPI_UNSIGNED_LONG, MPI_MAX, world.comm);
    REQUIRE(least == 1 && most == ULONG_MAX, "the least unsigned long is %lu, and the greatest %lu", least, most);
}

void test_reductions(void)
{
    for (int i = 0; i < LENGTH(narrow_types); i++)
        sum_narrow(&narrow_types[i]);
    compare_unsigned_longs();
}
