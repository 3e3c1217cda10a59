#pragma once
#include "plugin.h"

#include <opal/util/proc.h>

/* The library's proc for a process of Open MPI's. */
static inline uint64_t proc_of(opal_process_name_t name)
{
    return (uint64_t)name.jobid << 32 | name.vpid;
}

/* Publishes this rank's address, so that other ranks can add it. Returns an Open MPI code. */
int peers_publish_address(void);

/* Returns the endpoint for a process, which lasts as long as the module. Returns NULL, and says why at verbosity
 * `level`, if the process does not run the plugin, or runs it on another provider. */
btl_endpoint *peer_reach(opal_process_name_t name, int level);

/* Whether a process belongs to our job while that runs, or shares a communicator with us. */
bool peer_is_connected(uint64_t proc);

void peers_forget(void);
