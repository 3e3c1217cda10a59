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

static int bind_memory(struct link_memory *memory, unsigned access, struct fabric_port *port, struct binding *binding)
{
    struct fabric_link *fabric = memory->fabric;
    int result = -FI_ENOKEY;
    for (int tries = 0; tries < 8 && result == -FI_ENOKEY; tries++)
        result = fi_mr_reg(fabric->domain, memory->base, memory->size, fabric_access(fabric, access), 0,
                           fresh_key(fabric), 0, &binding->mr, NULL);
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

int fabric_register_for(struct fabric_port *port, void *base, size_t size, unsigned access,
                        struct link_memory **registered)
{
    struct fabric_link *fabric = fabric_link_of(port->port.link);
    struct link_memory *memory = malloc(sizeof *memory);
    if (!memory)
        return fail_memory();
    *memory = (struct link_memory){.fabric = fabric, .base = base, .size = size, .access = access};
    guard_take(&fabric->guard);
    int status = bind_memory(memory, access, port, &memory->first);
    guard_leave(&fabric->guard);
    if (status < 0)
        free(memory);
    else
        *registered = memory;
    return status;
}

int fabric_register(struct link *link, void *base, size_t size, unsigned access, struct link_memory **registered)
{
    if (fabric_link_of(link)->closing)
        return fail(-ESHUTDOWN, "the module has closed");
    return fabric_register_for(fabric_link_of(link)->target, base, size, access, registered);
}

void fabric_deregister(struct link_memory *memory)
{
    struct binding *binding, *following;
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
}

static int sibling_descriptor(struct link_memory *memory, struct fabric_port *port, void **descriptor)
{
    struct binding *binding = memory->first.sibling;
    while (binding && binding->port != port)
        binding = binding->sibling;
    if (!binding) {
        if (!(binding = calloc(1, sizeof *binding)))
            return fail_memory();
        int status = bind_memory(memory, memory->access & (LINK_SOURCE | LINK_SINK), port, binding);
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
    if (!memory || !memory->first.port || memory->first.port == port) {
        *descriptor = memory ? fi_mr_desc(memory->first.mr) : NULL;
        return 0;
    }
    int status;
    do {
        guard_take(&memory->fabric->guard);
        status = sibling_descriptor(memory, port, descriptor);
        guard_leave(&memory->fabric->guard);
    } while (link_makes_room(&memory->fabric->link, status));
    return status;
}
