/* Keeps an endpoint for each peer.
 *
 * A job on one host starts without the fabric. Open MPI introduces two processes to each other in a collective call, so
 * each finds out by itself when the other is out of reach. It then opens the fabric and publishes its new address, and
 * only after that waits for the other's. */
#include "peers.h"
#include "directory.h"

#include <ompi/communicator/communicator.h>
#include <time.h>
#include <uthash.h>

enum { PATIENCE_SECONDS = 120, FIRST_PAUSE_US = 500, LONGEST_PAUSE_US = 64000 };

/* The PML asks again for each communicator, and the modex is slow. */
static struct known {
    uint64_t proc;
    btl_endpoint *endpoint;
    UT_hash_handle hh;
} * known;
static struct btl_address first_address;
static bool is_listed[LISTINGS];
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER; /* it guards the table and `is_listed` */

bool job_has_one_host(void)
{
    return (int)opal_process_info.num_local_peers + 1 == ompi_proc_world_size();
}

bool peers_publish_address(void)
{
    return btl_get_address(plugin.module, &first_address) == 0 &&
           directory_enter(LISTING_FIRST, first_address, first_address);
}

static enum listing late_listing(opal_process_name_t peer)
{
    return peer.jobid == OPAL_PROC_MY_NAME.jobid ? LISTING_OWN_JOB : LISTING_OTHER_JOBS;
}

static void publish_again(enum listing listing)
{
    struct btl_address address;
    struct btl_attributes attributes = {.size = sizeof attributes};
    if (is_listed[listing] || btl_get_address(plugin.module, &address) < 0 ||
        (address.size == first_address.size && memcmp(address.bytes, first_address.bytes, address.size) == 0))
        return;
    is_listed[listing] = true;
    btl_get_attributes(plugin.module, &attributes);
    SAY(SAY_CHOICES, "the fabric is open now, with provider %s", attributes.provider);
    if (!directory_enter(listing, first_address, address))
        SAY(SAY_ERRORS, "the launcher refused our new address; set `interface` to open the fabric from the start");
}

/* The mutex is free meanwhile, since another thread may have to meet the process first. */
static btl_endpoint *add_again(opal_process_name_t name, struct btl_address first)
{
    btl_endpoint *endpoint = NULL;
    struct btl_address address;
    time_t end = time(NULL) + PATIENCE_SECONDS;
    pthread_mutex_unlock(&mutex);
    for (unsigned pause = FIRST_PAUSE_US;
         !(address = directory_find(late_listing(name), name, first)).bytes && time(NULL) < end;
         pause += pause < LONGEST_PAUSE_US ? pause / 4 : 0)
        usleep(pause);
    if (!address.bytes)
        SAY(SAY_ERRORS, "process %s has not opened the fabric in %d s", OPAL_NAME_PRINT(name), PATIENCE_SECONDS);
    else if (btl_add_procs(plugin.module, 1, &address, &endpoint, NULL) < 0)
        SAY(SAY_ERRORS, "%s", btl_last_error());
    free((void *)address.bytes);
    pthread_mutex_lock(&mutex);
    return endpoint;
}

static btl_endpoint *add(opal_process_name_t name, int level, bool waits)
{
    btl_endpoint *endpoint = NULL;
    struct btl_address first = directory_find(LISTING_FIRST, name, (struct btl_address){0});
    if (!first.bytes) {
        SAY(level, "process %s has published no address", OPAL_NAME_PRINT(name));
        return NULL;
    }
    int status = btl_add_procs(plugin.module, 1, &first, &endpoint, NULL);
    if (status < 0 && status != -EHOSTUNREACH)
        SAY(level, "%s", btl_last_error());
    publish_again(late_listing(name));
    if (status == -EHOSTUNREACH && waits)
        endpoint = add_again(name, first);
    free((void *)first.bytes);
    return endpoint;
}

static btl_endpoint *find_or_add(opal_process_name_t name, int level, bool waits)
{
    uint64_t proc = proc_of(name);
    struct known *peer;
    pthread_mutex_lock(&mutex);
    HASH_FIND(hh, known, &proc, sizeof proc, peer);
    if (!peer && (peer = calloc(1, sizeof *peer))) {
        peer->proc = proc;
        HASH_ADD(hh, known, proc, sizeof proc, peer);
    }
    /* The name of a process that has ended may pass to one of a later job. */
    if (peer && (!peer->endpoint || btl_endpoint_status(peer->endpoint)))
        peer->endpoint = add(name, level, waits);
    btl_endpoint *endpoint = peer ? peer->endpoint : NULL;
    pthread_mutex_unlock(&mutex);
    return endpoint;
}

void peer_meet(opal_process_name_t name)
{
    if (job_has_one_host())
        find_or_add(name, SAY_CHOICES, false);
}

btl_endpoint *peer_reach(opal_process_name_t name, int level)
{
    return find_or_add(name, level, true);
}

void peers_forget(void)
{
    struct known *peer = known;
    memset(is_listed, false, sizeof is_listed);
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
