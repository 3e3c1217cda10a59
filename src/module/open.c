/* Building a module, and taking it apart. */
#include "atomics/atomics.h"
#include "base/beacon.h"
#include "base/host.h"
#include "base/log.h"
#include "base/sized.h"
#include "message/message.h"
#include "module/module.h"
#include <stdlib.h>
#include <unistd.h>

int module_read_options(const struct btl_options *given, struct btl_options *options, struct params *params)
{
    int status = sized_read(options, sizeof *options, given);
    if (status < 0)
        return status;
    if (options->flags & ~(uint64_t)(BTL_OPEN_PROC | BTL_OPEN_ONE_THREAD | BTL_OPEN_ONE_HOST))
        return fail(-EINVAL, "the options' flags have bits that are not in enum btl_open_flags");
    if ((status = params_load(params, options->params)) < 0)
        return status;
    log_set_level((enum log_level)params->log_level);
    params_warn_of_strays();
    return 0;
}

/* The count makes two modules differ even if they are opened within one tick of the clock. */
static uint64_t new_life(void)
{
    static _Atomic uint64_t opened;
    return clock_read(CLOCK_REALTIME) + atomic_fetch_add(&opened, 1);
}

static struct fabric_wish wish_of(const struct btl_options *options, const struct params *params, uint64_t members)
{
    return (struct fabric_wish){.params = params,
                                .threads = !(options->flags & BTL_OPEN_ONE_THREAD) || params->progress_thread,
                                .one_host = options->flags & BTL_OPEN_ONE_HOST,
                                .life = new_life(),
                                .senders = members * (options->flags & BTL_OPEN_ONE_THREAD ? 1 : params->contexts),
                                .lacks_cache = cache_is_denied(params),
                                .spread = options->flags & BTL_OPEN_PROC ? options->proc : (uint64_t)getpid()};
}

static int open_peers(btl_module *module, uint64_t proc, uint64_t members)
{
    struct shared_state *shared = &module->shared;
    const struct link *fabric = shared->links[LINK_FABRIC];
    struct address *address, head = {.magic = ADDRESS_MAGIC,
                                     .version = WIRE_VERSION,
                                     .family = module->facts->family,
                                     .proc = proc,
                                     .life = module->wish.life,
                                     .token = shared->token,
                                     .host = host_id(),
                                     .circle = host_circle(),
                                     .pid = getpid(),
                                     .max_packet = (uint16_t)fabric->max_packet,
                                     .has_thread = shared->params.progress_thread != 0,
                                     .is_confined = fabric->is_confined};
    module_light_beacon(module, &head);
    int status = module_make_address(module, head, &address);
    if (status < 0)
        return status;
    status = peers_open(&shared->peers, &shared->params, address, members, shared->threads);
    free(address);
    return status;
}

static int build(btl_module *module, const struct btl_options *options, const struct params *params, uint64_t members)
{
    struct shared_state *shared = &module->shared;
    module->wish = wish_of(options, params, members);
    module->beacon = -1;
    operations_register(shared);
    connections_register(shared);
    rdma_register(shared);
    transfers_register(shared);
    atomics_register(shared);
    messages_register(shared);
    tag_register(shared);
    shared->upcalls.report_stall = module_report_stall;

    int status = shared_open(shared, &module->wish, module->facts);
    if (status == 0)
        status = pool_open(&module->pool, shared, options->flags & BTL_OPEN_ONE_THREAD);
    /* A random proc has its top bit set, so that it is never taken for a rank. */
    uint64_t proc = options->flags & BTL_OPEN_PROC ? options->proc : random_draw() | UINT64_C(1) << 63;
    if (status == 0)
        status = open_peers(module, proc, members);
    if (status == 0)
        status = registry_open(&shared->registry, &shared->params, shared->links[LINK_FABRIC],
                               shared->links[LINK_LOCAL], shared->peers.self->owner, shared->threads);
    if (status < 0)
        return status;
    for (size_t i = 0; i < params->receivers; i++)
        matcher_open(&module->matchers[i], module->pool.contexts[i]);
    pool_start_binding(&module->pool);
    return 0;
}

int module_destroy(btl_module *module)
{
    struct saved_error unconfirmed = {0};
    background_stop(&module->pool);
    pool_stop_binding(&module->pool);
    for (size_t i = 0; i < module->shared.params.receivers; i++)
        matcher_stop(&module->matchers[i]);
    error_save_first(&unconfirmed, pool_close(&module->pool));
    for (size_t i = 0; i < module->shared.params.receivers; i++)
        matcher_close(&module->matchers[i]);
    forget_closed_pools();
    shared_close(&module->shared);
    beacon_put_out(&module->beacon);
    pages_free(module, sizeof *module);
    return error_take(&unconfirmed);
}

int module_open(const struct btl_options *options, const struct params *params, uint64_t members, btl_module **opened)
{
    btl_module *module = pages_allocate(sizeof *module);
    if (!module)
        return fail_memory();
    int status = build(module, options, params, members);
    /* The thread otherwise starts with the first peer, but what is asked of it by name should fail here. */
    if (status == 0 && !members && (params->progress_handlers || params->progress_core != PARAM_UNSET))
        status = background_start(&module->pool);
    if (status == 0) {
        *opened = module;
        return 0;
    }
    struct saved_error error;
    error_save(&error, error_check_descriptors(status));
    module_destroy(module);
    return error_restate(&error);
}

int btl_open(const struct btl_options *given, btl_module **module)
{
    struct btl_options options;
    struct params params;
    REQUIRE_GIVEN(module);
    *module = NULL;
    int status = module_read_options(given, &options, &params);
    return set_error(status < 0 ? status : module_open(&options, &params, 0, module));
}

int btl_list_providers(const struct btl_options *given, btl_provider_visitor visit, void *data)
{
    struct btl_options options;
    struct params params;
    REQUIRE_GIVEN(visit);
    int status = module_read_options(given, &options, &params);
    if (status < 0)
        return set_error(status);
    struct fabric_wish wish = wish_of(&options, &params, 0);
    return set_error(fabric_link_list(&wish, visit, data));
}
