/* Derived datatypes: each way to move data, between every pair of layouts. */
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

enum form { PERSISTENT, BUFFERED, CLAIMED, SHORT, TRUNCATED, FORMS };

/* Both types are freed while their requests are pending. The message has `sent` ints, and the receive room
 * for `room`. */
static void send_typed(MPI_Comm comm, enum form form, const struct layout *layout, int count)
{
    const struct layout *vector = &layouts[1];
    int sent = form == TRUNCATED ? count + GROUP : count, room = form == SHORT ? count + GROUP : count, elements;
    int *source = lay_out(layout, sent, world.rank), *target = allocate(room_for(count + GROUP));
    MPI_Datatype source_type = type_of(layout, sent), target_type = type_of(vector, room);
    MPI_Request send, receive;
    MPI_Message message;
    MPI_Status status;
    (form == PERSISTENT ? MPI_Ssend_init
     : form == BUFFERED ? MPI_Ibsend
                        : MPI_Isend)(source, 1, source_type, world.right, 0, comm, &send);
    if (form == PERSISTENT) {
        MPI_Recv_init(target, 1, target_type, world.left, 0, comm, &receive);
    } else if (form == CLAIMED) {
        MPI_Mprobe(world.left, 0, comm, &message, MPI_STATUS_IGNORE);
        MPI_Imrecv(target, 1, target_type, &message, &receive);
    } else {
        MPI_Irecv(target, 1, target_type, world.left, 0, comm, &receive);
    }
    MPI_Type_free(&source_type);
    MPI_Type_free(&target_type);

    int *expected = allocate(room_for(count + GROUP));
    for (int start = 0; start < (form == PERSISTENT ? 2 : 1); start++) {
        if (form == PERSISTENT) {
            source[layout->place(0, count)] += start;
            MPI_Start(&send);
            MPI_Start(&receive);
        }
        int error = class_of(MPI_Wait(&receive, &status));
        MPI_Wait(&send, MPI_STATUS_IGNORE);
        MPI_Get_elements(&status, MPI_INT, &elements);
        for (int i = 0; i < count; i++)
            expected[vector->place(i, count)] = (i + 1) * world.ranks + world.left + (i == 0 ? start : 0);
        REQUIRE(form == TRUNCATED ? error == MPI_ERR_TRUNCATE : error == MPI_SUCCESS && elements == count,
                "form %d of %d ints from %s: error %d, %d ints", form, count, layout->name, error, elements);
        REQUIRE(memcmp(target, expected, room_for(count + GROUP)) == 0, "form %d of %d ints from %s: wrong ints", form,
                count, layout->name);
    }
    if (form == PERSISTENT) {
        MPI_Request_free(&send);
        MPI_Request_free(&receive);
    }
    free(source);
    free(target);
    free(expected);
}

/* These types are contiguous, but their bytes do not begin at the buffer's address. */
static void send_from_bottom(int size)
{
    char *sent = filled(size, world.rank), *received = allocate(size + 3);
    MPI_Datatype absolute, shifted;
    MPI_Aint address;
    MPI_Get_address(sent, &address);
    MPI_Type_create_hindexed(1, &size, &address, MPI_BYTE, &absolute);
    MPI_Type_create_hindexed(1, &size, &(MPI_Aint){3}, MPI_BYTE, &shifted);
    MPI_Type_commit(&absolute);
    MPI_Type_commit(&shifted);
    MPI_Sendrecv(MPI_BOTTOM, 1, absolute, world.right, 0, received, 1, shifted, world.left, 0, world.comm,
                 MPI_STATUS_IGNORE);
    REQUIRE(is_filled(received + 3, size, world.left), "wrong bytes among %d from MPI_BOTTOM", size);
    MPI_Type_free(&absolute);
    MPI_Type_free(&shifted);
    free(sent);
    free(received);
}

/* MPI_DOUBLE_INT is predefined and one of it is contiguous, but an array of it has gaps. */
static void send_pairs(int count)
{
    struct pair {
        double value;
        int index, gap;
    } *sent = allocate(sizeof *sent * count), *received = allocate(sizeof *sent * count);
    for (int i = 0; i < count; i++)
        sent[i] = (struct pair){i + 0.5, i, -1};
    MPI_Sendrecv(sent, count, MPI_DOUBLE_INT, world.right, 0, received, count, MPI_DOUBLE_INT, world.left, 0,
                 world.comm, MPI_STATUS_IGNORE);
    for (int i = 0; i < count; i++)
        REQUIRE(received[i].value == i + 0.5 && received[i].index == i && !received[i].gap, "pair %d of %d", i, count);
    free(sent);
    free(received);
}

void test_typed_messages(void)
{
    int room = 4 * LARGE;
    void *attached = allocate(room);
    MPI_Comm comm = forgiving_copy(world.comm);
    for (int i = 0; i < SIZES; i++) {
        int count = (protocol_sizes[i] / (int)sizeof(int) / GROUP + 1) * GROUP;
        for (const struct layout *layout = layouts; layout < layouts + LENGTH(layouts); layout++) {
            MPI_Buffer_attach(attached, room);
            for (enum form form = PERSISTENT; form < FORMS; form++)
                send_typed(comm, form, layout, count);
            MPI_Buffer_detach(&attached, &room);
        }
        send_from_bottom(protocol_sizes[i]);
        send_pairs(protocol_sizes[i] / 8);
    }
    MPI_Comm_free(&comm);
    free(attached);
}

/* Adds this rank's ints to the right neighbour's, and fetches those into a third layout. */
static void fetch_and_add(const struct layout *from, const struct layout *to, const struct layout *into, int count)
{
    int *source = lay_out(from, count, world.rank), *target = lay_out(to, count, world.rank);
    int *fetched = allocate(room_for(count));
    MPI_Datatype types[] = {type_of(from, count), type_of(to, count), type_of(into, count)};
    MPI_Win window;
    MPI_Win_create(target, (MPI_Aint)room_for(count), 1, MPI_INFO_NULL, world.comm, &window);
    MPI_Win_fence(0, window);
    MPI_Get_accumulate(source, 1, types[0], fetched, 1, types[2], world.right, 0, 1, types[1], MPI_SUM, window);
    MPI_Win_fence(0, window);
    MPI_Win_free(&window);

    int *before = lay_out(into, count, world.right), *sums = lay_out(to, count, world.rank);
    for (int i = 0; i < count; i++)
        sums[to->place(i, count)] += (i + 1) * world.ranks + world.left;
    REQUIRE(memcmp(fetched, before, room_for(count)) == 0, "%d ints fetched from %s into %s", count, to->name,
            into->name);
    REQUIRE(memcmp(target, sums, room_for(count)) == 0, "%d ints added from %s to %s", count, from->name, to->name);
    for (int i = 0; i < LENGTH(types); i++)
        MPI_Type_free(&types[i]);
    free(source);
    free(target);
    free(fetched);
    free(before);
    free(sums);
}

/* osc/rdma would take up to 32 elements to the BTL's atomics, and more through a get and a put. */
void test_derived_accumulate(void)
{
    for (int to = 0; to < LENGTH(layouts); to++)
        for (int into = 0; into < LENGTH(layouts); into++)
            fetch_and_add(&layouts[(to + into) % LENGTH(layouts)], &layouts[to], &layouts[into],
                          into % 2 ? GROUP : 10 * GROUP);
}
