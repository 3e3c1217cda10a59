/* Bytes that differ with their place and their seed. */
#include "pingpong/pingpong.h"

static uint8_t byte_at(size_t index, uint64_t seed)
{
    return (uint8_t)(((index + 1) * 0x9e3779b97f4a7c15 + seed * 0xbf58476d1ce4e5b9) >> 56);
}

void pattern_fill(void *bytes, size_t size, uint64_t seed)
{
    for (size_t i = 0; i < size; i++)
        ((uint8_t *)bytes)[i] = byte_at(i, seed);
}

void pattern_verify(const void *bytes, size_t size, uint64_t seed, const char *what)
{
    for (size_t i = 0; i < size; i++)
        if (((const uint8_t *)bytes)[i] != byte_at(i, seed))
            tool_fail("check failed: byte %zu of %zu in %s is %#04x, not %#04x", i, size, what,
                      ((const uint8_t *)bytes)[i], byte_at(i, seed));
}
