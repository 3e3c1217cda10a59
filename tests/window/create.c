/* Making and freeing windows, their allocator, and pointers into them. */
#include "fixture.h"
#include <sys/mman.h>
#include <unistd.h>

static void *map(size_t size, int flags, int file)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, flags, file, 0);
    CHECK(memory != MAP_FAILED);
    return memory;
}

JOB_TEST(window, spans_every_kind_of_memory, .ranks = 3)
{
    enum { SIZE = 5000 };
    static char zeroed[SIZE], initialised[SIZE] = {1};
    char stack[SIZE], data[SIZE], *heap = new_zeroed(SIZE + 1);
    int file = memfd_create("segment", 0);
    MUST(ftruncate(file, SIZE));
    struct btl_segment segments[] = {{NULL, SIZE},
                                     {zeroed, SIZE},
                                     {initialised, SIZE},
                                     {stack, SIZE},
                                     {heap + 1, SIZE},
                                     {map(SIZE, MAP_PRIVATE | MAP_ANONYMOUS, -1), SIZE},
                                     {map(SIZE, MAP_SHARED, file), SIZE},
                                     {NULL, SIZE}};
    memset(stack, 0, SIZE);
    MUST(btl_window_create(us.team, segments, COUNT_OF(segments), &pane.window));
    CHECK(segments[1].base == zeroed && all_zero(segments[0].base, SIZE) && all_zero(segments[7].base, SIZE));
    flush_pane();
    for (size_t i = 0; i < COUNT_OF(segments); i++) {
        fill_pattern(data, SIZE, 100 * me.rank + i);
        MUST(
            btl_window_put(me.context, pane.window, rank_ahead(1), BTL_AT(segments[i].base), data, SIZE, BTL_BLOCKING));
    }
    flush_pane();
    for (size_t i = 0; i < COUNT_OF(segments); i++) {
        CHECK_PATTERN(segments[i].base, SIZE, 100 * rank_ahead(-1) + i);
        MUST(btl_window_get(me.context, pane.window, rank_ahead(2), i * SIZE, data, SIZE, BTL_BLOCKING));
        CHECK_PATTERN(data, SIZE, 100 * rank_ahead(1) + i);
    }
    MUST(btl_window_destroy(pane.window));
    free(heap);
}

static size_t uneven_size(int rank, int segment)
{
    return (size_t)(rank + segment) % 3 * 100;
}

JOB_TEST(window, lays_sixteen_segments_of_unlike_sizes_end_to_end, .ranks = 3)
{
    struct btl_segment segments[16];
    char data[201];
    for (int i = 0; i < 16; i++)
        segments[i] = (struct btl_segment){NULL, uneven_size(me.rank, i)};
    MUST(btl_window_create(us.team, segments, 16, &pane.window));
    for (int i = 0; i < 16; i++)
        fill_pattern(segments[i].base, segments[i].size, i);
    flush_pane();
    int rank = rank_ahead(1);
    uint64_t start = 0;
    for (int i = 0; i < 16; start += uneven_size(rank, i++)) {
        size_t size = uneven_size(rank, i);
        if (size) {
            MUST(btl_window_get(me.context, pane.window, rank, start, data, size, BTL_BLOCKING));
            CHECK_PATTERN(data, size, i);
            CHECK_EQ(btl_window_get(me.context, pane.window, rank, start, data, size + 1, NULL), -ERANGE);
        }
        if (segments[i].size)
            CHECK_EQ(btl_window_get(me.context, pane.window, rank, BTL_AT(segments[i].base), data, 100, BTL_BLOCKING),
                     size ? 0 : -ERANGE);
    }
    CHECK_EQ(btl_window_get(me.context, pane.window, rank, start, data, 1, NULL), -ERANGE);
    MUST(btl_window_destroy(pane.window));
}

JOB_TEST(window, on_a_team_names_the_teams_ranks, .ranks = 4)
{
    static const int members[] = {3, 0, 2};
    int heard[3] = {0};
    btl_team *team;
    btl_window *window;
    if (me.rank == 1)
        return;
    MUST(btl_team_create(us.job, members, 3, &team));
    MUST(btl_window_create(team, &(struct btl_segment){heard, sizeof heard}, 1, &window));
    MUST(btl_window_put_all(me.context, window, BTL_AT(&heard[btl_team_rank(team)]), &me.rank, sizeof(int), NULL));
    REFUSED(btl_window_put(me.context, window, 3, 0, &me.rank, sizeof(int), NULL), -EINVAL, "no rank 3");
    MUST(btl_window_destroy(window));
    CHECK(memcmp(heard, members, sizeof heard) == 0);
    MUST(btl_team_destroy(team));
}

JOB_TEST(window, that_one_rank_cannot_make_fails_on_all, .ranks = 5)
{
    btl_window *window;
    struct btl_segment segments[17] = {{NULL, 8}, {NULL, me.rank == 3 ? SIZE_MAX / 4 : 8}};
    int status = btl_window_create(us.team, segments, 2, &window);
    REFUSED(status, me.rank == 3 ? -ENOMEM : -EREMOTEIO, me.rank == 3 ? "segment 1" : "rank 3");
    CHECK(!segments[0].base);

    status = btl_window_create(us.team, segments, me.rank == 0 ? 17 : 1, &window);
    REFUSED(status, me.rank == 0 ? -EINVAL : -EREMOTEIO, me.rank == 0 ? "1 to 16" : "rank 0");
    status = btl_window_create(us.team, segments, 1, me.rank == 4 ? NULL : &window);
    REFUSED(status, me.rank == 4 ? -EINVAL : -EREMOTEIO, me.rank == 4 ? "NULL" : "rank 4");
    segments[1].size = 8;
    REFUSED(btl_window_create(us.team, segments, me.rank == 2 ? 2 : 1, &window), -EINVAL, "segments");
    REFUSED(btl_window_create(us.team, segments, 0, &window), -EINVAL, "1 to 16");

    open_pane(8);
    close_pane();
}

JOB_TEST(window, is_neither_made_nor_awaited_with_a_dead_rank, .ranks = 4, .victims = 1 << 1)
{
    btl_window *window;
    open_pane(8);
    lose_rank(1);
    CHECK_EQ(btl_window_create(us.team, &(struct btl_segment){NULL, 8}, 1, &window), -ECONNRESET);
    close_pane();
}

JOB_TEST(window, made_again_has_fresh_memory_and_keys, .ranks = 2)
{
    for (uint64_t round = 1; round <= 10; round++) {
        open_pane(4 * KIB * (round % 3 + 1));
        CHECK(all_zero(pane.segments[0], pane.size));
        flush_pane();
        for (int segment = 0; segment < 2; segment++)
            MUST(btl_window_put(me.context, pane.window, !me.rank, place_in(segment, 8, true), &round, 8, NULL));
        flush_pane();
        for (int segment = 0; segment < 2; segment++)
            CHECK_EQ(((uint64_t *)pane.segments[segment])[1], round);
        close_pane();
    }
}

JOB_TEST(window, leaves_a_large_heap_untouched_until_it_is_prepared, .ranks = 2)
{
    if (me.attributes.features & BTL_PINS_MEMORY || link_is_shimmed())
        SKIP("this provider pins what it registers");
    struct btl_segment heap = {NULL, 512 * MIB};
    unsigned char pages[256], resident = 0;
    size_t span = sizeof pages * (size_t)getpagesize();
    MUST(btl_window_create(us.team, &heap, 1, &pane.window));
    char *start = (char *)heap.base + 256 * MIB;
    MUST(mincore(start, span, pages));
    for (size_t i = 0; i < sizeof pages; i++)
        resident |= pages[i] & 1;
    CHECK(!resident);

    if (madvise(heap.base, 1, MADV_POPULATE_WRITE) < 0)
        SKIP("this kernel cannot fault pages in ahead of use");
    flush_pane();
    int rank = link_is("local") ? !me.rank : me.rank;
    MUST(btl_window_prepare(me.context, pane.window, !me.rank, 0, 0));
    MUST(btl_window_prepare(me.context, pane.window, rank, BTL_AT(start + 1), span - 1));
    flush_pane();
    MUST(mincore(start, span, pages));
    for (size_t i = 0; i < sizeof pages; i++)
        CHECK(pages[i] & 1);
    CHECK(all_zero(start, span));
    MUST(btl_window_destroy(pane.window));
}

JOB_TEST(window, gives_pointers_where_memory_is_mapped, .ranks = 2)
{
    open_pane(64);
    for (int segment = 0; segment < 2; segment++)
        CHECK(btl_window_pointer(me.context, pane.window, me.rank, place_in(segment, 63, false)) ==
              pane.segments[segment] + 63);
    CHECK(!btl_window_pointer(me.context, pane.window, me.rank, 128));
    CHECK(!btl_window_pointer(me.context, pane.window, 2, 0));
    CHECK(!btl_window_pointer(me.context, pane.window, !me.rank, place_in(1, 0, true)));
    _Atomic uint32_t *theirs = btl_window_pointer(me.context, pane.window, !me.rank, place_in(0, 8, true));
    CHECK_EQ(theirs != NULL, link_is("local"));
    if (theirs) {
        *theirs = 7;
        MUST(btl_window_wait_until(me.context, pane.window, pane.segments[0] + 8, BTL_UINT32, BTL_EQ, &(uint32_t){7},
                                   -1));
    }
    close_pane();
}

JOB_TEST(window_objects, stand_at_the_same_places_and_never_overlap, .ranks = 2)
{
    enum { SLOTS = 40 };
    struct btl_segment segments[] = {{NULL, 20 * KIB}, {NULL, 200 * KIB}};
    struct {
        void *start;
        size_t size;
    } objects[SLOTS] = {0};
    uint64_t seed = 6;
    char data[3000];
    MUST(btl_window_create(us.team, segments, 2, &pane.window));
    for (int turn = 0; turn < 1000; turn++) {
        size_t slot = splitmix64(&seed) % SLOTS, alignment = ((size_t)1 << splitmix64(&seed) % 14) / 2;
        if (objects[slot].start) {
            CHECK_PATTERN(objects[slot].start, objects[slot].size, slot);
            MUST(btl_window_free(pane.window, objects[slot].start));
        }
        objects[slot].size = splitmix64(&seed) % sizeof data;
        MUST(btl_window_alloc(pane.window, objects[slot].size, alignment, &objects[slot].start));
        CHECK_EQ((uintptr_t)objects[slot].start % (alignment ? alignment : 16), 0);
        fill_pattern(objects[slot].start, objects[slot].size, slot);
    }
    flush_pane();
    for (size_t slot = 0; slot < SLOTS; slot++) {
        MUST(btl_window_get(me.context, pane.window, !me.rank, BTL_AT(objects[slot].start), data, objects[slot].size,
                            BTL_BLOCKING));
        CHECK_PATTERN(data, objects[slot].size, slot);
    }
    MUST(btl_window_destroy(pane.window));
}

JOB_TEST(window_objects, run_out_and_join_up_again, .ranks = 1)
{
    void *quarters[4], *object;
    open_pane(4 * KIB);
    for (int i = 0; i < 4; i++)
        MUST(btl_window_alloc(pane.window, KIB, 0, &quarters[i]));
    REFUSED(btl_window_alloc(pane.window, 1, 1, &object), -ENOMEM, "room");
    REFUSED(btl_window_free(pane.window, (char *)quarters[1] + 16), -EINVAL, "btl_window_alloc");
    REFUSED(btl_window_free(pane.window, pane.segments[1]), -EINVAL, "btl_window_alloc");
    for (int i = 0; i < 4; i++)
        MUST(btl_window_free(pane.window, quarters[i * 3 % 4]));
    REFUSED(btl_window_free(pane.window, quarters[0]), -EINVAL, "freed");
    REFUSED(btl_window_alloc(pane.window, SIZE_MAX, 0, &object), -ENOMEM, "room");
    REFUSED(btl_window_alloc(pane.window, 8, 24, &object), -EINVAL, "alignment");
    REFUSED(btl_window_alloc(pane.window, 8, 8192, &object), -EINVAL, "alignment");
    MUST(btl_window_alloc(pane.window, 4 * KIB, 4096, &object));
    CHECK(object == pane.segments[0]);
    close_pane();
}
