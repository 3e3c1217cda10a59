/* First-fit allocation, against a map of bytes. */
#include "base/extents.h"
#include "support/harness.h"

enum { RANGE = 1 << 15, STEPS = 3000, SLOTS = 200 };

static bool used[RANGE];

static size_t first_fit(size_t size, size_t alignment)
{
    for (size_t start = 0; start + size <= RANGE; start += alignment)
        if (!memchr(used + start, true, size))
            return start;
    return SIZE_MAX;
}

Test(unit_extents, takes_the_first_gap_that_fits)
{
    struct extents extents = {.size = RANGE};
    size_t offsets[SLOTS], sizes[SLOTS] = {0}, refusals = 0;
    uint64_t seed = 1;
    for (int step = 0; step < STEPS; step++) {
        size_t slot = splitmix64(&seed) % SLOTS;
        if (sizes[slot]) {
            cr_assert_eq(extents_give(&extents, offsets[slot]), sizes[slot]);
            cr_assert_eq(extents_give(&extents, offsets[slot]), 0);
            memset(used + offsets[slot], false, sizes[slot]);
            sizes[slot] = 0;
            continue;
        }
        size_t size = 1 + splitmix64(&seed) % 600, alignment = (size_t)1 << splitmix64(&seed) % 15;
        size_t expected = first_fit(size, alignment);
        cr_assert_eq(extents_take(&extents, size, alignment, &offsets[slot]), expected == SIZE_MAX ? -ENOSPC : 0);
        refusals += expected == SIZE_MAX;
        if (expected == SIZE_MAX)
            continue;
        cr_assert_eq(offsets[slot], expected);
        memset(used + expected, true, sizes[slot] = size);
    }
    cr_assert_gt(refusals, 0);
    extents_clear(&extents);
}

Test(unit_extents, reuses_a_gap_of_many_gigabytes)
{
    const size_t large = (size_t)5 << 30;
    struct extents extents = {.size = 2 * large};
    size_t offset;
    cr_assert_eq(extents_take(&extents, large, 1, &offset), 0);
    cr_assert_eq(extents_take(&extents, large, 1, &offset), 0);
    cr_assert_eq(extents_give(&extents, 0), large);
    cr_assert_eq(extents_take(&extents, large + 1, 1, &offset), -ENOSPC);
    cr_assert_eq(extents_take(&extents, large, 1, &offset), 0);
    cr_assert_eq(offset, 0);
    extents_clear(&extents);
}
