/* The helpers that cases.h declares. */
#include "cases.h"
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

struct ring world, self;
char setting[128];

const int protocol_sizes[SIZES] = {8, 3000, 12000, 40000, 90000, LARGE};

void fail(const char *file, int line, const char *format, ...)
{
    char text[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    fprintf(stderr, "%s:%d: rank %d: %s%s%s\n", file, line, world.rank, setting, *setting ? ": " : "", text);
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

struct ring ring_of(MPI_Comm comm)
{
    struct ring ring = {.comm = comm};
    MPI_Comm_rank(comm, &ring.rank);
    MPI_Comm_size(comm, &ring.ranks);
    ring.left = (ring.rank + ring.ranks - 1) % ring.ranks;
    ring.right = (ring.rank + 1) % ring.ranks;
    return ring;
}

char *filled(size_t size, int seed)
{
    char *buffer = allocate(size);
    fill(buffer, size, seed);
    return buffer;
}

MPI_Comm forgiving_copy(MPI_Comm comm)
{
    MPI_Comm copy;
    MPI_Comm_dup(comm, &copy);
    MPI_Comm_set_errhandler(copy, MPI_ERRORS_RETURN);
    return copy;
}

int class_of(int error)
{
    MPI_Error_class(error, &error);
    return error;
}

void check_status(const char *file, int line, const MPI_Status *status, int source, int tag, int size)
{
    int count, cancelled;
    MPI_Get_count(status, MPI_BYTE, &count);
    MPI_Test_cancelled(status, &cancelled);
    if (status->MPI_SOURCE != source || status->MPI_TAG != tag || count != size || cancelled)
        fail(file, line, "source %d, tag %d, %d bytes, cancelled %d; expected source %d, tag %d, %d bytes",
             status->MPI_SOURCE, status->MPI_TAG, count, cancelled, source, tag, size);
}

void require_no_message(MPI_Comm comm)
{
    MPI_Status status;
    int found;
    MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &found, &status);
    REQUIRE(!found, "a stray message came from rank %d, with tag %d", status.MPI_SOURCE, status.MPI_TAG);
}

void receive_filled(int size, int seed, int source, int tag, MPI_Comm comm)
{
    char *buffer = allocate(size);
    MPI_Status status;
    MPI_Recv(buffer, size, MPI_BYTE, source, tag, comm, &status);
    require_status(&status, source, tag, size);
    REQUIRE(is_filled(buffer, size, seed), "wrong bytes among %d from rank %d, with tag %d", size, source, tag);
    free(buffer);
}
