/* Packets that are wrong as a whole, handed to a module's own worker as a link would hand them. */
#include "module/module.h"
#include "support/harness.h"
#include "support/inside.h"
#include "support/notes.h"
#include "support/victim.h"
#include <stdlib.h>

struct packet {
    struct packet_header header;
    struct record record;
    struct note note;
};

/* What rank 1 would send next, were it to send a note to rank 0. */
static struct packet sound_packet(void)
{
    HOLD_CONTEXT;
    const struct worker *worker = &me.context->worker;
    const struct channel *channel = channel_peek(worker, me.next);
    return (struct packet){.header = {.token = worker->token,
                                      .channel = channel->id,
                                      .sequence = channel->receive.lanes[LANE_REQUEST].next_to_arrive,
                                      .version = WIRE_VERSION,
                                      .form = LANE_REQUEST,
                                      .flow = channel->transmit.theirs},
                           .record = {.kind = RECORD_MESSAGE, .tag = NOTE_TAG, .body = sizeof(struct note)}};
}

/* Delivers the packet from a block of exactly `size` bytes, so that ASan sees a read past it. Returns how many packets
 * were dropped. */
static uint64_t deliver(const struct packet *packet, size_t size)
{
    HOLD_CONTEXT;
    uint64_t before = counters_of(me.module).packets_dropped;
    void *copy = new_zeroed(size);
    memcpy(copy, packet, min_u64(size, sizeof *packet));
    worker_deliver(&me.context->worker, copy, size);
    free(copy);
    MUST(btl_progress(me.context));
    return counters_of(me.module).packets_dropped - before;
}

#define DROPPED(size, change)                  \
    do {                                       \
        struct packet packet = sound_packet(); \
        change;                                \
        CHECK_EQ(deliver(&packet, size), 1);   \
    } while (0)

static void deliver_bad_packets(void)
{
    HOLD_CONTEXT;
    const size_t whole = sizeof(struct packet);
    for (size_t size = 0; size < whole; size++)
        if (size < sizeof(struct packet_header) || size % 8)
            DROPPED(size, );
    DROPPED(me.context->worker.ports.longest_packet + 8, );
    for (int bit = 0; bit < 64; bit++)
        DROPPED(whole, packet.header.token ^= UINT64_C(1) << bit);
    DROPPED(whole, packet.header.version++);
    DROPPED(whole, packet.header.channel = NO_CHANNEL);
    DROPPED(whole, packet.header.channel += 100);
    DROPPED(whole, packet.header.channel += 1U << CHANNEL_INDEX_BITS);
    DROPPED(whole, packet.header.sequence--);
    DROPPED(whole, packet.header.sequence += me.module->shared.params.credits);
    for (enum lane lane = 0; lane < LANES; lane++)
        DROPPED(whole, packet.header.flow.received[lane] += 100);
    for (unsigned type = PACKET_GOODBYE + 1; type <= PACKET_TYPE; type++)
        DROPPED(whole, packet.header.form = type);
    DROPPED(sizeof(struct packet_header) + sizeof(struct status) + 8, packet.header.form = PACKET_STATUS);
    DROPPED(sizeof(struct packet_header) + sizeof(struct greeting) + 8, packet.header.form = PACKET_WELCOME);
    for (size_t size = sizeof(struct packet_header); size < 256; size += 8)
        DROPPED(size, (packet.header.form = PACKET_HELLO, packet.header.channel = NO_CHANNEL));
}

RANKS_TEST(bad_packets, are_counted_and_dropped_and_harm_no_channel, .ranks = 2)
{
    struct inbox *inbox = open_inbox();
    warm_up();
    if (me.rank == 0)
        deliver_bad_packets();
    CHECK_EQ(inbox->total, 0);
    barrier();
    send_notes(&(struct stream){me.context, me.next, .id = 0}, 100);
    MUST(btl_flush(me.context, NULL));
    UNTIL(inbox->total == 100);
}

/* The unchanged packet is delivered, which shows that each packet above is dropped for its own flaw. */
RANKS_TEST(bad_packets, differ_in_one_way_from_one_that_is_delivered, .victims = 1 << 1, .params = "close_timeout=1ms")
{
    struct inbox *inbox = open_inbox();
    warm_up();
    if (me.rank == 1)
        sleep_for_ever();
    struct packet packet = sound_packet();
    CHECK_EQ(deliver(&packet, sizeof packet), 0);
    CHECK_EQ(inbox->total, 1);
    CHECK_EQ(deliver(&packet, sizeof packet), 1);
    CHECK_EQ(inbox->total, 1);
}

RANKS_TEST(bad_packets, from_a_peer_that_lacks_the_token_open_no_channel, .start = START_OPEN,
           .params = "close_timeout=1ms", .victims = 1 << 1)
{
    struct inbox *inbox = open_inbox();
    if (me.rank == 1) {
        add_rank(0)->address.token++;
        MUST(try_note(&(struct stream){me.context, me.peers[0], .id = 0}, 0));
        REFUSED(btl_flush(me.context, me.peers[0]), -ECONNRESET, "given up on us");
        return;
    }
    UNTIL(counters_of(me.module).packets_dropped && counters_of(me.module).endpoints == 1);
    CHECK_EQ(inbox->total, 0);
}
