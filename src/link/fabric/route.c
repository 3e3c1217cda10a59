/* Routes, and the address vector behind them. */
#include "base/host.h"
#include "base/table.h"
#include "link/fabric/connected.h"
#include <stdlib.h>
#include <unistd.h>

/* Counted, because providers differ on inserting an address twice, and shm crashes if it is then removed once. */
struct av_entry {
    UT_hash_handle hh;
    fi_addr_t address;
    unsigned users;
    size_t size;
    _Alignas(8) char name[]; /* with a zero after it */
};

int fabric_open_vector(struct fabric_link *fabric, struct vector *vector)
{
    /* The count stays 0: shm refuses one above 256, and the others grow. */
    struct fi_av_attr attr = {.type = FI_AV_TABLE,
                              .rx_ctx_bits = fabric->info->domain_attr->max_ep_rx_ctx > 1 ? FABRIC_RX_BITS : 0};
    int status = 0;
    if (!vector->fabric)
        guard_init(&vector->key_guard,
                   fabric->guard.needed && fabric->quirks->unlocked_keys && fi_version() < FI_VERSION(1, 19));
    if (!fabric->splits_domain || vector == fabric->vectors) {
        vector->fabric = fabric->fabric;
        vector->domain = fabric->domain;
    }
    if (!vector->fabric)
        status = fabric_check("fi_fabric", fi_fabric(fabric->info->fabric_attr, &vector->fabric, NULL));
    if (status == 0 && !vector->domain)
        status = fabric_check("fi_domain", fi_domain(vector->fabric, fabric->info, &vector->domain, NULL));
    if (status == 0 && !vector->waker && fabric->quirks->sleeps_on_events)
        status = fabric_check("fi_eq_open", fi_eq_open(vector->fabric, &(struct fi_eq_attr){.wait_obj = FI_WAIT_FD},
                                                       &vector->waker, NULL));
    if (status < 0 || vector->av || fabric->link.connects)
        return status;
    return fabric_check("fi_av_open", fi_av_open(vector->domain, &attr, &vector->av, NULL));
}

/* libfabric 2.6's shm takes a short cut to an endpoint of the same process, leaves it half set up, and crashes on the
 * first RMA back. With a slash before it, a name means the same file but takes the usual way. */
static void disguise_own_name(char *name)
{
    char *file = strstr(name, "://");
    if (file && strtol(file + 3, NULL, 10) == getpid())
        memmove(file + 3, file + 2, strlen(file + 2) + 1);
}

static int insert(const struct fabric_link *fabric, struct vector *vector, const void *name, size_t size,
                  struct av_entry **inserted)
{
    /* A provider reads as many bytes as it expects, so the copy is padded. */
    _Alignas(8) char padded[LINK_NAME_MAX + 2] = {0};
    struct av_entry *entry = calloc(1, sizeof *entry + size + 1);
    if (!entry)
        return fail_memory();
    memcpy(padded, name, size);
    if (fabric->quirks->host_only && fi_version() >= FI_VERSION(2, 6))
        disguise_own_name(padded);
    memcpy(entry->name, name, size);
    entry->size = size;
    int count = fi_av_insert(vector->av, padded, 1, &entry->address, 0, NULL);
    if (count != 1) {
        free(entry);
        return count < 0 ? fabric_failure("fi_av_insert", count)
                         : fail(-EHOSTUNREACH, "the provider will not take the address; shm holds only 256");
    }
    HASH_ADD_KEYPTR(hh, vector->entries, entry->name, (unsigned)size, entry);
    if (!HASH_TOOK(entry)) {
        fi_av_remove(vector->av, &entry->address, 1, 0);
        free(entry);
        return fail_memory();
    }
    *inserted = entry;
    return 0;
}

static bool name_fits(const struct fabric_link *fabric, const struct fabric_port *port, const struct far_rail *rail)
{
    if (rail->size <= FABRIC_NAME_PREFIX + name_suffix_size(fabric) ||
        rail->name[0] >= max_u64(fabric->info->domain_attr->max_ep_rx_ctx, 1))
        return false;
    union ip ip = ip_of_rail(fabric, rail);
    return fabric->info->addr_format == FI_ADDR_STR ||
           (rail->size == port->own_name_size && ip.any.sa_family == fabric->ip.any.sa_family);
}

static int enter_address(struct fabric_route *route, const struct far_rail *rail)
{
    struct fabric_link *fabric = route->fabric;
    const void *address = ip_is_set(&route->peer) ? (const void *)&route->peer : rail->name + FABRIC_NAME_PREFIX;
    size_t size = rail->size - FABRIC_NAME_PREFIX - name_suffix_size(fabric);
    guard_take(&fabric->guard);
    HASH_FIND(hh, route->vector->entries, address, (unsigned)size, route->entry);
    int status = route->entry ? 0 : insert(fabric, route->vector, address, size, &route->entry);
    if (route->entry) {
        route->entry->users++;
        route->address = fi_rx_addr(route->entry->address, rail->name[0], FABRIC_RX_BITS);
    }
    guard_leave(&fabric->guard);
    return status;
}

static void remove_address(const struct fabric_route *route)
{
    struct fabric_link *fabric = route->fabric;
    struct av_entry *entry = route->entry;
    guard_take(&fabric->guard);
    if (--entry->users == 0) {
        /* shm in 1.17 gives a removed place to the next address with the old ids, so bytes go to the wrong process. */
        if (!fabric->closing && !(fabric->quirks->host_only && (route->suspect || fi_version() < FI_VERSION(2, 0))))
            fi_av_remove(route->vector->av, &entry->address, 1, 0);
        HASH_DEL(route->vector->entries, entry);
        free(entry);
    }
    guard_leave(&fabric->guard);
}

int fabric_connect(struct link_port *first, const void *name, size_t name_size, struct link_way way,
                   struct link_route **connected)
{
    struct far_rail rails[LINK_MAX_RAILS];
    struct fabric_port *port = way.ours < LINK_MAX_RAILS ? fabric_port_of(first)->siblings[way.ours] : NULL;
    struct fabric_link *fabric = port ? fabric_link_of(port->port.link) : NULL;
    if (!port || way.theirs >= parse_rails(name, name_size, rails) || !name_fits(fabric, port, &rails[way.theirs]))
        return fail(-EINVAL, "the peer's fabric name does not fit this provider");
    const struct far_rail *rail = &rails[way.theirs];
    struct fabric_route *route = malloc(sizeof *route);
    if (!route)
        return fail_memory();
    *route = (struct fabric_route){
        .route = {.ops = &fabric_ops,
                  .link = &fabric->link,
                  .port = &port->port,
                  .our_nic = fabric->nic,
                  .their_nic = rail->nic,
                  .connection.route = fabric->link.connects ? random_draw() : 0,
                  .transfers = true},
        .tx = port->tx,
        .fabric = fabric,
        .vector = port->vector,
        .way = way,
        .peer = ip_of_rail(fabric, rail),
        .makes_system_calls = port->makes_system_calls,
        .counts_injects = has_own_queue_pairs(fabric->quirks),
    };
    int status = fabric->link.connects ? 0 : enter_address(route, rail);
    if (status < 0) {
        free(route);
        return status;
    }
    copy_bytes(&route->run.word, rail->name + rail->size - name_suffix_size(fabric), name_suffix_size(fabric));
    *connected = &route->route;
    return 0;
}

void fabric_disconnect(struct link_route *base)
{
    struct fabric_route *route = fabric_route_of(base);
    if (route->entry)
        remove_address(route);
    if (!route->fabric->lead->closing) {
        route->reads_may_tear = false; /* none is in flight */
        route_end_connections(route, false);
    }
    free(route);
}

enum link_evidence fabric_probe(struct link_route *base, bool suspect)
{
    struct fabric_route *route = fabric_route_of(base);
    route->suspect = suspect;
    return suspect && base->link->connects ? route_probe(route) : LINK_UNKNOWN;
}

struct route_text fabric_describe(const struct link_route *base)
{
    _Static_assert((size_t)IP_TEXT_SIZE <= LINK_TEXT_SIZE, "an address must fit");
    const struct fabric_route *route = CONTAINER_OF(base, struct fabric_route, route);
    struct route_text text = {.nic = ""};
    snprintf(text.nic, sizeof text.nic, "%s", route->fabric->info->domain_attr->name);
    if (ip_is_set(&route->peer)) {
        ip_print(&route->fabric->ip, text.ours);
        ip_print(&route->peer, text.theirs);
    } else {
        snprintf(text.ours, sizeof text.ours, "rail %u", route->way.ours);
        snprintf(text.theirs, sizeof text.theirs, "rail %u", route->way.theirs);
    }
    return text;
}
