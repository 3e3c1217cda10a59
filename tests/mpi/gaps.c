/* Long messages of mixed structs with gaps. They are packed in pieces, and the pieces end inside the elements. */
#include "cases.h"
#include <stdlib.h>
#include <string.h>

/* A record's size is odd, so the pieces of a long message end at each place in it. */
enum { FIELDS = 5, RECORD = 1 + 3 * 8 + 2 + 16 + 2 * 4, UNTOUCHED = 0x5a };
static const int field_sizes[FIELDS] = {1, 3 * 8, 2, 16, 2 * 4};

/* Where the fields of a record lie. All layouts have the same signature. */
static const struct layout {
    MPI_Aint places[FIELDS], extent;
} layouts[] = {
    {{0, 8, 34, 40, 60}, 72},
    {{95, 64, 50, 16, 4}, 96},
    {{0, 1, 25, 27, 43}, RECORD},
};

static MPI_Datatype type_of(const struct layout *layout)
{
    MPI_Datatype fields, type;
    MPI_Type_create_struct(FIELDS, (int[]){1, 3, 1, 1, 2}, layout->places,
                           (MPI_Datatype[]){MPI_CHAR, MPI_DOUBLE, MPI_SHORT, MPI_C_DOUBLE_COMPLEX, MPI_INT}, &fields);
    MPI_Type_create_resized(fields, 0, layout->extent, &type);
    MPI_Type_free(&fields);
    MPI_Type_commit(&type);
    return type;
}

/* Returns room for one more than `room` records, of which the first `count` are filled in. */
static char *lay_out(const struct layout *layout, int count, int room, int seed)
{
    size_t size = (size_t)(room + 1) * layout->extent;
    char *buffer = memset(allocate(size), UNTOUCHED, size), *packed = filled((size_t)count * RECORD, seed);
    const char *from = packed;
    for (int i = 0; i < count; i++)
        for (int field = 0; field < FIELDS; from += field_sizes[field++])
            memcpy(buffer + i * layout->extent + layout->places[field], from, field_sizes[field]);
    free(packed);
    return buffer;
}

enum arrival { EXPECTED, UNEXPECTED, CLAIMED, ARRIVALS };

/* The types are freed as soon as MPI allows, which is while they are still needed. */
static void pass(const struct ring *ring, const struct layout *from, const struct layout *to, int count, int room,
                 enum arrival arrival)
{
    int taken = count < room ? count : room, bytes, error;
    char *sent = lay_out(from, count, count, ring->rank), *received = lay_out(to, 0, room, 0);
    char *expected = lay_out(to, taken, room, ring->left);
    MPI_Datatype sent_type = type_of(from), received_type = type_of(to);
    MPI_Request send, receive;
    MPI_Message message;
    MPI_Status status;
    if (arrival == EXPECTED) {
        MPI_Irecv(received, room, received_type, ring->left, 0, ring->comm, &receive);
        MPI_Type_free(&received_type);
        MPI_Barrier(ring->comm);
    }
    (count % 2 ? MPI_Isend : MPI_Issend)(sent, count, sent_type, ring->right, 0, ring->comm, &send);
    MPI_Type_free(&sent_type);
    if (arrival == EXPECTED) {
        error = MPI_Wait(&receive, &status);
    } else if (arrival == UNEXPECTED) {
        MPI_Probe(ring->left, 0, ring->comm, MPI_STATUS_IGNORE);
        error = MPI_Recv(received, room, received_type, ring->left, 0, ring->comm, &status);
    } else {
        MPI_Mprobe(ring->left, 0, ring->comm, &message, MPI_STATUS_IGNORE);
        error = MPI_Mrecv(received, room, received_type, &message, &status);
    }
    if (arrival != EXPECTED)
        MPI_Type_free(&received_type);
    MPI_Get_count(&status, MPI_BYTE, &bytes);
    REQUIRE(taken < count ? class_of(error) == MPI_ERR_TRUNCATE : error == MPI_SUCCESS && bytes == count * RECORD,
            "%d records into room for %d gave error %d and %d bytes", count, room, error, bytes);
    REQUIRE(memcmp(received, expected, (size_t)(room + 1) * to->extent) == 0,
            "wrong bytes after %d records from layout %td into room for %d of layout %td, in arrival %d", count,
            from - layouts, room, to - layouts, arrival);
    REQUIRE(MPI_Wait(&send, MPI_STATUS_IGNORE) == MPI_SUCCESS, "the send of %d records failed", count);
    free(sent);
    free(received);
    free(expected);
}

void test_gaps(void)
{
    /* These just pass 16 KiB, 32 KiB and 128 KiB, and the last has more pieces than a record has bytes. */
    static const int counts[] = {1, 322, 643, 2571, 17001};
    enum { LAYOUTS = LENGTH(layouts) };
    for (int alone = 0, turn = 0; alone < 2; alone++) {
        MPI_Comm comm = forgiving_copy(alone ? self.comm : world.comm);
        const struct ring ring = ring_of(comm);
        for (int i = 0; i < LENGTH(counts); i++) {
            const int rooms[] = {counts[i], counts[i] + 3, counts[i] - 1, counts[i] / 2};
            for (int pair = 0; pair < LAYOUTS * LAYOUTS - 1; pair++)
                for (enum arrival arrival = 0; arrival < ARRIVALS; arrival++, turn++)
                    pass(&ring, &layouts[pair / LAYOUTS], &layouts[pair % LAYOUTS], counts[i],
                         rooms[turn % LENGTH(rooms)], arrival);
        }
        MPI_Comm_free(&comm);
    }
}
