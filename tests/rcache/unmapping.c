/* No way of giving pages back may leave a registration of them in the cache. */
#include "fixture.h"
#include <fcntl.h>
#include <stdlib.h>
#include <sys/shm.h>
#include <sys/syscall.h>

#define SIZE (4 * PAGE)

static void unmap_whole(char *memory)
{
    CHECK_EQ(munmap(memory, SIZE), 0);
    map_at(memory, SIZE);
}

static void unmap_one_page(char *memory)
{
    CHECK_EQ(munmap(memory + PAGE, PAGE), 0);
    map_at(memory + PAGE, PAGE);
}

static void unmap_behind_libc(char *memory)
{
    CHECK_EQ(syscall(SYS_munmap, memory, SIZE), 0);
    map_at(memory, SIZE);
}

static void map_over(char *memory)
{
    map_at(memory, SIZE);
}

static void move_away(char *memory)
{
    CHECK(mremap(memory, SIZE, SIZE, MREMAP_MAYMOVE | MREMAP_FIXED, map_at(NULL, SIZE)) != MAP_FAILED);
    map_at(memory, SIZE);
}

static void move_over(char *memory)
{
    CHECK(mremap(map_at(NULL, SIZE), SIZE, SIZE, MREMAP_MAYMOVE | MREMAP_FIXED, memory) == memory);
}

static void move_pages_only(char *memory)
{
    int flags = MREMAP_MAYMOVE | MREMAP_FIXED | MREMAP_DONTUNMAP;
    CHECK(mremap(memory, SIZE, SIZE, flags, map_at(NULL, SIZE)) != MAP_FAILED);
}

static void shrink(char *memory)
{
    CHECK(mremap(memory, SIZE, PAGE, 0) == memory);
    map_at(memory + PAGE, SIZE - PAGE);
}

static void discard(char *memory)
{
    CHECK_EQ(madvise(memory + SIZE - PAGE, PAGE, MADV_DONTNEED), 0);
}

static void free_lazily(char *memory)
{
    CHECK_EQ(madvise(memory, SIZE, MADV_FREE), 0);
}

static void notices_each_way(void)
{
    void (*const ways[])(char *) = {unmap_whole, unmap_one_page, unmap_behind_libc, map_over,
                                    move_away,   move_over,      move_pages_only,   shrink,
                                    discard,     free_lazily};
    char *bystander = map_at(NULL, SIZE);
    CACHE(bystander, SIZE);
    for (size_t i = 0; i < COUNT_OF(ways); i++) {
        char *memory = map_at(NULL, SIZE);
        CACHE(memory, SIZE);
        struct btl_counters before = counters_of(me.module);
        ways[i](memory);
        CHECK_THAT(!hits(memory, SIZE), "way %zu left a stale entry", i);
        QUIETLY_UNTIL(hits(memory, SIZE));
        /* An entry that is made before the monitor has logged the event goes too. Only the last one stays. */
        struct btl_counters after = counters_of(me.module);
        uint64_t dropped = after.cache_invalidations - before.cache_invalidations;
        CHECK(dropped >= 1 && dropped <= after.cache_misses - before.cache_misses);
    }
    CHECK(hits(bystander, SIZE));
}

CACHE_TEST(rcache, notices_each_way_of_unmapping, "")
{
    notices_each_way();
}

RANKS_TEST(unit_rcache, works_without_privilege, BARE_PROCESS)
{
    enum { NOBODY = 65534 };
    /* In a user namespace setuid fails, because there is no such user. Root there already lacks the privileges that
     * userfaultfd asks about. */
    if (geteuid() == 0 && setuid(NOBODY) != 0)
        CHECK_EQ(errno, EINVAL);
    need_userfaultfd();
    open_module("cache=on local=off");
    notices_each_way();
}

CACHE_TEST(unit_rcache, notices_a_shrinking_heap, "")
{
    char *start = sbrk(0), *memory = start + (PAGE - (uintptr_t)start % PAGE);
    CHECK_EQ(brk(memory + SIZE), 0);
    CACHE(memory, SIZE);
    if (sbrk(0) != memory + SIZE)
        SKIP("malloc has moved the end of the heap meanwhile");
    CHECK_EQ(brk(memory), 0);
    CHECK_EQ(brk(memory + SIZE), 0);
    CHECK(!hits(memory, SIZE));
}

CACHE_TEST(unit_rcache, survives_more_unmappings_than_it_can_note, "cache_entries=8192")
{
    enum { COUNT = 5000 };
    char *memory = map_at(NULL, COUNT * PAGE);
    for (size_t i = 0; i < COUNT; i++)
        hits(memory + i * PAGE, PAGE);
    for (size_t i = 0; i < COUNT; i++)
        map_at(memory + i * PAGE, PAGE);
    for (size_t i = 0; i < COUNT; i++)
        CHECK_THAT(!hits(memory + i * PAGE, PAGE), "page %zu has a stale entry", i);
}

CACHE_TEST(unit_rcache, still_monitors_pages_that_an_evicted_entry_shared, "cache_entries=2")
{
    char *memory = map_at(NULL, SIZE);
    hits_with(memory, SIZE, BTL_READ);
    CACHE(memory, SIZE);
    CACHE(map_at(NULL, SIZE), SIZE);
    CHECK_EQ(counters_of(me.module).cache_evictions, 1);
    map_over(memory);
    CHECK(!hits(memory, SIZE));
}

CACHE_TEST(unit_rcache, tells_every_module, "")
{
    char *memory = map_at(NULL, SIZE);
    btl_module *first = me.module, *second;
    MUST(open_with("cache=on", 0, 0, &second));
    CACHE(memory, SIZE);
    me.module = second;
    CACHE(memory, SIZE);
    map_over(memory);
    CACHE(memory, SIZE);
    me.module = first;
    CACHE(memory, SIZE);

    MUST(btl_close(second));
    map_over(memory);
    CHECK(!hits(memory, SIZE));
}

CACHE_TEST(unit_rcache, does_not_cache_what_it_cannot_monitor, "")
{
    static const char constant[1 << 17] = {1};
    void *middle = (void *)(constant + sizeof constant / 2);
    CHECK(!hits_with(middle, 1, BTL_READ) && !hits_with(middle, 1, BTL_READ));

    int id = shmget(IPC_PRIVATE, SIZE, 0600);
    char *segment = shmat(id, NULL, 0);
    shmctl(id, IPC_RMID, NULL);
    CHECK(segment != (char *)-1);
    CHECK(!hits(segment, SIZE) && !hits(segment, SIZE));
}

/* Shared memory can lose its pages through its file, and the kernel does not tell the monitor of that. */
CACHE_TEST(unit_rcache, is_not_fooled_by_a_hole_in_shared_memory, "")
{
    int file = memfd_create("shared", 0);
    CHECK_EQ(ftruncate(file, (off_t)SIZE), 0);
    char *memory = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    CHECK(memory != MAP_FAILED);
    fill_pattern(memory, SIZE, 1);
    hits(memory, SIZE);
    CHECK_EQ(fallocate(file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, (off_t)SIZE), 0);
    CHECK(!hits(memory, SIZE));
}

RANKS_TEST(rcache, takes_the_hosts_word_when_the_monitor_is_off, .ranks = 1, .params = "cache=on cache_monitor=off",
           .with_fabric = true)
{
    char *memory = map_at(NULL, 2 * SIZE), *other = memory + SIZE + PAGE;
    if (!link_has_rma())
        SKIP("this provider is given no RMA");
    CACHE(memory, SIZE);
    CACHE(other, PAGE);
    map_over(memory);
    CHECK(hits(memory, SIZE));
    btl_memory_released(memory + SIZE - 1, 1);
    CACHE(memory, SIZE);
    CHECK(hits(other, PAGE));
}
