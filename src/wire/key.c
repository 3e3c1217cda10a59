#include "wire/key.h"
#include <inttypes.h>

static const char *name_of(unsigned access)
{
    if (access == BTL_ACCUMULATE)
        return "accumulates or routines";
    return access == BTL_READ ? "reading" : access == BTL_WRITE ? "writing" : "atomics of this type";
}

int key_explain(const struct key *key, uint64_t owner, unsigned access, uint64_t address, size_t size)
{
    if (key->stamp >> 8 != KEY_MAGIC)
        return fail(-EINVAL, "these bytes are not a key; pass those that btl_region_key wrote");
    if (key->stamp != KEY_STAMP)
        return fail(-EPROTO, "the key is of version %u and ours is %u; use one release of libbtlofi throughout",
                    key->stamp & 0xff, WIRE_VERSION);
    if (key->seal != key_seal(key, owner))
        return fail(-EINVAL, "the key is damaged, or belongs to another peer or to an earlier life of this one");
    if (!(key->access & access))
        return fail(-EACCES, "the region does not allow %s; register it with that right", name_of(access));
    return fail(-ERANGE, "%zu bytes at %#" PRIx64 " lie outside the region of %" PRIu64 " bytes at %#" PRIx64, size,
                address, key->size, key->base);
}
