/* Registration with the provider. */
#include "base/table.h"
#include "link/fabric/fabric.h"
#include <rdma/fi_errno.h>
#include <stdlib.h>

/* One fid_mr. Under FI_MR_ENDPOINT each port that uses the memory locally needs its own. So does each that has a domain
 * of its own, if peers are to reach the memory there. */
struct binding {
    struct fid_mr *mr;
    struct fabric_port *port; /* NULL when it serves all ports */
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
    struct fabric_port *only;        /* of the lead's: see register_memory */
    struct link_memory *prev, *next; /* in `in_all_domains`, or NULL */
};

static uint64_t fabric_access(const struct fabric_link *fabric, unsigned access)
{
    if ((access & LINK_REMOTE_WRITE) && fabric->link.writers_can_read)
        access |= LINK_REMOTE_READ;
    return (access & LINK_SOURCE ? FI_SEND | FI_WRITE : 0) | (access & LINK_SINK ? FI_RECV | FI_READ : 0) |
           (access & LINK_REMOTE_READ ? FI_REMOTE_READ : 0) | (access & LINK_REMOTE_WRITE ? FI_REMOTE_WRITE : 0);
}

/* The provider checks nothing but the key, so that is a secret. */
static uint64_t fresh_key(struct fabric_link *fabric)
{
    size_t bytes = fabric->info->domain_attr->mr_key_size;
    if (fabric->info->domain_attr->mr_mode & FI_MR_PROV_KEY)
        return 0;
    return random_next(&fabric->keys) >> (bytes && bytes < 8 ? 64 - 8 * bytes : 1);
}

/* `key` is the one to ask for, or NULL for any. */
static int bind_memory(struct link_memory *memory, unsigned access, const uint64_t *key, struct fabric_port *port,
                       struct binding *binding)
{
    struct fabric_link *fabric = memory->fabric;
    int result = -FI_ENOKEY;
    guard_take(&port->vector->key_guard);
    for (int tries = 0; tries < (key ? 1 : 8) && result == -FI_ENOKEY; tries++)
        result = fi_mr_reg(port->vector->domain, memory->base, memory->size, fabric_access(fabric, access), 0,
                           key ? *key : fresh_key(fabric), 0, &binding->mr, NULL);
    guard_leave(&port->vector->key_guard);
    if (result != 0 || !(fabric->link.single_target || fabric->splits_domain))
        return fabric_check("fi_mr_reg", result);

    int status = fabric->splits_domain ? 0 : fabric_check("fi_mr_bind", fi_mr_bind(binding->mr, &port->tx->fid, 0));
    if (status == 0 && !fabric->splits_domain)
        status = fabric_check("fi_mr_enable", fi_mr_enable(binding->mr));
    if (status < 0) {
        FABRIC_CLOSE(binding->mr);
        return status;
    }
    binding->port = port;
    DL_APPEND(port->bindings, binding);
    return 0;
}

static void unbind(struct fabric_link *fabric, struct binding *binding)
{
    struct vector *vector = binding->port ? binding->port->vector : fabric->vectors;
    if (binding->port)
        DL_DELETE(binding->port->bindings, binding);
    guard_take(&vector->key_guard);
    FABRIC_CLOSE(binding->mr);
    guard_leave(&vector->key_guard);
    binding->mr = NULL;
    binding->port = NULL;
}

static int add_sibling(struct link_memory *memory, unsigned access, const uint64_t *key, struct fabric_port *port)
{
    struct binding *binding = calloc(1, sizeof *binding);
    int status = binding ? bind_memory(memory, access, key, port, binding) : fail_memory();
    if (status < 0)
        free(binding);
    else
        LL_PREPEND2(memory->first.sibling, binding, sibling);
    return status;
}

/* We choose the keys where domains are split, so one key serves all of them. */
static int add_domain(struct link_memory *memory, struct fabric_port *port)
{
    return add_sibling(memory, memory->access, &(uint64_t){fi_mr_key(memory->first.mr)}, port);
}

static int spread_over_domains(struct link_memory *memory)
{
    struct fabric_link *fabric = memory->fabric;
    int status = 0;
    DL_APPEND(fabric->in_all_domains, memory);
    for (unsigned i = 1; i < fabric->domain_count && status == 0; i++)
        status = fabric->vectors[i].port ? add_domain(memory, fabric->vectors[i].port) : 0;
    return status;
}

int fabric_join_domains(struct fabric_port *port)
{
    struct fabric_link *fabric = fabric_link_of(port->port.link);
    int status = 0;
    guard_take(&fabric->guard);
    port->vector->port = port;
    fabric->domain_count = (unsigned)max_u64(fabric->domain_count, port->index + 1);
    for (struct link_memory *memory = fabric->in_all_domains; memory && status == 0; memory = memory->next)
        status = add_domain(memory, port);
    guard_leave(&fabric->guard);
    return status;
}

/* With `spreads`, the port is the first, and the memory is registered in the domains of the others too. */
static int register_on(struct fabric_port *port, bool spreads, void *base, size_t size, unsigned access,
                       const uint64_t *key, struct link_memory **registered)
{
    struct fabric_link *fabric = fabric_link_of(port->port.link);
    struct link_memory *memory = malloc(sizeof *memory);
    if (!memory)
        return fail_memory();
    *memory = (struct link_memory){.fabric = fabric, .base = base, .size = size, .access = access};
    guard_take(&fabric->guard);
    int status = bind_memory(memory, access, key, port, &memory->first);
    if (status < 0)
        memory->first.mr = NULL;
    else if (spreads && fabric->splits_domain)
        status = spread_over_domains(memory);
    guard_leave(&fabric->guard);
    if (status < 0)
        fabric_deregister(memory);
    else
        *registered = memory;
    return status;
}

int fabric_register_for(struct fabric_port *port, void *base, size_t size, unsigned access,
                        struct link_memory **registered)
{
    return register_on(port, false, base, size, access, NULL, registered);
}

static bool chooses_keys(const struct fabric_link *fabric)
{
    return fabric->info->domain_attr->mr_mode & FI_MR_PROV_KEY;
}

bool fabric_probe_key_sharing(struct fabric_link *fabric)
{
    struct link_memory *trials[2] = {NULL, NULL};
    for (size_t i = 0; i < COUNT_OF(trials) && chooses_keys(fabric); i++)
        fabric_register_for(fabric->target, fabric->page, 1, LINK_REMOTE_READ, &trials[i]);
    bool shares = chooses_keys(fabric) &&
                  (!trials[0] || !trials[1] || fi_mr_key(trials[0]->first.mr) == fi_mr_key(trials[1]->first.mr));
    for (size_t i = 0; i < COUNT_OF(trials); i++)
        if (trials[i])
            fabric_deregister(trials[i]);
    return shares;
}

static int add_rail(struct link_memory *memory, unsigned rail, unsigned access)
{
    struct link_memory *added = NULL;
    uint64_t key = fi_mr_key(memory->first.mr);
    bool shares_key = !chooses_keys(memory->fabric) && (access & (LINK_REMOTE_READ | LINK_REMOTE_WRITE));
    struct fabric_port *port = memory->only ? memory->only->siblings[rail] : memory->fabric->rails[rail]->target;
    int status =
        port ? register_on(port, !memory->only, memory->base, memory->size, access, shares_key ? &key : NULL, &added)
             : -ENODEV;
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

int fabric_register(struct link *link, struct link_port *only, void *base, size_t size, unsigned access,
                    struct link_memory **registered)
{
    struct fabric_link *lead = fabric_link_of(link);
    if (lead->closing)
        return fail(-ESHUTDOWN, "the module has closed");
    access |= (access & LINK_REMOTE_WRITE ? LINK_SINK : 0U) | (access & LINK_REMOTE_READ ? LINK_SOURCE : 0U);
    struct fabric_port *port = only && lead->splits_domain ? fabric_port_of(only) : NULL;
    int status = register_on(port ? port : lead->target, !port, base, size, access, NULL, registered);
    if (status < 0)
        return status;
    (*registered)->only = port;
    if (access & (LINK_REMOTE_READ | LINK_REMOTE_WRITE))
        grant_on_other_rails(*registered);
    return 0;
}

void fabric_deregister(struct link_memory *memory)
{
    struct binding *binding, *following;
    for (unsigned rail = 1; rail < memory->fabric->rail_count; rail++)
        if (load_relaxed(&memory->on_rail[rail]))
            fabric_deregister(load_relaxed(&memory->on_rail[rail]));
    guard_take(&memory->fabric->guard);
    if (memory->prev)
        DL_DELETE(memory->fabric->in_all_domains, memory);
    unbind(memory->fabric, &memory->first);
    LL_FOREACH_SAFE2(memory->first.sibling, binding, following, sibling) {
        unbind(memory->fabric, binding);
        free(binding);
    }
    guard_leave(&memory->fabric->guard);
    free(memory);
}

void fabric_unbind_memory(struct fabric_port *port)
{
    struct fabric_link *fabric = fabric_link_of(port->port.link);
    guard_take(&fabric->guard);
    port->vector->port = NULL;
    while (port->bindings)
        unbind(fabric, port->bindings);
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
    while (!load_acquire(place) && (status == 0 || link_evict_for_retry(&lead->link, status))) {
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
    int status = binding ? 0 : add_sibling(memory, memory->access & (LINK_SOURCE | LINK_SINK), NULL, port);
    if (status == 0)
        *descriptor = fi_mr_desc((binding ? binding : memory->first.sibling)->mr);
    return status;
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
    } while (link_evict_for_retry(&rail->lead->link, status));
    return status;
}
