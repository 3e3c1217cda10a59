/* Register, unmap, map again, transfer, compare. Where pages are pinned, a stale registration moves the old ones. */
#include "fixture.h"

enum { ROUNDS = 3 };

/* Both ends use the same address in every round, with new pages behind it. */
static void transfer_between_fresh_pages(bool put)
{
    char *memory = map_at(NULL, MIB);
    bool is_source = (me.rank == 0) == put;
    for (int round = 0; round < ROUNDS; round++) {
        if (is_source)
            fill_pattern(memory, MIB, round);
        btl_region *region = NULL;
        struct remote remote = {0};
        if (me.rank == 1) {
            MUST(btl_register(me.module, memory, MIB, BTL_READ | BTL_WRITE, &region));
            remote = remote_of(region, memory);
        }
        broadcast(1, &remote, sizeof remote);
        if (me.rank == 0) {
            RETRY(put ? btl_put(me.context, me.next, memory, MIB, remote.address, remote.key, 0, NULL)
                      : btl_get(me.context, me.next, memory, MIB, remote.address, remote.key, 0, NULL));
            MUST(btl_flush(me.context, NULL));
        }
        barrier();
        CHECK_THAT(pattern_mismatch(memory, MIB, round) == MIB, "stale bytes in round %d", round);
        if (region)
            MUST(btl_deregister(region));
        CHECK_EQ(munmap(memory, MIB), 0);
        map_at(memory, MIB);
    }
}

RANKS_TEST(stale, put_uses_the_new_pages, .params = "cache=on", .with_fabric = true)
{
    transfer_between_fresh_pages(true);
}

RANKS_TEST(stale, get_uses_the_new_pages, .params = "cache=on", .with_fabric = true)
{
    transfer_between_fresh_pages(false);
}
