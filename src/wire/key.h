/* A key: the flat bytes with which a peer names a region. */
#pragma once
#include "base/error.h"
#include "link/link.h"
#include "wire/packet.h"
#include <btl/region.h>

enum { KEY_MAGIC = 0x4b4c42, KEY_STAMP = KEY_MAGIC << 8 | WIRE_VERSION };

/* An accumulate's record has 48 bits for an offset. */
#define LARGEST_ACCUMULATED ((UINT64_C(1) << 48) - 1)

/* How a region may be reached, beside by record. */
enum key_means {
    MEANS_FABRIC = 1 << 0,
    MEANS_CROSS_MEMORY = 1 << 1,
    MEANS_MAPPED = 1 << 2,
    MEANS_FABRIC_ATOMICS = 1 << 3, /* the provider does the region's atomics, and they may go no other way */
    MEANS_FABRIC_LINGERS = 1 << 4, /* the provider may still serve it after its release */
};

/* Packed, so that the program's copy can be read where it lies. */
struct __attribute__((packed, may_alias)) key {
    uint32_t stamp;
    uint16_t access;
    uint16_t means; /* enum key_means */
    uint64_t base, size;
    uint64_t heap_offset; /* in the owner's shared heap, or 0 */
    struct link_grant grant;
    uint64_t seal; /* a checksum of the other fields and of the owner's life */
};

static ALWAYS_INLINE uint64_t key_seal(const struct key *key, uint64_t owner)
{
    uint64_t first, rails[2];
    memcpy(&first, key, sizeof first);
    memcpy(rails, (const char *)key + offsetof(struct key, grant.rails), sizeof rails);
    return owner + first + rails[0] + rails[1] + key->base + key->size + key->heap_offset + key->grant.id +
           key->grant.generation + key->grant.fabric_key + key->grant.fabric_origin;
}

/* Whether a key is sound, and grants one right over a range. */
static ALWAYS_INLINE bool key_allows(const struct key *key, uint64_t owner, unsigned access, uint64_t address,
                                     size_t size)
{
    return key->stamp == KEY_STAMP && key->seal == key_seal(key, owner) && (key->access & access) &&
           within(address, size, key->base, key->size);
}

/* States why key_allows said no, and returns the error. */
COLD int key_explain(const struct key *key, uint64_t owner, unsigned access, uint64_t address, size_t size);

static ALWAYS_INLINE int key_check(const struct key *key, uint64_t owner, unsigned access, uint64_t address,
                                   size_t size)
{
    return likely(key_allows(key, owner, access, address, size)) ? 0 : key_explain(key, owner, access, address, size);
}
