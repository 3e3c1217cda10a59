/* Derived datatypes: send, put and get between every pair of layouts. */
#include "cases.h"
#include <stdlib.h>
#include <string.h>

/* Each layout holds `count` ints, where `count` is a multiple of GROUP, and spans at most SPREAD * `count` ints. */
enum { GROUP = 12, SPREAD = 3 };

struct layout {
    const char *name;
    void (*make)(int count, MPI_Datatype *type);
    int (*place)(int index, int count); /* the position of int `index`, computed without MPI */
};

static void make_contiguous(int count, MPI_Datatype *type)
{
    MPI_Type_contiguous(count, MPI_INT, type);
}

static int place_contiguous(int index, int count)
{
    (void)count;
    return index;
}

static void make_vector(int count, MPI_Datatype *type)
{
    MPI_Type_vector(count / 3, 3, 5, MPI_INT, type);
}

static int place_vector(int index, int count)
{
    (void)count;
    return index / 3 * 5 + index % 3;
}

/* Two long blocks, the later one first. */
static void make_indexed(int count, MPI_Datatype *type)
{
    MPI_Type_indexed(2, (int[]){count / 2, count / 2}, (int[]){count, 1}, MPI_INT, type);
}

static int place_indexed(int index, int count)
{
    return index < count / 2 ? count + index : 1 + index - count / 2;
}

/* An array of structs with holes: one int, a gap, three ints, two gaps. */
static void make_structs(int count, MPI_Datatype *type)
{
    MPI_Datatype fields, padded;
    MPI_Type_create_struct(2, (int[]){1, 3}, (MPI_Aint[]){0, 2 * sizeof(int)}, (MPI_Datatype[]){MPI_INT, MPI_INT},
                           &fields);
    MPI_Type_create_resized(fields, 0, 7 * sizeof(int), &padded);
    MPI_Type_contiguous(count / 4, padded, type);
    MPI_Type_free(&fields);
    MPI_Type_free(&padded);
}

static int place_structs(int index, int count)
{
    (void)count;
    return index / 4 * 7 + index % 4 + (index % 4 > 0);
}

/* The inside of a matrix of 8 rows. */
static void make_subarray(int count, MPI_Datatype *type)
{
    MPI_Type_create_subarray(2, (int[]){8, count / 6 + 2}, (int[]){6, count / 6}, (int[]){1, 1}, MPI_ORDER_C, MPI_INT,
                             type);
}

static int place_subarray(int index, int count)
{
    int columns = count / 6;
    return (index / columns + 1) * (columns + 2) + index % columns + 1;
}

static const struct layout layouts[] = {
    {"contiguous", make_contiguous, place_contiguous}, {"vector", make_vector, place_vector},
    {"indexed", make_indexed, place_indexed},          {"structs", make_structs, place_structs},
    {"subarray", make_subarray, place_subarray},
};

static size_t room_for(int count)
{
    return sizeof(int) * SPREAD * count;
}

/* Returns a rank's ints in a layout, with zeros in the gaps. */
static int *lay_out(const struct layout *layout, int count, int rank)
{
    int *buffer = allocate(room_for(count));
    for (int i = 0; i < count; i++)
        buffer[layout->place(i, count)] = (i + 1) * world.ranks + rank;
    return buffer;
}

static MPI_Datatype type_of(const struct layout *layout, int count)
{
    MPI_Datatype type;
    layout->make(count, &type);
    MPI_Type_commit(&type);
    return type;
}

enum way { SEND, PUT, GET };
static const char *const way_names[] = {"send", "put", "get"};

/* Moves the left neighbour's ints to this rank. */
static void move(enum way way, const struct layout *from, const struct layout *to, int count)
{
    int *source = lay_out(from, count, world.rank), *target = allocate(room_for(count));
    MPI_Datatype source_type = type_of(from, count), target_type = type_of(to, count);
    if (way == SEND) {
        MPI_Sendrecv(source, 1, source_type, world.right, 0, target, 1, target_type, world.left, 0, world.comm,
                     MPI_STATUS_IGNORE);
    } else {
        MPI_Win window;
        MPI_Win_create(way == PUT ? target : source, (MPI_Aint)room_for(count), 1, MPI_INFO_NULL, world.comm, &window);
        MPI_Win_fence(0, window);
        if (way == PUT)
            MPI_Put(source, 1, source_type, world.right, 0, 1, target_type, window);
        else
            MPI_Get(target, 1, target_type, world.left, 0, 1, source_type, window);
        MPI_Win_fence(0, window);
        MPI_Win_free(&window);
    }

    int *expected = lay_out(to, count, world.left);
    REQUIRE(memcmp(target, expected, room_for(count)) == 0, "%s of %d ints from %s to %s", way_names[way], count,
            from->name, to->name);
    MPI_Type_free(&source_type);
    MPI_Type_free(&target_type);
    free(source);
    free(target);
    free(expected);
}

void test_datatypes(void)
{
    for (const struct layout *from = layouts; from < layouts + LENGTH(layouts); from++) {
        for (const struct layout *to = layouts; to < layouts + LENGTH(layouts); to++) {
            for (int count = GROUP; count < 300000; count *= 12)
                move(SEND, from, to, count);
            /* osc makes an operation of each contiguous block, so these start thousands of operations at once. */
            move(PUT, from, to, GROUP * 500);
            move(GET, from, to, GROUP * 500);
        }
    }
}
