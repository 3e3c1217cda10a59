/* Our address, and opening the fabric late in a module that began with peers on its own host alone. */
#include "base/beacon.h"
#include "module/module.h"
#include <stdlib.h>

int module_make_address(btl_module *module, struct address head, struct address **made)
{
    const struct shared_state *shared = &module->shared;
    struct address *address = malloc(sizeof *address + shared->params.receivers * LINK_KINDS * (1 + LINK_NAME_MAX));
    size_t names_size = 0;
    if (!address)
        return fail_memory();
    *address = head;
    address->size = sizeof *address;
    address->receivers = 0;
    for (size_t i = 0; i < shared->params.receivers; i++) {
        struct btl_context *context = module->pool.contexts[i];
        enum hold hold = lock_take(&context->lock);
        struct port_names names = worker_names(&context->worker);
        address_append(address, &names);
        names_size = (size_t)names.sizes[0] + names.sizes[1];
        lock_leave(&context->lock, hold);
    }
    /* A hello must fit a packet. The sum has some slack, since a later context's name may be a little longer. */
    size_t hello = sizeof(struct packet_header) + sizeof(struct greeting) + address->size + names_size + 32;
    if (hello <= address->max_packet && address->size <= BTL_MAX_ADDRESS_SIZE) {
        *made = address;
        return 0;
    }
    free(address);
    return fail(-EINVAL,
                "the names of %u receivers do not fit an address or a packet; lower receivers or raise max_eager",
                (unsigned)shared->params.receivers);
}

/* On the local link a closed module shows by its inbox, and where the library makes the connections by its port. */
void module_light_beacon(btl_module *module, struct address *head)
{
    const struct link *fabric = module->shared.links[LINK_FABRIC];
    guard_take(&module->pool.guard);
    if (module->beacon < 0 && fabric != module->shared.absent && !fabric->connects)
        module->beacon = beacon_light(address_owner(head));
    head->has_beacon = module->beacon >= 0;
    guard_leave(&module->pool.guard);
}

static int open_link(btl_module *module)
{
    struct shared_state *shared = &module->shared;
    struct fabric_wish wish = module->wish;
    wish.params = &shared->params;
    wish.one_host = false;
    guard_take(&module->pool.guard);
    bool was_absent = shared->links[LINK_FABRIC] == shared->absent;
    wish.lacks_cache = cache_is_denied(wish.params);
    int status = shared_open_fabric(shared, &wish, &module->facts[1]);
    if (status == 0 && was_absent)
        store_release(&module->has_late_facts, true);
    guard_leave(&module->pool.guard);
    return status;
}

/* Each step may be done twice, so threads that come at once need no lock for the whole. */
static int open_fabric(btl_module *module)
{
    struct address head = module->shared.peers.self->address, *address;
    int status = open_link(module);
    for (unsigned i = 0; status == 0 && i < load_acquire(&module->pool.count); i++)
        status = context_open_ports(module->pool.contexts[i]);
    head.family = module_facts(module)->family;
    head.is_confined = false;
    module_light_beacon(module, &head);
    if (status == 0 && (status = module_make_address(module, head, &address)) == 0)
        peers_widen_address(&module->shared.peers, address);
    return status;
}

int module_open_fabric(btl_module *module)
{
    if (!module->shared.peers.address->is_confined)
        return 0;
    int cancellation = cancellation_hold();
    int status = open_fabric(module);
    cancellation_resume(cancellation);
    return status;
}

int module_become_service(struct btl_context *context)
{
    btl_module *module = CONTAINER_OF(context->pool, btl_module, pool);
    registry_make_exact(&module->shared.registry);
    int status = module_open_fabric(module);
    return status < 0 ? status : background_start(&module->pool);
}

int btl_open_fabric(btl_module *module)
{
    REQUIRE_GIVEN(module);
    return set_error(module_open_fabric(module));
}

/* A job's module is confined without the program's knowing, and the program may want its address for anybody. */
int btl_get_address(btl_module *module, struct btl_address *address)
{
    REQUIRE_GIVEN(module);
    REQUIRE_GIVEN(address);
    int status = module->shared.peers.members ? module_open_fabric(module) : 0;
    if (status == 0)
        status = background_start(&module->pool);
    const struct address *ours = module->shared.peers.address;
    *address = (struct btl_address){ours, ours->size};
    return set_error(status);
}
