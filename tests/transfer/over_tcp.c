/* Large payloads over TCP: resets in their midst, and the sockets' pacing. */
#include "sides.h"
#include "support/hosts.h"
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

/* One rank's packer stops several times, and each time the other resets the connection at one of its two ends. */
static void reset_midway(void)
{
    enum { STOPS = 3 };
    const size_t size = 8 * MIB + 3;
    const enum layout *shapes = me.plan->data;
    bool stops = me.rank == (shapes[0] == PACKED ? 0 : 1);
    struct side side = {.shape = shapes[me.rank], .stop_every = 2 * MIB, .stops = stops ? STOPS : 0};
    int resets = 0;
    exchange_greetings();
    me.rank == 0 ? side_send(&side, me.next, 1, size, 0) : side_receive(&side, me.next, 1, size);
    for (unsigned stop = 1; stop <= STOPS && !stops; stop++) {
        UNTIL(GATE->reached == stop);
        resets += reset_connections((int)stop % 2);
        GATE->opened++;
    }
    CHECK(stops || resets > 0);
    if (me.rank == 0)
        MUST(side_end(&side));
    else
        side_end_receive(&side, 1, size);
    CHECK(side.shape != PACKED || side.seen == size);
    CHECK_EQ(counters_of(me.module).peers_failed, 0);
}

Test(streamed_parts, survive_resets_and_are_packed_once)
{
    RUN_ON_HOSTS(TWO_HOSTS, reset_midway, .data = (enum layout[]){PACKED, PLAIN});
}

Test(streamed_parts, survive_resets_and_are_unpacked_once)
{
    RUN_ON_HOSTS(TWO_HOSTS, reset_midway, .data = (enum layout[]){PLAIN, PACKED});
}

/* Such sends end before the peer has them, so what is sent again must not come from their buffers. */
HOSTS_TEST(streamed_parts, survive_a_reset_after_their_buffer_was_given_back, TWO_HOSTS, .silent = RANK_BIT(1))
{
    const size_t sizes[] = {100 * KIB, 2 * MIB};
    exchange_greetings();
    for (uint64_t tag = 0; tag < COUNT_OF(sizes); tag++) {
        struct side side = {.shape = me.rank == 0 ? PLAIN : PACKED, .stop_every = sizes[tag] - 40 * KIB, .stops = 1};
        if (me.rank == 0) {
            side_send(&side, me.next, tag, sizes[tag], BTL_LOCAL | BTL_TAG_AT_ONCE);
            UNTIL(GATE->reached);
            if (btl_done(&side.transfer.done))
                memset(side.transfer.data, 0, sizes[tag]);
            reset_connections(1);
            GATE->reached = 0;
            GATE->opened = 1;
            MUST(side_end(&side));
        } else {
            side_receive(&side, me.next, tag, sizes[tag]);
            side_end_receive(&side, tag, sizes[tag]);
            GATE->opened = 0;
        }
        exchange_greetings();
    }
}

static bool has_bbr(int descriptor)
{
    char name[16] = "";
    getsockopt(descriptor, IPPROTO_TCP, TCP_CONGESTION, name, &(socklen_t){sizeof name - 1});
    return strcmp(name, "bbr") == 0;
}

static bool some_connection_has_bbr(void)
{
    int connections = 0, paced = 0;
    for (int descriptor = 0; descriptor < 1024; descriptor++) {
        struct tcp_info info = {0};
        getsockopt(descriptor, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info});
        connections += info.tcpi_state == TCP_ESTABLISHED;
        paced += info.tcpi_state == TCP_ESTABLISHED && has_bbr(descriptor);
    }
    CHECK(connections > 0);
    return paced;
}

/* Under load a handshake on loopback can look like one on a long wire, so the ranks connect until one has not. */
RANKS_TEST(pacing, is_turned_off_on_a_short_wire, .start = START_BARE)
{
    int fresh = socket(AF_INET, SOCK_STREAM, 0);
    bool is_default = has_bbr(fresh), paced[2] = {true, true};
    close(fresh);
    if (!link_connects() || !is_default)
        SKIP("it takes our own connections, on a host whose default is BBR");
    while (paced[0] || paced[1]) {
        open_module(NULL);
        record_errors();
        barrier();
        add_rank(1 - me.rank);
        exchange_greetings();
        allgather(&(bool){some_connection_has_bbr()}, paced, sizeof *paced);
        MUST(close_module());
    }
}
