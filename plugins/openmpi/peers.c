/* Exchanges addresses through Open MPI's modex, and keeps an endpoint for each peer. */
#include "peers.h"

#include <ompi/communicator/communicator.h>
#include <uthash.h>

#if OMPI_MAJOR_VERSION >= 5
#include <opal/mca/pmix/pmix-internal.h>
#define EVERYWHERE PMIX_GLOBAL
typedef size_t modex_size;
#else
#include <opal/mca/pmix/pmix.h>
#define EVERYWHERE OPAL_PMIX_GLOBAL
typedef int32_t modex_size;
#endif

static char address_key[] = "btlofi.address";

/* The PML asks again for each communicator, and the modex is slow. */
static struct known {
    uint64_t proc;
    btl_endpoint *endpoint;
    UT_hash_handle hh;
} * known;
static pthread_mutex_t known_mutex = PTHREAD_MUTEX_INITIALIZER;

int peers_publish_address(void)
{
    struct btl_address address;
    int code;
    btl_get_address(plugin.module, &address);
    OPAL_MODEX_SEND_STRING(code, EVERYWHERE, address_key, (void *)address.bytes, (modex_size)address.size);
    return code;
}

static btl_endpoint *add(opal_process_name_t name, int level)
{
    btl_endpoint *endpoint = NULL;
    void *bytes = NULL;
    modex_size size = 0;
    int code;
    OPAL_MODEX_RECV_STRING(code, address_key, &name, (uint8_t **)&bytes, &size);
    if (code != OPAL_SUCCESS)
        SAY(level, "process %s has published no address", OPAL_NAME_PRINT(name));
    else if (btl_add_procs(plugin.module, 1, &(struct btl_address){bytes, (size_t)size}, &endpoint, NULL) < 0)
        SAY(level, "%s", btl_last_error());
    free(bytes);
    return endpoint;
}

btl_endpoint *peer_reach(opal_process_name_t name, int level)
{
    uint64_t proc = proc_of(name);
    struct known *peer;
    pthread_mutex_lock(&known_mutex);
    HASH_FIND(hh, known, &proc, sizeof proc, peer);
    if (!peer && (peer = calloc(1, sizeof *peer))) {
        peer->proc = proc;
        HASH_ADD(hh, known, proc, sizeof proc, peer);
    }
    /* The name of a process that has ended may pass to one of a later job. */
    if (peer && (!peer->endpoint || btl_endpoint_status(peer->endpoint)))
        peer->endpoint = add(name, level);
    btl_endpoint *endpoint = peer ? peer->endpoint : NULL;
    pthread_mutex_unlock(&known_mutex);
    return endpoint;
}

void peers_forget(void)
{
    struct known *peer = known;
    HASH_CLEAR(hh, known);
    while (peer) {
        struct known *following = peer->hh.next;
        free(peer);
        peer = following;
    }
}

static bool is_member(ompi_group_t *group, uint64_t proc)
{
    for (int rank = 0; group && rank < ompi_group_size(group); rank++)
        if (proc_of(ompi_group_peer_lookup(group, rank)->super.proc_name) == proc)
            return true;
    return false;
}

bool peer_is_connected(uint64_t proc)
{
    /* A rank that is through with MPI_Finalize may refuse a first contact that we began just before. */
    if (proc >> 32 == OPAL_PROC_MY_NAME.jobid)
        return !plugin_is_ending();
    bool is_connected = false;
    for (int i = 0; !is_connected && i < opal_pointer_array_get_size(&ompi_mpi_communicators); i++) {
        ompi_communicator_t *comm = opal_pointer_array_get_item(&ompi_mpi_communicators, i);
        /* Open MPI 5 marks an index that it is still negotiating with a small number. */
        is_connected = (uintptr_t)comm > UINT8_MAX && OMPI_COMM_IS_DYNAMIC(comm) &&
                       (is_member(comm->c_remote_group, proc) || is_member(comm->c_local_group, proc));
    }
    return is_connected;
}
