#include "base/topology.h"
#include "base/error.h"
#include <hwloc.h>
#include <limits.h>
#include <unistd.h>

static hwloc_topology_t load(bool with_devices)
{
    hwloc_topology_t topology;
    if (hwloc_topology_init(&topology) < 0)
        return NULL;
    if (with_devices)
        hwloc_topology_set_io_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_IMPORTANT);
    /* A job step that is confined to one package must still see that the others are further away. */
    unsigned long flags = with_devices ? HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED : 0;
#if HWLOC_API_VERSION >= 0x20500
    flags |= HWLOC_TOPOLOGY_FLAG_DONT_CHANGE_BINDING;
#endif
    /* hwloc finds NICs in sysfs by itself. These plugins would only wake GPU drivers, and the first leaks. */
    static const char *const plugins[] = {"pci", "gl", "opencl"};
    for (size_t i = 0; i < COUNT_OF(plugins); i++)
        hwloc_topology_set_components(topology, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, plugins[i]);
    hwloc_topology_set_flags(topology, flags);
    if (hwloc_topology_load(topology) == 0)
        return topology;
    hwloc_topology_destroy(topology);
    return NULL;
}

static hwloc_obj_t find_nic(hwloc_topology_t topology, const struct nic_place *nic)
{
    if (nic->has_pci)
        return hwloc_get_pcidev_by_busid(topology, nic->domain, nic->bus, nic->device, nic->function);
    hwloc_obj_t device = NULL;
    while ((device = hwloc_get_next_osdev(topology, device)) && !(device->name && strcmp(device->name, nic->name) == 0))
        continue;
    return device;
}

/* A NIC's distance is the number of CPUs in the smallest part of the machine that holds both it and the process. */
static unsigned distance(hwloc_topology_t topology, const struct nic_place *nic, hwloc_const_cpuset_t process)
{
    hwloc_obj_t part = find_nic(topology, nic);
    if (!part)
        return UINT_MAX;
    part = hwloc_get_non_io_ancestor_obj(topology, part);
    while (part->parent && !hwloc_bitmap_isincluded(process, part->cpuset))
        part = part->parent;
    return (unsigned)hwloc_bitmap_weight(part->cpuset);
}

void topology_distances(const struct nic_place *nics, size_t count, unsigned *distances)
{
    hwloc_topology_t topology = load(true);
    hwloc_bitmap_t process = hwloc_bitmap_alloc();
    bool known = topology && process && hwloc_get_cpubind(topology, process, HWLOC_CPUBIND_THREAD) == 0;
    for (size_t i = 0; i < count; i++)
        distances[i] = known ? distance(topology, &nics[i], process) : UINT_MAX;
    hwloc_bitmap_free(process);
    if (topology)
        hwloc_topology_destroy(topology);
}

/* This topology is loaded only on a machine with several NUMA nodes, and is kept for the life of the process. */
static hwloc_topology_t memory_topology;

static void load_memory_topology(void)
{
    if (access("/sys/devices/system/node/node1", F_OK) == 0)
        memory_topology = load(false);
}

void topology_place_here(void *pages, size_t size)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_memory_topology);
    hwloc_bitmap_t here = memory_topology ? hwloc_bitmap_alloc() : NULL;
    if (!here)
        return;
    if (hwloc_get_last_cpu_location(memory_topology, here, HWLOC_CPUBIND_THREAD) == 0)
        hwloc_set_area_membind(memory_topology, pages, size, here, HWLOC_MEMBIND_BIND, 0);
    hwloc_bitmap_free(here);
}

int topology_bind(pthread_t thread, unsigned core)
{
    hwloc_topology_t topology = load(false);
    if (!topology)
        return fail(-EIO, "hwloc cannot read this machine; leave progress_core at auto");
    hwloc_obj_t place = hwloc_get_obj_by_type(topology, HWLOC_OBJ_CORE, core);
    int status = 0;
    if (!place)
        status = fail(-EINVAL, "progress_core is %u, but this process has %d cores", core,
                      hwloc_get_nbobjs_by_type(topology, HWLOC_OBJ_CORE));
    else if (hwloc_set_thread_cpubind(topology, thread, place->cpuset, 0) < 0)
        status = fail_errno("binding to progress_core");
    hwloc_topology_destroy(topology);
    return status;
}

/* This one is loaded only where many members of a team share the host. */
static hwloc_topology_t cache_topology;

static void load_cache_topology(void)
{
    cache_topology = load(false);
}

/* A thread that may run under several gets the first CPU of the part that holds them all. */
uint64_t topology_domain(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_cache_topology);
    hwloc_bitmap_t bound = cache_topology ? hwloc_bitmap_alloc() : NULL;
    hwloc_obj_t part = bound && hwloc_get_cpubind(cache_topology, bound, HWLOC_CPUBIND_THREAD) == 0
                           ? hwloc_get_obj_covering_cpuset(cache_topology, bound)
                           : NULL;
    while (part && part->type != HWLOC_OBJ_L3CACHE && !part->memory_arity)
        part = part->parent;
    hwloc_bitmap_free(bound);
    return part ? (uint64_t)hwloc_bitmap_first(part->cpuset) : 0;
}
