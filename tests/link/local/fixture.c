#include "fixture.h"
#include "base/host.h"
#include "link/local/local.h"
#include "module/module.h"
#include "support/harness.h"
#include "support/inside.h"
#include <sys/mman.h>

enum { ENTRIES = 12, NOISE = 96 };

static struct channel *channel_to(btl_endpoint *peer)
{
    struct channel *channel = channel_peek(&me.context->worker, peer);
    CHECK(channel->route && channel->route->port == me.context->worker.ports.of[LINK_LOCAL]);
    return channel;
}

static struct local_route *route_to(btl_endpoint *peer)
{
    return local_route_of(channel_to(peer)->route);
}

bool is_polled_by(btl_endpoint *peer)
{
    HOLD_CONTEXT;
    return route_to(peer)->slot->polled;
}

bool is_asleep(btl_endpoint *peer)
{
    HOLD_CONTEXT;
    return route_to(peer)->inbox->sleeping;
}

int slots_taken_at(btl_endpoint *peer)
{
    HOLD_CONTEXT;
    int taken = 0;
    for (size_t i = 0; i < INBOX_SLOTS; i++)
        taken += route_to(peer)->inbox->senders[i] != 0;
    return taken;
}

size_t resident_ring_bytes(btl_endpoint *peer)
{
    HOLD_CONTEXT;
    const struct ring *ring = route_to(peer)->rings;
    unsigned char pages[256];
    size_t page = host_page_size(), bytes = 0;
    CHECK(ring->size / page <= sizeof pages && mincore(ring->bytes, ring->size, pages) == 0);
    for (size_t i = 0; i < ring->size / page; i++)
        bytes += pages[i] & 1 ? page : 0;
    return bytes;
}

static void write_sizes(struct ring *ring, uint64_t seed)
{
    for (uint32_t size = 0; size <= CACHE_LINE - 8; size += 7) {
        fill_pattern((char *)ring_stamp(ring, ring->position) + 8, size, seed);
        ring_publish(ring, size, CACHE_LINE);
    }
    const uint32_t last[] = {ring_to_end(ring), ring_to_end(ring) + 1, RING_WRAP - 1};
    ring_publish(ring, last[seed % COUNT_OF(last)], CACHE_LINE);
}

static void write_records(btl_endpoint *peer, uint64_t random)
{
    for (int i = 0; i < ENTRIES; i++) {
        enum lane lane = splitmix64(&random) % LANE_RESULT;
        char noise[NOISE];
        fill_pattern(noise, NOISE, random);
        noise[0] = (char)(splitmix64(&random) % RECORD_KINDS);
        send_raw_record(peer, lane, noise, NOISE);
    }
}

void scribble(btl_endpoint *peer, enum damage damage, uint64_t seed)
{
    HOLD_CONTEXT;
    struct local_route *route = route_to(peer);
    struct inbox *inbox = route->inbox;
    if (damage == DAMAGE_SIZES) {
        write_sizes(&route->rings[seed % LINK_STREAMS], seed);
    } else if (damage == DAMAGE_RECORDS) {
        write_records(peer, seed);
    } else if (damage == DAMAGE_SLOT) {
        fill_pattern(route->slot, route->local->slot_size, seed);
    } else {
        /* We only set bits. Clearing one would erase another sender's notification, which no reader could detect. */
        for (size_t word = 0; word < INBOX_WORDS; word++)
            inbox->callers[word] |= splitmix64(&seed);
        inbox->sleeping = (unsigned)seed | 1;
    }
    inbox->callers[route->index / 64] |= UINT64_C(1) << route->index % 64;
    inbox->called = 1;
}
