/* Which NICs, cores and memory are near each other, from hwloc. Loading a topology takes milliseconds, so it is done
 * only when the answer can matter. */
#pragma once
#include "base/util.h"
#include <pthread.h>

/* A NIC, by its PCI address where that is known, and otherwise by the name that the system gives it. */
struct nic_place {
    bool has_pci;
    unsigned domain, bus, device, function;
    const char *name;
};

/* How far each NIC is from where this process may run: lower is nearer, and UINT_MAX is unknown. */
void topology_distances(const struct nic_place *nics, size_t count, unsigned *distances);

/* Asks that untouched pages come from the memory nearest the calling thread. */
void topology_place_here(void *pages, size_t size);

/* A number that is the same for threads that are bound under one last-level cache and NUMA node. */
uint64_t topology_domain(void);

int topology_bind(pthread_t thread, unsigned core);
