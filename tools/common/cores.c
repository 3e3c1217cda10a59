#include "common/cores.h"
#include <hwloc.h>

struct cores cores_find(void)
{
    struct cores cores = {0};
    hwloc_bitmap_t allowed = hwloc_bitmap_alloc();
    if (allowed && hwloc_topology_init(&cores.topology) == 0 && hwloc_topology_load(cores.topology) == 0 &&
        hwloc_get_cpubind(cores.topology, allowed, HWLOC_CPUBIND_THREAD) == 0 &&
        hwloc_topology_restrict(cores.topology, allowed, 0) == 0)
        cores.count = hwloc_get_nbobjs_by_type(cores.topology, HWLOC_OBJ_CORE);
    hwloc_bitmap_free(allowed);
    return cores;
}

void cores_free(struct cores *cores)
{
    if (cores->topology)
        hwloc_topology_destroy(cores->topology);
}

void cores_bind(const struct cores *cores, int first, int end)
{
    hwloc_bitmap_t set = hwloc_bitmap_alloc();
    if (!set)
        return;
    for (int core = first; core < end; core++)
        hwloc_bitmap_or(set, set, hwloc_get_obj_by_type(cores->topology, HWLOC_OBJ_CORE, (unsigned)core)->cpuset);
    hwloc_set_cpubind(cores->topology, set, HWLOC_CPUBIND_THREAD);
    hwloc_bitmap_free(set);
}

void tool_pin(int index)
{
    struct cores cores = cores_find();
    if (cores.count > 0)
        cores_bind(&cores, index % cores.count, index % cores.count + 1);
    cores_free(&cores);
}
