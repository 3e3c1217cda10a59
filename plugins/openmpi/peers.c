/* Exchanges addresses through Open MPI's modex, and makes an endpoint for each peer. */
#include "peers.h"

#include <opal/mca/pmix/pmix.h>
#include <opal/util/proc.h>

int peers_publish_address(void)
{
    struct btl_address address;
    int code;
    btl_get_address(plugin.module, &address);
    OPAL_MODEX_SEND(code, OPAL_PMIX_GLOBAL, &plugin.btl.btl_component->btl_version, address.bytes,
                    (int32_t)address.size);
    return code;
}

/* Makes the endpoint for `proc`. Returns NULL if `proc` does not run this BTL, or runs it on another provider. */
static struct mca_btl_base_endpoint_t *reach(opal_proc_t *proc)
{
    void *bytes = NULL;
    int32_t size = 0;
    int code;
    OPAL_MODEX_RECV(code, &plugin.btl.btl_component->btl_version, &proc->proc_name, (uint8_t **)&bytes, &size);
    struct mca_btl_base_endpoint_t *peer = code == OPAL_SUCCESS ? calloc(1, sizeof *peer) : NULL;
    if (peer &&
        btl_add_procs(plugin.module, 1, &(struct btl_address){bytes, (size_t)size}, &peer->endpoint, NULL) == 0) {
        /* An earlier round, so that the first send to this peer may go inline. */
        atomic_init(&peer->sent_in, plugin.round - 1);
        *btl_endpoint_data(peer->endpoint) = proc;
    } else if (peer) {
        opal_output_verbose(SAY_CHOICES, plugin.output, "btlofi: %s", btl_last_error());
        free(peer);
        peer = NULL;
    }
    free(bytes);
    return peer;
}

static int add_procs(mca_btl_base_module_t *btl, size_t count, opal_proc_t **procs,
                     struct mca_btl_base_endpoint_t **peers, opal_bitmap_t *reachable)
{
    (void)btl;
    for (size_t i = 0; i < count; i++)
        if ((peers[i] = reach(procs[i])) && reachable)
            opal_bitmap_set_bit(reachable, (int)i);
    return OPAL_SUCCESS;
}

static int del_procs(mca_btl_base_module_t *btl, size_t count, opal_proc_t **procs,
                     struct mca_btl_base_endpoint_t **peers)
{
    (void)btl;
    (void)procs;
    for (size_t i = 0; i < count; i++) {
        if (!peers[i])
            continue;
        *btl_endpoint_data(peers[i]->endpoint) = NULL;
        if (peers[i]->endpoint != btl_self(plugin.module))
            btl_delete_procs(plugin.module, 1, &peers[i]->endpoint, NULL);
        free(peers[i]);
    }
    return OPAL_SUCCESS;
}

void peers_fill(mca_btl_base_module_t *btl)
{
    btl->btl_add_procs = add_procs;
    btl->btl_del_procs = del_procs;
}
