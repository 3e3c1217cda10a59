/* In a module that listens or connects, the provider's key reaches just what its region allows. The peer here edits
 * its copy of the key, and so gets past the checks at the origin. */
#include "module/module.h"
#include "support/service.h"
#include <stdlib.h>

enum { SIZE = 64 << 10, MARGIN = 64, WHOLE = SIZE + 2 * MARGIN };

#define EXACT .params = "cache=on local=off"

static void skip_where_a_bad_key_is_fatal(void)
{
    if (link_is_shimmed())
        SKIP("the shim takes the use of a bad key for a breach");
    if (link_is("shm"))
        SKIP("shm reads with no look at the key, which gives its own user nothing new");
}

static struct remote widened(struct remote remote)
{
    struct key *key = (struct key *)remote.key;
    key->size += MARGIN;
    key->access |= BTL_READ | BTL_WRITE;
    key->seal = key_seal(key, me.next->owner);
    return remote;
}

static int get(const struct remote *remote, size_t size)
{
    struct btl_completion done = {0};
    char *landed = new_zeroed(size);
    MUST(btl_get(me.context, me.next, landed, size, remote->address, remote->key, 0, &done));
    int status = btl_wait(me.context, &done, -1);
    free(landed);
    return status;
}

/* No call takes a key out of libfabric's own cache, so one that was made before the listener outlives its region. */
static void check_is_dead(const struct remote *remote)
{
    if (!(((const struct key *)remote->key)->means & MEANS_FABRIC_LINGERS))
        CHECK_EQ(get(remote, SIZE), -EACCES);
}

static struct remote offer(char *memory, size_t size, unsigned access, btl_region **region)
{
    MUST(btl_register(me.module, memory, size, access, region));
    return remote_of(*region, memory);
}

/* Three regions exist before the listener does: a released one, one inside the registration of a larger one that was
 * released, and one by itself. The last two are made after it. */
RANKS_TEST(exact_keys, reach_their_bytes_with_their_rights_until_release, EXACT)
{
    enum { RELEASED, INSIDE, ALONE, AFTER, UNREADABLE, REGIONS };
    struct remote remotes[REGIONS], old_inside;
    btl_region *regions[REGIONS];
    char *memory[REGIONS];
    skip_where_a_bad_key_is_fatal();
    for (int i = 0; i < REGIONS; i++)
        memory[i] = new_zeroed(WHOLE);
    if (me.rank == 0) {
        remotes[RELEASED] = offer(memory[RELEASED], SIZE, BTL_READ, &regions[RELEASED]);
        offer(memory[INSIDE], WHOLE, BTL_READ, &regions[INSIDE]);
        MUST(btl_deregister(regions[RELEASED]));
        MUST(btl_deregister(regions[INSIDE]));
        old_inside = offer(memory[INSIDE], SIZE, BTL_READ, &regions[INSIDE]);
        remotes[ALONE] = offer(memory[ALONE], SIZE, BTL_READ, &regions[ALONE]);
        listen_here(NULL, NULL, NULL);
        remotes[INSIDE] = remote_of(regions[INSIDE], memory[INSIDE]);
        remotes[AFTER] = offer(memory[AFTER], SIZE, BTL_READ, &regions[AFTER]);
        remotes[UNREADABLE] = offer(memory[UNREADABLE], SIZE, BTL_WRITE, &regions[UNREADABLE]);
    }
    for (int i = 0; i < REGIONS; i++)
        broadcast(0, &remotes[i], sizeof *remotes);
    broadcast(0, &old_inside, sizeof old_inside);
    for (int i = INSIDE; i <= UNREADABLE && me.rank == 1; i++) {
        struct remote wide = widened(remotes[i]);
        CHECK_EQ(get(i == UNREADABLE ? &wide : &remotes[i], SIZE), i == UNREADABLE ? -EACCES : 0);
        CHECK(get(&wide, SIZE + MARGIN) < 0);
    }
    if (me.rank == 1) {
        MUST(get(&old_inside, SIZE));
        check_is_dead(&remotes[RELEASED]);
    }
    barrier();
    for (int i = INSIDE; i < REGIONS && me.rank == 0; i++)
        MUST(btl_deregister(regions[i]));
    barrier();
    if (me.rank == 1) {
        CHECK_EQ(get(&remotes[INSIDE], SIZE), -EACCES);
        CHECK_EQ(get(&remotes[AFTER], SIZE), -EACCES);
        check_is_dead(&remotes[ALONE]);
    }
    barrier();
    for (int i = 0; i < REGIONS; i++)
        free(memory[i]);
}

/* On verbs a put is read back, which must need no right to read the region. */
RANKS_TEST(exact_keys, let_a_put_into_a_region_that_cannot_be_read, EXACT)
{
    listen_here(NULL, NULL, NULL);
    struct exposed exposed = expose(SIZE, BTL_WRITE, HEAP_MEMORY);
    const struct link *fabric = me.module->shared.links[LINK_FABRIC];
    char *source = new_pattern(SIZE, 1);
    CHECK(!fabric->writers_can_read || !(exposed.region->key.means & MEANS_FABRIC));
    CHECK(!(shim_is("verbs") || shim_is("connected")) || (exposed.region->key.means & MEANS_FABRIC));
    RETRY(btl_put(me.context, me.next, source, SIZE, exposed.next->address, exposed.next->key, 0, NULL));
    MUST(btl_flush(me.context, NULL));
    barrier();
    CHECK_PATTERN(exposed.memory, SIZE, 1);
    withdraw(&exposed);
    free(source);
}

/* SplitMix64 can be run backward, so one of its numbers gives away the next. */
static bool follows_by_split_mix(uint64_t first, uint64_t second)
{
    uint64_t state = first ^ first >> 31 ^ first >> 62;
    state *= 0x319642b2d24d8ec3;
    state ^= state >> 27 ^ state >> 54;
    state *= 0x96de1b173f119089;
    state ^= state >> 30 ^ state >> 60;
    return splitmix64(&state) >> 1 == second >> 1;
}

RANKS_TEST(unit_keys, and_ids_are_random_in_every_bit, .ranks = 1, .params = "cache=off", .with_fabric = true)
{
    enum { REGIONS = 1000 };
    static char memory[REGIONS];
    struct link_grant last = {0};
    unsigned ones[64] = {0};
    uint64_t state = 1, sample = splitmix64(&state);
    CHECK(follows_by_split_mix(sample, splitmix64(&state)));
    for (int i = 0; i < REGIONS; i++) {
        btl_region *region;
        MUST(btl_register(me.module, &memory[i], 1, BTL_READ, &region));
        struct link_grant grant = region->key.grant;
        CHECK(grant.fabric_key && !follows_by_split_mix(last.id, grant.id));
        for (uint64_t bit = 0; bit < 2; bit++)
            CHECK(!follows_by_split_mix(last.fabric_key << 1 | bit, grant.fabric_key << 1));
        for (int bit = 0; bit < 64; bit++)
            ones[bit] += grant.id >> bit & 1;
        last = grant;
    }
    for (int bit = 0; bit < 64; bit++)
        CHECK_THAT(ones[bit] > REGIONS / 3 && ones[bit] < 2 * REGIONS / 3, "bit %d was set in %u ids", bit, ones[bit]);
}
