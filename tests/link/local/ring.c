/* Bytes that an earlier lap left in a ring of the local link must not be taken for a new entry. */
#include "link/local/ring.h"
#include "support/harness.h"

enum { RING_SIZE = 4 * CACHE_LINE };

static bool ring_write(struct ring *ring, const uint64_t *packet, size_t size)
{
    char *place = ring_claim(ring, size);
    if (place) {
        memcpy(place + sizeof *packet, packet + 1, size - sizeof *packet);
        ring_publish(ring, (uint32_t)size, ring_entry_size(size));
    }
    return place;
}

RANKS_TEST(unit_ring, an_old_payload_does_not_pass_for_a_stamp, BARE_PROCESS)
{
    _Alignas(CACHE_LINE) char bytes[RING_SIZE] = {0};
    atomic_uint freed = 0;
    struct ring writer = {.bytes = bytes, .at = (void *)bytes, .size = RING_SIZE, .shared_freed = &freed},
                reader = writer;
    uint32_t size;

    /* A packet of two lines, whose every word is the stamp that the ring's second line will have on the next lap. */
    uint64_t packet[CACHE_LINE / sizeof(uint64_t) + 1];
    for (size_t i = 0; i < COUNT_OF(packet); i++)
        packet[i] = (uint64_t)ring_mark(RING_SIZE + CACHE_LINE) << 32 | sizeof *packet;
    while (writer.position < RING_SIZE) {
        CHECK(ring_write(&writer, packet, sizeof packet));
        freed = writer.position;
    }
    ring_advance(&reader, RING_SIZE + CACHE_LINE);
    CHECK_THAT(ring_peek(&reader, &size), "the old payload does not look like a stamp");

    CHECK(ring_write(&writer, packet, sizeof *packet));
    CHECK_EQ(writer.position, reader.position);
    CHECK(!ring_peek(&reader, &size));
}

RANKS_TEST(unit_ring, uses_its_start_while_the_reader_keeps_up_and_all_of_it_otherwise, BARE_PROCESS)
{
    enum { SIZE = 8 * RING_USUAL_SIZE };
    static _Alignas(CACHE_LINE) char bytes[SIZE];
    static const uint64_t packet[KIB];
    atomic_uint freed = 0;
    struct ring writer = {.bytes = bytes, .at = (void *)bytes, .size = SIZE, .shared_freed = &freed};
    for (size_t i = 0; i < 3000; i++, freed = writer.position) {
        size_t size = i % 300 ? CACHE_LINE : 5000;
        CHECK(ring_write(&writer, packet, size));
        CHECK(writer.position % SIZE <= RING_USUAL_SIZE + 5000);
    }
    while (writer.position % SIZE != CACHE_LINE) {
        CHECK(ring_write(&writer, packet, CACHE_LINE));
        freed = writer.position;
    }
    size_t lines = 0;
    while (ring_write(&writer, packet, CACHE_LINE))
        lines++;
    CHECK_EQ(lines, SIZE / CACHE_LINE - 1);
}
