#pragma once
#include "plugin.h"

#include <opal/util/proc.h>

/* The library's proc for a process of Open MPI's. */
static inline uint64_t proc_of(opal_process_name_t name)
{
    return (uint64_t)name.jobid << 32 | name.vpid;
}

bool job_has_one_host(void);

/* Publishes this rank's address, so that other ranks can add it. Returns whether the modex took it. */
bool peers_publish_address(void);

/* Call it for every process that Open MPI introduces, before waiting for any. A module that began on one host learns
 * here that such a process needs the fabric, and opens it. */
void peer_meet(opal_process_name_t name);

/* Returns the endpoint for a process, which lasts as long as the module. Returns NULL, and says why at verbosity
 * `level`, if the process does not run the plugin, or runs it on another provider. It may wait until the process has
 * met us. */
btl_endpoint *peer_reach(opal_process_name_t name, int level);

/* Whether a process belongs to our job while that runs, or shares a communicator with us. */
bool peer_is_connected(uint64_t proc);

void peers_forget(void);
