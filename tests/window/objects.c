/* Resizing the objects of a window, and aligning them beyond a page. */
#include "fixture.h"

static void *allocate(size_t size, size_t alignment)
{
    void *object;
    MUST(btl_window_alloc(pane.window, size, alignment, &object));
    return object;
}

JOB_TEST(unit_window_objects, stay_in_place_when_they_can, .ranks = 1)
{
    open_pane(64 * KIB);
    void *first = allocate(100, 0), *object = first;
    fill_pattern(object, 100, 1);
    MUST(btl_window_realloc(pane.window, 64 * KIB, &object));
    CHECK(object == first);
    MUST(btl_window_realloc(pane.window, 50, &object));
    CHECK(object == first);
    CHECK_PATTERN(object, 50, 1);
    MUST(btl_window_free(pane.window, allocate(63 * KIB, 0)));
    MUST(btl_window_realloc(pane.window, 0, &object));
    MUST(btl_window_free(pane.window, object));
    CHECK(allocate(64 * KIB, 0) == first);
    close_pane();
}

JOB_TEST(window_objects, move_to_the_same_place_in_every_rank, .ranks = 2)
{
    unsigned char got[1000];
    open_pane(64 * KIB);
    void *first = allocate(sizeof got, 0), *object = first, *obstacle = allocate(16, 0);
    fill_pattern(object, sizeof got, me.rank);
    fill_pattern(obstacle, 16, 9);
    MUST(btl_window_realloc(pane.window, 10000, &object));
    CHECK(object != first && (uintptr_t)object % 16 == 0);
    CHECK(allocate(sizeof got, 0) == first);
    flush_pane();
    MUST(btl_window_get(me.context, pane.window, rank_ahead(1), BTL_AT(object), got, sizeof got, BTL_BLOCKING));
    CHECK_PATTERN(got, sizeof got, rank_ahead(1));
    CHECK_PATTERN(obstacle, 16, 9);
    close_pane();
}

JOB_TEST(unit_window_objects, are_left_as_they_were_by_a_refusal, .ranks = 1)
{
    open_pane(64 * KIB);
    void *first = allocate(100, 0), *object = first, *inside = (char *)first + 16;
    fill_pattern(object, 100, 1);
    REFUSED(btl_window_realloc(pane.window, 64 * KIB + 1, &object), -ENOMEM, "room");
    REFUSED(btl_window_realloc(pane.window, SIZE_MAX, &object), -ENOMEM, "room");
    REFUSED(btl_window_realloc(pane.window, 8, &inside), -EINVAL, "did not come from");
    REFUSED(btl_window_realloc(pane.window, 8, NULL), -EINVAL, "object");
    CHECK(object == first && (char *)allocate(1, 0) >= (char *)first + 100);
    CHECK_PATTERN(object, 100, 1);
    MUST(btl_window_free(pane.window, object));
    REFUSED(btl_window_realloc(pane.window, 8, &object), -EINVAL, "freed");
    close_pane();
}

JOB_TEST(window_objects, of_a_large_segment_align_up_to_an_eighth_of_it, .ranks = 2)
{
    void *object;
    open_pane(16 * MIB);
    allocate(1, 0);
    for (size_t alignment = 8 * KIB; alignment <= 2 * MIB; alignment *= 4) {
        object = allocate(1, alignment);
        size_t offsets[2], offset = (unsigned char *)object - pane.segments[0];
        allgather(&offset, offsets, sizeof offset);
        CHECK((uintptr_t)object % alignment == 0 && offsets[0] == offsets[1]);
    }
    REFUSED(btl_window_alloc(pane.window, 1, 4 * MIB, &object), -EINVAL, "alignment");
    close_pane();
}
