/* Regions and keys: bounds, rights and revocation. */
#include "support/harness.h"
#include "support/notes.h"
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { SIZE = 100 * 1024 };

static char buffer[SIZE];

static int put_at(uint64_t address, size_t size, const void *key)
{
    return btl_put(me.context, me.next, buffer, size, address, key, 0, NULL);
}

static int get_at(uint64_t address, size_t size, const void *key)
{
    return btl_get(me.context, me.next, buffer, size, address, key, 0, NULL);
}

static int add_at(uint64_t address, enum btl_type type, const void *key)
{
    static const uint64_t zero;
    return btl_atomic(me.context, me.next, BTL_ADD, type, &zero, NULL, address, key, 0, NULL);
}

RANKS_TEST(regions, a_range_outside_the_key_is_refused, .params = "cache=on", .with_fabric = true)
{
    struct exposed exposed = expose(1000, ALL_ACCESS, HEAP_MEMORY);
    uint64_t start = exposed.next->address;
    const void *key = exposed.next->key;
    REFUSED(put_at(start - 1, 1, key), -ERANGE, "btl_put");
    REFUSED(put_at(start, 1001, key), -ERANGE, "btl_put");
    REFUSED(put_at(start + 1000, 1, key), -ERANGE, "btl_put");
    REFUSED(put_at(start + 8, SIZE_MAX - 3, key), -ERANGE, "btl_put");
    REFUSED(put_at(UINT64_MAX - 3, 8, key), -ERANGE, "btl_put");
    REFUSED(get_at(start + 999, 2, key), -ERANGE, "btl_get");
    REFUSED(add_at(start + 1000, BTL_UINT64, key), -ERANGE, "btl_atomic");
    RETRY(put_at(start + 999, 1, key));
    RETRY(put_at(start + 1000, 0, key));
    withdraw(&exposed);
}

RANKS_TEST(regions, each_right_grants_itself_alone, .ranks = 2)
{
    for (unsigned right = BTL_READ; right <= BTL_ATOMIC_DOUBLE; right *= 2) {
        struct exposed exposed = expose(SIZE, right, ALLOCATED_MEMORY);
        uint64_t start = exposed.next->address;
        const void *key = exposed.next->key;
        warm_up();
        CHECK_EQ(get_at(start, SIZE, key), right == BTL_READ ? 0 : -EACCES);
        CHECK_EQ(put_at(start, SIZE, key), right == BTL_WRITE ? 0 : -EACCES);
        CHECK_EQ(add_at(start, BTL_INT32, key), right == BTL_ATOMIC_32 ? 0 : -EACCES);
        CHECK_EQ(add_at(start, BTL_UINT64, key), right == BTL_ATOMIC_64 ? 0 : -EACCES);
        CHECK_EQ(add_at(start, BTL_FLOAT, key), right == BTL_ATOMIC_FLOAT ? 0 : -EACCES);
        CHECK_EQ(add_at(start, BTL_DOUBLE, key), right == BTL_ATOMIC_DOUBLE ? 0 : -EACCES);
        withdraw(&exposed);
    }
}

RANKS_TEST(regions, keys_are_plain_bytes_and_damage_shows, .ranks = 2)
{
    struct exposed exposed = expose(SIZE, ALL_ACCESS, HEAP_MEMORY);
    size_t key_size = me.attributes.key_size;
    uint64_t start = exposed.next->address;
    unsigned char *block = new_zeroed(key_size + 1), *key = block + 1;
    CHECK_EQ(btl_region_key(exposed.region, key), key_size);
    REFUSED(put_at((uintptr_t)exposed.memory, 8, key), -EINVAL, "key");

    memcpy(key, exposed.next->key, key_size);
    for (size_t at = 0; at < key_size; at++) {
        key[at] ^= 4;
        int status = put_at(start, 8, key);
        CHECK_THAT(status == -EINVAL || status == -EPROTO, "a flip in byte %zu gave %d", at, status);
        key[at] ^= 4;
    }
    fill_pattern(buffer, SIZE, 1);
    RETRY(put_at(start, SIZE, key));
    free(block);
    MUST(btl_flush(me.context, NULL));
    barrier();
    CHECK_PATTERN(exposed.memory, SIZE, 1);
    withdraw(&exposed);
}

RANKS_TEST(regions, allocated_memory_is_zeroed_aligned_and_mapped_by_local_peers, .ranks = 2)
{
    for (int round = 0; round < 3; round++) {
        struct exposed exposed = expose(SIZE + 1, ALL_ACCESS, ALLOCATED_MEMORY);
        CHECK((uintptr_t)exposed.memory % sysconf(_SC_PAGESIZE) == 0 && all_zero(exposed.memory, SIZE + 1));
        fill_pattern(exposed.memory, SIZE + 1, me.rank);
        warm_up();
        char *mapped = btl_direct_pointer(me.context, me.next, exposed.next->address + 1, exposed.next->key);
        CHECK_EQ(mapped != NULL, link_is("local"));
        if (mapped)
            CHECK_PATTERN(mapped - 1, SIZE + 1, !me.rank);
        CHECK(!btl_direct_pointer(me.context, me.next, exposed.next->address + 2 * SIZE, exposed.next->key));
        withdraw(&exposed);
    }
}

RANKS_TEST(regions, overlapping_ones_outlive_each_other, .params = "cache=on", .with_fabric = true)
{
    struct exposed exposed = expose(SIZE, BTL_WRITE, HEAP_MEMORY);
    btl_region *same, *part;
    MUST(btl_register(me.module, exposed.memory, SIZE, BTL_WRITE, &same));
    MUST(btl_register(me.module, exposed.memory + 5000, 9000, BTL_READ, &part));
    MUST(btl_deregister(same));
    MUST(btl_deregister(part));
    barrier();
    fill_pattern(buffer, SIZE, 1);
    RETRY(put_at(exposed.next->address, SIZE, exposed.next->key));
    MUST(btl_flush(me.context, NULL));
    barrier();
    CHECK_PATTERN(exposed.memory, SIZE, 1);
    withdraw(&exposed);
}

/* Returns the error of an operation with a dead key, which may come from the call or from the flush. */
static int outcome(int posted)
{
    return posted ? posted : btl_flush(me.context, me.next);
}

RANKS_TEST(regions, a_revoked_key_is_dead_even_when_the_memory_is_registered_again, .params = "cache=on",
           .with_fabric = true)
{
    struct exposed exposed = expose(SIZE, ALL_ACCESS | BTL_REVOCABLE, HEAP_MEMORY);
    uint64_t start = exposed.next->address;
    const void *key = exposed.next->key;
    RETRY(put_at(start, SIZE, key));
    MUST(btl_flush(me.context, NULL));
    barrier();
    MUST(btl_deregister(exposed.region));
    MUST(btl_register(me.module, exposed.memory, SIZE, ALL_ACCESS | BTL_REVOCABLE, &exposed.region));
    barrier();

    fill_pattern(buffer, SIZE, 1);
    for (size_t size = 8; size <= SIZE; size *= SIZE / 8) {
        CHECK_EQ(outcome(put_at(start, size, key)), -EACCES);
        CHECK_EQ(outcome(get_at(start, size, key)), -EACCES);
    }
    CHECK_EQ(outcome(add_at(start, BTL_INT64, key)), -EACCES);
    CHECK_PATTERN(buffer, SIZE, 1);
    warm_up();
    CHECK(all_zero(exposed.memory, SIZE));
    withdraw(&exposed);
}

/* The rank puts to itself, so that each fault is sure to come before the previous one has been acknowledged. */
RANKS_TEST(regions, an_endless_stream_of_refusals_holds_up_no_completion, .ranks = 1)
{
    enum { PUTS = 300 };
    static struct btl_completion done[PUTS];
    struct exposed live = expose(SIZE, BTL_WRITE | BTL_REVOCABLE, HEAP_MEMORY);
    struct exposed dead = expose(SIZE, BTL_WRITE | BTL_REVOCABLE, HEAP_MEMORY);
    MUST(btl_deregister(dead.region));
    for (int i = 0; i < PUTS || !btl_done(&done[PUTS - 1]); i++) {
        const struct remote *target = i % 3 ? dead.next : live.next;
        RETRY(btl_put(me.context, me.next, buffer, 8, target->address, target->key, 0, i < PUTS ? &done[i] : NULL));
        step(me.context);
    }
    for (int i = 0; i < PUTS; i++)
        CHECK_EQ(btl_wait(me.context, &done[i], 0), i % 3 ? -EACCES : 0);
    btl_flush(me.context, NULL);
    free(dead.memory);
    free(dead.remotes);
    withdraw(&live);
}

RANKS_TEST(regions, revocation_stops_a_stream_of_puts_at_once, .ranks = 2)
{
    struct exposed exposed = expose(SIZE, BTL_WRITE | BTL_REVOCABLE, HEAP_MEMORY);
    if (me.rank == 0) {
        struct btl_completion done = {0};
        memset(buffer, 1, SIZE);
        while (!done.status) {
            RETRY(btl_put(me.context, me.next, buffer, SIZE, exposed.next->address, exposed.next->key, 0, &done));
            step(me.context);
        }
        CHECK_EQ(btl_wait(me.context, &done, -1), -EACCES);
    } else {
        UNTIL(exposed.memory[0]);
    }
    MUST(btl_deregister(exposed.region));
    memset(exposed.memory, 0, SIZE);
    barrier();
    CHECK(all_zero(exposed.memory, SIZE));
    free(exposed.memory);
    free(exposed.remotes);
}
