/* Finding, merging and evicting entries of the registration cache. */
#include "fixture.h"
#include <stdlib.h>

CACHE_TEST(rcache, finds_a_covering_registration, "")
{
    char *memory = map_at(NULL, 8 * PAGE);
    struct btl_counters before = counters_of(me.module);
    CACHE(memory + PAGE, 4 * PAGE);
    CHECK(hits(memory + 2 * PAGE + 1, PAGE));
    CHECK(hits(memory + 5 * PAGE - 1, 1));
    CHECK(!hits(memory + 6 * PAGE, 1));
    struct btl_counters after = counters_of(me.module);
    CHECK_EQ(after.cache_hits - before.cache_hits, 3);
    CHECK_EQ(after.cache_misses - before.cache_misses, 2);
}

CACHE_TEST(rcache, merges_overlaps_of_equal_rights_only, "")
{
    char *equal = map_at(NULL, 5 * PAGE), *unequal = map_at(NULL, 5 * PAGE);
    CHECK(!hits(equal, 3 * PAGE));
    CHECK(!hits(equal + 2 * PAGE, 3 * PAGE));
    CHECK(hits(equal, 5 * PAGE));

    CHECK(!hits_with(unequal, 3 * PAGE, BTL_READ));
    CHECK(!hits(unequal + 2 * PAGE, 3 * PAGE));
    CHECK(hits_with(unequal, 3 * PAGE, BTL_READ));
    CHECK(!hits(unequal, PAGE));
}

CACHE_TEST(rcache, opens_no_more_to_peers_than_was_registered, "")
{
    char *memory = map_at(NULL, PAGE);
    CACHE(memory + 100, 100);
    CHECK(!hits(memory, 1));
}

CACHE_TEST(rcache, keeps_apart_neighbours_that_share_a_page, "")
{
    char *memory = map_at(NULL, 7 * PAGE), *start = memory + 100;
    for (size_t i = 0; i < 3; i++)
        CACHE(start + 2 * PAGE * i, 2 * PAGE);
    for (size_t i = 0; i < 3; i++)
        CHECK(hits(start + 2 * PAGE * i, 2 * PAGE));

    map_at(memory + 2 * PAGE, PAGE);
    CACHE(start, 2 * PAGE);
    CACHE(start + 2 * PAGE, 2 * PAGE);
    CHECK(hits(start + 4 * PAGE, 2 * PAGE));
    /* The last entry shares a page with its neighbour. That page must still be monitored after the neighbour was
     * dropped and cached again. */
    map_at(memory + 4 * PAGE, PAGE);
    CACHE(start + 4 * PAGE, 2 * PAGE);
}

RANKS_TEST(rcache, keeps_no_shared_memory_even_without_the_monitor, .ranks = 1, .params = "cache=on cache_monitor=off",
           .with_fabric = true)
{
    char *shared = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    CHECK(!hits(shared, PAGE) && !hits(shared, PAGE));
}

static void evicts_the_oldest_of_three(void)
{
    char *memory = map_at(NULL, 8 * MIB), *a = memory, *b = a + 2 * MIB, *c = b + 2 * MIB, *d = c + 2 * MIB;
    CACHE(a, MIB);
    CACHE(b, MIB);
    CACHE(c, MIB);
    CHECK(hits(a, MIB));
    CHECK_EQ(counters_of(me.module).cache_evictions, 0);
    CACHE(d, MIB);
    CHECK_EQ(counters_of(me.module).cache_evictions, 1);
    CHECK(hits(a, MIB) && hits(c, MIB));
    CHECK(!hits(b, MIB));
}

CACHE_TEST(rcache, evicts_by_count, "cache_entries=3")
{
    evicts_the_oldest_of_three();
}

CACHE_TEST(rcache, evicts_by_bytes, "cache_bytes=3m")
{
    evicts_the_oldest_of_three();
}

static void put_through(const btl_region *region, char *target, uint64_t seed)
{
    struct remote remote = remote_of(region, target);
    void *source = new_pattern(4 * PAGE, seed);
    RETRY(btl_put(me.context, me.next, source, 4 * PAGE, remote.address, remote.key, 0, NULL));
    MUST(btl_flush(me.context, NULL));
    CHECK_PATTERN(target, 4 * PAGE, seed);
    free(source);
}

CACHE_TEST(rcache, keeps_what_is_in_use, "cache_entries=1")
{
    char *memory = map_at(NULL, 16 * PAGE);
    btl_region *first, *second;
    MUST(btl_register(me.module, memory, 4 * PAGE, BTL_READ | BTL_WRITE, &first));
    MUST(btl_register(me.module, memory, 4 * PAGE, BTL_READ | BTL_WRITE, &second));
    MUST(btl_deregister(second));
    for (size_t page = 8; page < 16; page += 2)
        hits(memory + page * PAGE, PAGE);
    put_through(first, memory, 1);
    hits(memory + 3 * PAGE, 3 * PAGE); /* a larger entry replaces it */
    put_through(first, memory, 2);
    MUST(btl_deregister(first));
}

RANKS_TEST(rcache, can_be_turned_off, .ranks = 1, .params = "cache=off", .with_fabric = true)
{
    char *memory = map_at(NULL, PAGE);
    CHECK(!hits(memory, PAGE) && !hits(memory, PAGE));
}

CACHE_TEST(rcache, serves_large_local_buffers, "")
{
    if (link_is("local"))
        SKIP("the local link registers no local buffers");
    struct exposed exposed = expose(MIB, BTL_WRITE, HEAP_MEMORY);
    char *source = map_at(NULL, MIB);
    uint64_t misses = 0;
    for (int round = 0; round < 3; round++) {
        misses = counters_of(me.module).cache_misses;
        fill_pattern(source, MIB, round);
        RETRY(btl_put(me.context, me.next, source, MIB, exposed.next->address, exposed.next->key, 0, NULL));
        MUST(btl_flush(me.context, NULL));
        CHECK_PATTERN(exposed.memory, MIB, round);
    }
    CHECK_EQ(counters_of(me.module).cache_misses, misses);
    withdraw(&exposed);
}

#define LIMIT 24

RANKS_TEST(rcache, evicts_when_the_provider_is_full, BARE_PROCESS)
{
    enum { TRIES = 2 * LIMIT };
    if (!link_is_shimmed())
        SKIP("only the shim can limit registrations");
    need_userfaultfd();
    setenv("SHIM_MAX_REGIONS", LINE_STRING(LIMIT), 1);
    open_module("cache=on");
    char *memory = map_at(NULL, 2 * PAGE * TRIES);
    for (size_t i = 0; i < TRIES; i++)
        CACHE(memory + 2 * PAGE * i, PAGE);
    CHECK(counters_of(me.module).cache_evictions >= TRIES - LIMIT);

    btl_region *held[LIMIT + 1];
    size_t count = 0;
    int result;
    while ((result = btl_register(me.module, memory + 2 * PAGE * count, PAGE, BTL_READ, &held[count])) == 0)
        CHECK(++count <= LIMIT);
    REFUSED(result, -ENOMEM, "btl_register");
    CHECK(count > 0);
    MUST(btl_deregister(held[0]));
    CACHE(memory + 2 * PAGE * count, PAGE);
}

RANKS_TEST(rcache, gives_way_to_the_librarys_own_buffers, BARE_PROCESS)
{
    if (!link_is_shimmed())
        SKIP("only the shim can limit registrations");
    need_userfaultfd();
    setenv("SHIM_MAX_REGIONS", LINE_STRING(LIMIT), 1);
    open_module("cache=on");
    char *memory = map_at(NULL, 2 * PAGE * LIMIT);
    for (size_t i = 0; i < LIMIT; i++)
        CACHE(memory + 2 * PAGE * i, PAGE);

    struct btl_fragment *fragments[20];
    for (size_t i = 0; i < COUNT_OF(fragments); i++)
        MUST(btl_fragment_alloc(me.context, &fragments[i]));
    btl_context *second;
    static atomic_int arrived;
    MUST(btl_context_create(me.module, BTL_CONTEXT_SHARED, &second));
    MUST(btl_set_handler(me.module, 1, count_message, &arrived));
    RETRY_ON(second, btl_send(second, btl_self(me.module), 1, memory, PAGE, 0));
    MUST(btl_context_destroy(second));
    UNTIL(arrived);
}
