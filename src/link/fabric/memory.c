/* Registration with the provider. */
#include "base/table.h"
#include "link/fabric/fabric.h"
#include <rdma/fi_errno.h>
#include <stdlib.h>

/* One fid_mr. Under FI_MR_ENDPOINT each port that uses the memory locally needs its own. */
struct binding {
    struct fid_mr *mr;
    struct fabric_port *port; /* NULL when it serves the whole domain */
    struct binding *sibling;
    struct binding *prev, *next; /* in its port */
};

struct link_memory {
    struct binding first; /* the one that peers reach */
    struct fabric_link *fabric;
    struct link_memory
        *_Atomic on_rail[LINK_MAX_RAILS]; /* of the lead's: the same memory on each other rail, or NULL */
    unsigned granted;                     /* a bit for each of those that peers may use */
    void *base;
    size_t size;
    unsigned access;
};

static uint64_t fabric_access(const struct fabric_link *fabric, unsigned access)
{
    if ((access & LINK_REMOTE_WRITE) && fabric->reads_back)
        access |= LINK_REMOTE_READ;
    return (access & LINK_SOURCE ? FI_SEND | FI_WRITE : 0) | (access & LINK_SINK ? FI_RECV | FI_READ : 0) |
           (access & LINK_REMOTE_READ ? FI_REMOTE_READ : 0) | (access & LINK_REMOTE_WRITE ? FI_REMOTE_WRITE : 0);
}

/* Random, so that a dead key is unlikely to name a later region. */
static uint64_t fresh_key(struct fabric_link *fabric)
{
    size_t bytes = fabric->info->domain_attr->mr_key_size;
    if (fabric->info->domain_attr->mr_mode & FI_MR_PROV_KEY)
        return 0;
    return next_random(&fabric->key_state) >> (bytes && bytes < 8 ? 64 - 8 * bytes : 1);
}

/* `key` is the one to ask for, or NULL for any. */
static int bind_memory(struct link_memory *memory, unsigned access, const uint64_t *key, struct fabric_port *port,
                       struct binding *binding)
{
    struct fabric_link *fabric = memory->fabric;
    int result = -FI_ENOKEY;
    for (int tries = 0; tries < (key ? 1 : 8) && result == -FI_ENOKEY; tries++)
        result = fi_mr_reg(fabric->domain, memory->base, memory->size, fabric_access(fabric, access), 0,
                           key ? *key : fresh_key(fabric), 0, &binding->mr, NULL);
    if (result != 0 || !fabric->link.single_target)
        return fabric_check("fi_mr_reg", result);

    int status = fabric_check("fi_mr_bind", fi_mr_bind(binding->mr, &port->tx->fid, 0));
    if (status == 0)
        status = fabric_check("fi_mr_enable", fi_mr_enable(binding->mr));
    if (status < 0) {
        FABRIC_CLOSE(binding->mr);
        return status;
    }
    binding->port = port;
    DL_APPEND(port->bindings, binding);
    return 0;
}

static void unbind(struct binding *binding)
{
    if (binding->port)
        DL_DELETE(binding->port->bindings, binding);
    FABRIC_CLOSE(binding->mr);
    binding->mr = NULL;
    binding->port = NULL;
}

static int register_on(struct fabric_port *port, void *base, size_t size, unsigned access, const uint64_t *key,
                       struct link_memory **registered)
{
    struct fabric_link *fabric = fabric_link_of(port->port.link);
    struct link_memory *memory = malloc(sizeof *memory);
    if (!memory)
        return fail_memory();
    *memory = (struct link_memory){.fabric = fabric, .base = base, .size = size, .access = access};
    guard_take(&fabric->guard);
    int status = bind_memory(memory, access, key, port, &memory->first);
    guard_leave(&fabric->guard);
    if (status < 0)
        free(memory);
    else
        *registered = memory;
    return status;
}

int fabric_register_for(struct fabric_port *port, void *base, size_t size, unsigned access,
                        struct link_memory **registered)
{
    return register_on(port, base, size, access, NULL, registered);
}

static bool chooses_keys(const struct fabric_link *fabric)
{
    return fabric->info->domain_attr->mr_mode & FI_MR_PROV_KEY;
}

static int add_rail(struct link_memory *memory, unsigned rail, unsigned access)
{
    struct link_memory *added = NULL;
    uint64_t key = fi_mr_key(memory->first.mr);
    bool shares_key = !chooses_keys(memory->fabric) && (access & (LINK_REMOTE_READ | LINK_REMOTE_WRITE));
    int status = register_on(memory->fabric->rails[rail]->target, memory->base, memory->size, access,
                             shares_key ? &key : NULL, &added);
    store_release(&memory->on_rail[rail], added);
    return status;
}

/* A peer that comes by a rail which lacks the region reaches it by record. So a rail that will not take it is no error,
 * and where registering pins memory, rails that no peer has used yet are spared. */
static void grant_on_other_rails(struct link_memory *memory)
{
    const struct fabric_link *lead = memory->fabric;
    for (unsigned rail = 1; rail < lead->rail_count; rail++)
        if ((lead->registers_everywhere || load_relaxed(&lead->rails[rail]->is_used)) &&
            add_rail(memory, rail, memory->access) == 0 &&
            (!chooses_keys(lead) || fi_mr_key(load_relaxed(&memory->on_rail[rail])->first.mr) <= UINT32_MAX))
            memory->granted |= 1U << rail;
}

int fabric_register(struct link *link, void *base, size_t size, unsigned access, struct link_memory **registered)
{
    struct fabric_link *lead = fabric_link_of(link);
    if (lead->closing)
        return fail(-ESHUTDOWN, "the module has closed");
    int status = fabric_register_for(lead->target, base, size, access, registered);
    if (status == 0 && (access & (LINK_REMOTE_READ | LINK_REMOTE_WRITE)))
        grant_on_other_rails(*registered);
    return status;
}

void fabric_deregister(struct link_memory *memory)
{
    struct binding *binding, *following;
    for (unsigned rail = 1; rail < memory->fabric->rail_count; rail++)
        if (load_relaxed(&memory->on_rail[rail]))
            fabric_deregister(load_relaxed(&memory->on_rail[rail]));
    guard_take(&memory->fabric->guard);
    unbind(&memory->first);
    LL_FOREACH_SAFE2(memory->first.sibling, binding, following, sibling) {
        unbind(binding);
        free(binding);
    }
    guard_leave(&memory->fabric->guard);
    free(memory);
}

void fabric_unbind_memory(struct fabric_port *port)
{
    struct fabric_link *fabric = fabric_link_of(port->port.link);
    guard_take(&fabric->guard);
    while (port->bindings)
        unbind(port->bindings);
    guard_leave(&fabric->guard);
}

void fabric_grant(const struct link_memory *memory, struct link_grant *grant)
{
    grant->fabric_key = fi_mr_key(memory->first.mr);
    grant->fabric_origin = memory->fabric->info->domain_attr->mr_mode & FI_MR_VIRT_ADDR ? 0 : (uintptr_t)memory->base;
    grant->rails = memory->granted | 1;
    for (unsigned rail = 1; rail <= LINK_RAIL_KEYS; rail++) {
        bool has_own = chooses_keys(memory->fabric) && (memory->granted >> rail & 1);
        grant->rail_keys[rail - 1] = has_own ? (uint32_t)fi_mr_key(load_relaxed(&memory->on_rail[rail])->first.mr) : 0;
    }
}

uint64_t fabric_key_for(const struct fabric_route *route, const struct link_grant *grant)
{
    unsigned rail = route->way.theirs;
    return rail - 1 < LINK_RAIL_KEYS && chooses_keys(route->fabric) ? grant->rail_keys[rail - 1] : grant->fabric_key;
}

/* Gives the lead's registration as another rail has it, registering a local buffer there on first use. */
static int find_on_rail(struct link_memory **memory, const struct fabric_link *rail)
{
    struct fabric_link *lead = rail->lead;
    struct link_memory *_Atomic *place = &(*memory)->on_rail[rail->rail];
    int status = 0;
    while (!load_acquire(place) && (status == 0 || link_makes_room(&lead->link, status))) {
        guard_take(&lead->rails_guard);
        status = load_relaxed(place) ? 0 : add_rail(*memory, rail->rail, (*memory)->access & (LINK_SOURCE | LINK_SINK));
        guard_leave(&lead->rails_guard);
    }
    return (*memory = load_acquire(place)) ? 0 : status;
}

static int sibling_descriptor(struct link_memory *memory, struct fabric_port *port, void **descriptor)
{
    struct binding *binding = memory->first.sibling;
    while (binding && binding->port != port)
        binding = binding->sibling;
    if (!binding) {
        if (!(binding = calloc(1, sizeof *binding)))
            return fail_memory();
        int status = bind_memory(memory, memory->access & (LINK_SOURCE | LINK_SINK), NULL, port, binding);
        if (status < 0) {
            free(binding);
            return status;
        }
        LL_PREPEND2(memory->first.sibling, binding, sibling);
    }
    *descriptor = fi_mr_desc(binding->mr);
    return 0;
}

int fabric_descriptor(struct link_memory *memory, struct fabric_port *port, void **descriptor)
{
    const struct fabric_link *rail = fabric_link_of(port->port.link);
    int status = unlikely(memory && memory->fabric != rail) ? find_on_rail(&memory, rail) : 0;
    if (unlikely(status < 0))
        return status;
    if (!memory || !memory->first.port || memory->first.port == port) {
        *descriptor = memory ? fi_mr_desc(memory->first.mr) : NULL;
        return 0;
    }
    do {
        guard_take(&memory->fabric->guard);
        status = sibling_descriptor(memory, port, descriptor);
        guard_leave(&memory->fabric->guard);
    } while (link_makes_room(&rail->lead->link, status));
    return status;
}
