/* Regions: memory that peers may reach, and the keys with which they name it.
 *
 * Any thread may make these calls. */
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
    /* Accumulates and routines. The region's atomics are then the CPU's, and take the same lock. */
    BTL_ACCUMULATE = 1 << 7,
};

/** Opens the caller's memory to peers as a region.
 *
 * `access` is a set of enum btl_access, and says what peers may do to the `size` bytes at `address`. The memory stays
 * the caller's, and must stay mapped until btl_deregister releases `*region`. A peer needs the address, as a 64-bit
 * integer, and the key from btl_region_key.
 *
 * Only the target of an operation needs a region; the library takes care of local buffers.
 *
 * Errors: -EEXIST when the range overlaps a region whose atomics use another method: the provider's, the CPU's, or
 * the lock of BTL_ACCUMULATE; -ENOMEM when the provider has no room even after the cache is emptied; or the provider's
 * error, such as -EFAULT.
 *
 * Example:
 *     struct {
 *         uint64_t address;
 *         char key[BTL_MAX_KEY_SIZE];
 *     } remote = {(uintptr_t)buffer, {0}};
 *     btl_region *region;
 *     btl_register(module, buffer, size, BTL_READ | BTL_WRITE, &region);
 *     btl_region_key(region, remote.key);
 *     btl_send(context, endpoint, 1, &remote, sizeof remote, 0);
 */
BTL_API int btl_register(btl_module *module, void *address, size_t size, unsigned access, btl_region **region);

/** Allocates zeroed, page-aligned memory as a region.
 *
 * `*address` receives the start of the `size` bytes, which last until btl_deregister releases `*region`. `access` is a
 * set of enum btl_access. Peers on the local link map the memory, so that their puts, gets and atomics are loads and
 * stores, unless it is revocable or does not fit `shared_heap`.
 *
 * Errors: those of btl_register.
 *
 * Example:
 *     void *counter;
 *     btl_region *region;
 *     status = btl_allocate(module, sizeof(uint64_t), BTL_ATOMIC_64,
 *                           &counter, &region);
 */
BTL_API int btl_allocate(btl_module *module, size_t size, unsigned access, void **address, btl_region **region);

/** Releases a region.
 *
 * A revocable region's key is dead on return: no access is under way, and each later one fails with -EACCES.
 *
 * For any other region, wait first for the peers' operations to complete. In a module that listens or connects, no
 * access begins after the call. In any other, the provider still carries out accesses under the key, also to regions of
 * equal rights that overlapped it, for as long as the registration stays cached: until the cache evicts it, the next
 * registration after the memory was unmapped, or close. A provider may answer a dead key by dropping the connection. A
 * put or get then fails with -EACCES, and the connection is made again.
 *
 * Where libfabric's own cache is on, it may keep a key alive that was made before the module listened or connected.
 *
 * Memory from btl_allocate is freed with its region. Memory given to btl_register stays the caller's. */
BTL_API int btl_deregister(btl_region *region);

/** Writes the key with which peers name a region.
 *
 * `key` must have room for the module's `key_size` bytes, which is at most BTL_MAX_KEY_SIZE. A key is plain bytes: copy
 * it anywhere, at any alignment. It needs no freeing, and works until btl_deregister.
 *
 * Returns the size of the key, or a negative errno. */
BTL_API int btl_region_key(const btl_region *region, void *key);

/** Tells every module's cache that a range is being unmapped.
 *
 * For a host that has its own memory hooks and sets `cache_monitor=off`. It takes no lock and allocates nothing, so it
 * is safe inside free or munmap. */
BTL_API void btl_memory_released(const void *address, size_t size);

#endif
