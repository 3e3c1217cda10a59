/* Runs the cases that the arguments name, in order. The ranks exchange no message before the first case, so that it can
 * test first contact. */
#include "cases.h"
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const struct {
    const char *name;
    void (*run)(void);
} cases[] = {
    {"absent_rank", test_absent_rank}, {"accumulate", test_accumulate}, {"atomics", test_atomics},
    {"datatypes", test_datatypes},     {"dynamic", test_dynamic},       {"first_isend", test_first_isend},
    {"floods", test_floods},           {"modes", test_modes},           {"packing", test_packing},
    {"progress", test_progress},       {"threads", test_threads},       {"unmapping", test_unmapping},
    {"windows", test_windows},
};

struct ring world, self;

void fail(const char *file, int line, const char *format, ...)
{
    char text[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    fprintf(stderr, "%s:%d: rank %d: %s\n", file, line, world.rank, text);
    _Exit(1);
}

void *allocate(size_t size)
{
    void *memory = calloc(1, size + 1);
    REQUIRE(memory, "no memory for %zu bytes", size);
    return memory;
}

static unsigned char pattern(size_t index, int seed)
{
    return (unsigned char)((((uint32_t)index + (uint32_t)seed * 7919 + 1) * UINT32_C(2654435761)) >> 24);
}

void fill(void *buffer, size_t size, int seed)
{
    for (size_t i = 0; i < size; i++)
        ((unsigned char *)buffer)[i] = pattern(i, seed);
}

bool is_filled(const void *buffer, size_t size, int seed)
{
    for (size_t i = 0; i < size; i++)
        if (((const unsigned char *)buffer)[i] != pattern(i, seed))
            return false;
    return true;
}

static struct ring ring_of(MPI_Comm comm)
{
    struct ring ring = {.comm = comm};
    MPI_Comm_rank(comm, &ring.rank);
    MPI_Comm_size(comm, &ring.ranks);
    ring.left = (ring.rank + ring.ranks - 1) % ring.ranks;
    ring.right = (ring.rank + 1) % ring.ranks;
    return ring;
}

static void run(const char *name)
{
    int i = 0;
    while (i < LENGTH(cases) && strcmp(cases[i].name, name) != 0)
        i++;
    REQUIRE(i < LENGTH(cases), "no case is called %s", name);
    cases[i].run();
    MPI_Barrier(world.comm);
    if (world.rank == 0)
        fprintf(stderr, "finished %s\n", name);
}

int main(int argc, char **argv)
{
    /* Ask for MPI_THREAD_MULTIPLE only when a case needs it, because the plugin takes other paths without threads. */
    int wanted = MPI_THREAD_SINGLE, provided;
    for (int i = 1; i < argc; i++)
        if (strcmp(argv[i], "threads") == 0)
            wanted = MPI_THREAD_MULTIPLE;
    MPI_Init_thread(&argc, &argv, wanted, &provided);
    world = ring_of(MPI_COMM_WORLD);
    self = ring_of(MPI_COMM_SELF);
    REQUIRE(provided >= wanted, "MPI gave thread level %d, not %d", provided, wanted);
    REQUIRE(argc > 1 && world.ranks % 2 == 0, "give the names of cases, and an even number of ranks");
    for (int i = 1; i < argc; i++)
        run(argv[i]);
    return MPI_Finalize();
}
