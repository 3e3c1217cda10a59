/* The pages that a backlog makes a ring use. */
#include "base/host.h"
#include "fixture.h"
#include "link/local/ring.h"
#include "support/emulator.h"
#include "support/local_link.h"
#include "support/notes.h"

/* The sizes leave the reader at different places in the ring, and the page that it polls there stays. */
RANKS_TEST(unit_ring, gives_back_the_pages_of_a_backlog_and_goes_on, .params = LOCAL " credits=64",
           .silent = RANK_BIT(1))
{
    atomic_uint *sent = me.scratch;
    struct inbox *inbox = open_inbox();
    struct stream stream = {me.context, .endpoint = me.next};
    size_t usual = RING_USUAL_SIZE + host_page_size();
    if (host_page_size() > 4 * KIB)
        SKIP("a ring has too few pages of this size");
    skip_under_qemu("gives no pages back");
    warm_up();
    for (stream.size = 3000; stream.size < 8000; stream.size += 2200) {
        quiet_barrier();
        while (me.rank == 0 && try_note(&stream, BTL_NOW) == 0)
            ++*sent;
        CHECK(me.rank == 1 || resident_ring_bytes(me.next) > usual);
        quiet_barrier();
        UNTIL(me.rank == 0 ? resident_ring_bytes(me.next) <= usual : inbox->total == *sent);
        barrier();
    }
}
