/* Building a module, and taking it apart. */
#include "atomics/atomics.h"
#include "base/host.h"
#include "base/log.h"
#include "message/message.h"
#include "module/module.h"
#include <stdlib.h>
#include <unistd.h>

int module_read_options(const struct btl_options *given, struct btl_options *options, struct params *params)
{
    int status = sized_read(options, sizeof *options, given);
    if (status < 0)
        return status;
    if (options->flags & ~(uint64_t)(BTL_OPEN_PROC | BTL_OPEN_ONE_THREAD))
        return fail(-EINVAL, "the options' flags have bits that are not in enum btl_open_flags");
    if ((status = params_load(params, options->params)) == 0)
        log_set_level((enum log_level)params->log_level);
    return status;
}

static struct fabric_wish wish_of(const struct btl_options *options, const struct params *params)
{
    return (struct fabric_wish){.params = params,
                                .threads = !(options->flags & BTL_OPEN_ONE_THREAD) || params->progress_thread,
                                .spread = options->flags & BTL_OPEN_PROC ? options->proc : (uint64_t)getpid()};
}

static int open_links(btl_module *module, const struct btl_options *options)
{
    struct node *node = &module->node;
    const struct params *params = &node->params;
    struct fabric_wish wish = wish_of(options, params);
    node->threads = wish.threads;
    int status = fabric_link_open(&wish, &node->links[LINK_FABRIC], &module->facts);
    if (status < 0)
        return status;
    size_t max_packet = node->links[LINK_FABRIC]->max_packet;
    node->max_eager = max_packet - PACKET_OVERHEAD;
    if (params->local == TRI_OFF || (params->local == TRI_AUTO && fabric_provider_is_named(params)))
        return 0;
    status = local_link_open(params, max_packet, node->threads, &node->links[LINK_LOCAL]);
    if (status != -ENOTSUP || params->local == TRI_ON)
        return status;
    log_print(LOG_WARN, "no local link: %s", error_cause());
    return 0;
}

/* So that two modules opened within one tick of the clock still differ. */
static uint64_t new_life(void)
{
    static _Atomic uint64_t opened;
    return clock_read(CLOCK_REALTIME) + atomic_fetch_add(&opened, 1);
}

static int make_address(btl_module *module, uint64_t proc)
{
    struct node *node = &module->node;
    struct address *address = malloc(sizeof *address + node->params.receivers * LINK_KINDS * (1 + LINK_NAME_MAX));
    if (!address)
        return fail_memory();
    *address = (struct address){.magic = ADDRESS_MAGIC,
                                .version = WIRE_VERSION,
                                .size = sizeof *address,
                                .family = module->facts.family,
                                .proc = proc,
                                .life = new_life(),
                                .token = node->token,
                                .host = host_id(),
                                .pid = getpid(),
                                .max_packet = (uint32_t)node->links[LINK_FABRIC]->max_packet};
    struct port_names names = {0};
    for (size_t i = 0; i < node->params.receivers; i++) {
        names = hub_names(&module->pool.contexts[i]->hub);
        address_append(address, &names);
    }
    /* With slack, since a later context's name may be a little longer. */
    size_t hello =
        sizeof(struct packet_header) + sizeof(struct greeting) + address->size + names.sizes[0] + names.sizes[1] + 32;
    int status =
        hello > address->max_packet || address->size > BTL_MAX_ADDRESS_SIZE
            ? fail(-EINVAL,
                   "the names of %u receivers do not fit an address or a packet; lower receivers or raise max_eager",
                   address->receivers)
            : peers_open(&node->peers, &node->params, address, node->threads);
    free(address);
    return status;
}

static int build(btl_module *module, const struct btl_options *options)
{
    struct node *node = &module->node;
    node->token = host_random();
    results_register(node);
    rdma_register(node);
    atomics_register(node);
    messages_register(node);

    int status = open_links(module, options);
    if (status == 0)
        status = pool_open(&module->pool, node, options->flags & BTL_OPEN_ONE_THREAD);
    /* A random proc has its top bit set, so that it is never taken for a rank. */
    if (status == 0)
        status =
            make_address(module, options->flags & BTL_OPEN_PROC ? options->proc : host_random() | UINT64_C(1) << 63);
    if (status < 0)
        return status;
    registry_open(&node->registry, &node->params, node->links[LINK_FABRIC], node->links[LINK_LOCAL],
                  node->peers.self->owner, node->threads);
    module->has_registry = true;
    pool_start_lending(&module->pool);
    return 0;
}

int module_destroy(btl_module *module)
{
    struct node *node = &module->node;
    struct setback unconfirmed = {0};
    background_stop(&module->pool);
    pool_stop_lending(&module->pool);
    int status = pool_close(&module->pool);
    if (status < 0)
        setback_keep(&unconfirmed, status, 0);
    forget_closed_pools();
    if (module->has_registry)
        registry_close(&node->registry);
    peers_close(&node->peers);
    for (size_t kind = LINK_KINDS; kind-- > 0;)
        if (node->links[kind])
            node->links[kind]->ops->close(node->links[kind]);
    pages_free(module, sizeof *module);
    return status < 0 ? setback_take(&unconfirmed) : 0;
}

int module_open(const struct btl_options *options, const struct params *params, uint64_t members, btl_module **opened)
{
    btl_module *module = pages_allocate(sizeof *module);
    if (!module)
        return fail_memory();
    module->node.params = *params;
    module->node.peers.members = members;
    int status = build(module, options);
    if (status == 0 && params->progress_thread && !members)
        status = background_start(&module->pool);
    if (status < 0)
        module_destroy(module);
    else
        *opened = module;
    return status;
}

int btl_open(const struct btl_options *given, btl_module **module)
{
    struct btl_options options;
    struct params params;
    REQUIRE_GIVEN(module);
    *module = NULL;
    int status = module_read_options(given, &options, &params);
    return blame(status < 0 ? status : module_open(&options, &params, 0, module));
}

int btl_list_providers(const struct btl_options *given, btl_provider_visitor visit, void *data)
{
    struct btl_options options;
    struct params params;
    REQUIRE_GIVEN(visit);
    int status = module_read_options(given, &options, &params);
    if (status < 0)
        return blame(status);
    struct fabric_wish wish = wish_of(&options, &params);
    return blame(fabric_link_list(&wish, visit, data));
}
