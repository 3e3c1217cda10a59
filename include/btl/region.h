/* Regions: memory that peers may reach, and the keys with which they name it. Any thread may call these. */
#ifndef BTL_REGION_H
#define BTL_REGION_H

#include <btl/types.h>

#define BTL_MAX_KEY_SIZE 256

typedef struct btl_region btl_region;

/** What peers may do to a region. */
enum btl_access {
    BTL_READ = 1 << 0,
    BTL_WRITE = 1 << 1,
    BTL_ATOMIC_32 = 1 << 2, /* on 32-bit integers */
    BTL_ATOMIC_64 = 1 << 3,
    BTL_ATOMIC_FLOAT = 1 << 4,
    BTL_ATOMIC_DOUBLE = 1 << 5,
    BTL_ATOMIC = BTL_ATOMIC_32 | BTL_ATOMIC_64 | BTL_ATOMIC_FLOAT | BTL_ATOMIC_DOUBLE,
    /* The key dies on release, on every provider. The owner's progress applies each access, which is slower. */
    BTL_REVOCABLE = 1 << 6,
};

/** Opens `size` bytes at `address` to peers. The memory must stay mapped until btl_deregister.
 *
 * Only the target of an operation needs a region; the library takes care of local buffers.
 *
 * Errors: -EEXIST when it overlaps a region whose atomics use the other method, the provider's or the CPU's; -ENOMEM
 * when the provider has no room even after the cache is emptied; or the provider's, such as -EFAULT. */
BTL_API int btl_register(btl_module *module, void *address, size_t size, unsigned access, btl_region **region);

/** Allocates zeroed, page-aligned memory as a region. btl_deregister frees it.
 *
 * Peers on the local link map it, so that their puts, gets and atomics are loads and stores.
 *
 * Errors: as for btl_register. */
BTL_API int btl_allocate(btl_module *module, size_t size, unsigned access, void **address, btl_region **region);

/** Releases a region.
 *
 * A revocable region's key is dead on return: no access is under way, and each later one fails with -EACCES.
 *
 * For any other region, wait first for the peers' operations to complete. Its key is then dead too, except for
 * accesses that the provider carries out. For those it works, over whole pages and over regions of equal rights that
 * were merged with it, for as long as the registration stays cached: until the cache evicts it, the next registration
 * after the memory was unmapped, or close. With the cache off it is dead on return, unless libfabric's own cache is on.
 * A provider may answer a dead key by dropping the connection, which fails the endpoint. */
BTL_API int btl_deregister(btl_region *region);

/** Writes a region's key into `key`, which has room for `key_size` bytes, and returns that size.
 *
 * A key is plain bytes: copy it anywhere, at any alignment. */
BTL_API int btl_region_key(const btl_region *region, void *key);

/** Tells every module's cache that a range is being unmapped.
 *
 * For a host that has its own memory hooks and sets `cache_monitor=off`. It takes no lock and allocates nothing, so it
 * is safe inside free or munmap. */
BTL_API void btl_memory_released(const void *address, size_t size);

#endif
