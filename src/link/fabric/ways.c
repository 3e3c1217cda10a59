/* A port's name, and the ways from our rails to those that a peer's name lists.
 *
 * With one rail the name is that rail's. With several it is NAME_OF_RAILS and then, for each rail, a byte that numbers
 * its NIC, a byte of size, and its name. */
#include "link/fabric/fabric.h"
#include <search.h>
#include <stdlib.h>

/* A rail's own name begins with the index of its receive context, which is never this. */
enum { NAME_OF_RAILS = 0xff };

void name_rails(struct fabric_port *first)
{
    const struct fabric_link *lead = fabric_link_of(first->port.link);
    uint8_t *end = first->port.name;
    *end++ = NAME_OF_RAILS;
    for (unsigned rail = 0; rail < lead->rail_count; rail++) {
        const struct fabric_port *port = first->siblings[rail];
        size_t room = (size_t)(first->port.name + LINK_NAME_MAX - end);
        size_t size = port && room >= (size_t)RAIL_NAME_OVERHEAD + port->own_name_size ? port->own_name_size : 0;
        if (room < RAIL_NAME_OVERHEAD)
            break;
        *end++ = lead->rails[rail]->nic;
        *end++ = (uint8_t)size;
        copy_bytes(end, port ? port->own_name : NULL, size);
        end += size;
    }
    first->port.name_size = (uint8_t)(end - first->port.name);
}

size_t parse_rails(const void *name, size_t size, struct far_rail rails[LINK_MAX_RAILS])
{
    const uint8_t *at = name, *end = at + size;
    size_t count = 0;
    if (size && *at != NAME_OF_RAILS) {
        rails[0] = (struct far_rail){at, size, 0};
        return 1;
    }
    for (at++; count < LINK_MAX_RAILS && end - at >= RAIL_NAME_OVERHEAD && end - at - RAIL_NAME_OVERHEAD >= at[1];
         at += RAIL_NAME_OVERHEAD + at[1])
        rails[count++] = (struct far_rail){at + RAIL_NAME_OVERHEAD, at[1], at[0]};
    return count;
}

union ip ip_of_rail(const struct fabric_link *ours, const struct far_rail *theirs)
{
    if (!ip_is_set(&ours->ip) || theirs->size <= FABRIC_NAME_PREFIX)
        return ip_from(NULL, 0);
    union ip ip = ip_from(theirs->name + FABRIC_NAME_PREFIX, theirs->size - FABRIC_NAME_PREFIX);
    /* The scope of a link-local address is the number of an interface, and the peer's numbers are not ours. */
    if (ip.any.sa_family == AF_INET6)
        ip.v6.sin6_scope_id = ip_is_link_local(&ip) && ip_is_link_local(&ours->ip) ? ours->ip.v6.sin6_scope_id : 0;
    return ip;
}

/* Ports are left out, so that what one rank of a host has taught us holds for the others. */
static void *id_of_way(const struct fabric_link *ours, union ip theirs)
{
    ip_set_port(&theirs, 0);
    return (void *)(uintptr_t)hash_bytes(&theirs, ip_size(&theirs), ours->rail);
}

static int compare_ids(const void *left, const void *right)
{
    return ((uintptr_t)left > (uintptr_t)right) - ((uintptr_t)left < (uintptr_t)right);
}

static bool is_good(struct fabric_link *lead, const void *id)
{
    guard_take(&lead->rails_guard);
    bool is_known = tfind(id, &lead->good_ways, compare_ids);
    guard_leave(&lead->rails_guard);
    return is_known;
}

void fabric_answered(struct link_route *base)
{
    struct fabric_link *ours = fabric_route_of(base)->fabric, *lead = ours->lead;
    const union ip *theirs = &fabric_route_of(base)->peer;
    store_relaxed(&ours->is_used, true);
    guard_take(&lead->rails_guard);
    if (ip_is_set(theirs))
        tsearch(id_of_way(ours, *theirs), &lead->good_ways, compare_ids);
    guard_leave(&lead->rails_guard);
}

static void forget_id(void *id)
{
    (void)id;
}

void ways_forget(struct fabric_link *lead)
{
    tdestroy(lead->good_ways, forget_id);
}

/* How likely a way is to work. Within a class, the rails' own order decides. */
enum way_class { WAY_DIRECT, WAY_ROUTED, WAY_LINK_LOCAL, WAY_UNROUTED, WAY_NONE };

struct ranked_way {
    struct link_way way;
    unsigned cost;
    bool is_detour; /* the kernel would send it through a NIC that `interface` has left out */
};

struct search {
    struct fabric_port *port;
    struct fabric_link *lead;
    struct ranked_way found[LINK_MAX_RAILS * LINK_MAX_RAILS];
    size_t count;
};

static bool is_one_of_ours(const struct fabric_link *lead, const struct far_rail *theirs)
{
    for (unsigned rail = 0; rail < lead->rail_count; rail++) {
        union ip ip = ip_of_rail(lead->rails[rail], theirs);
        if (ip_same_host(&ip, &lead->rails[rail]->ip))
            return true;
    }
    return false;
}

/* `source` is where the kernel would send from, if it has a route. */
static enum way_class class_of(const struct fabric_link *ours, const union ip *theirs, const union ip *source)
{
    if (!ip_is_set(&ours->ip))
        return WAY_DIRECT;
    if (theirs->any.sa_family != ours->ip.any.sa_family || ip_is_link_local(theirs) != ip_is_link_local(&ours->ip))
        return WAY_NONE;
    if (ip_is_link_local(theirs))
        return WAY_LINK_LOCAL;
    if (ip_same_prefix(&ours->ip, theirs, ours->interface.prefix))
        return WAY_DIRECT;
    return ip_same_host(&ours->ip, source) ? WAY_ROUTED : WAY_UNROUTED;
}

/* A rail that repeats an earlier one's address is a further flow. Only flows of equal number pair up. */
static bool flows_match(const struct fabric_link *lead, unsigned rail, const struct far_rail *rails, unsigned index)
{
    union ip theirs = ip_of_rail(lead, &rails[index]);
    int difference = 0;
    for (unsigned earlier = 0; earlier < rail; earlier++)
        difference += ip_same_host(&lead->rails[earlier]->ip, &lead->rails[rail]->ip);
    for (unsigned earlier = 0; earlier < index; earlier++) {
        union ip other = ip_of_rail(lead, &rails[earlier]);
        difference -= ip_same_host(&other, &theirs);
    }
    return difference == 0 || !lead->link.connects;
}

/* Adds the ways to one of the peer's rails. Of those with no route it keeps one, since the route may come back. */
static void add_ways_to(struct search *search, const struct far_rail *rails, unsigned index)
{
    struct fabric_link *lead = search->lead;
    const struct far_rail *theirs = &rails[index];
    union ip source = ip_from(NULL, 0), far = ip_of_rail(lead, theirs);
    enum way_class best = WAY_NONE, classes[LINK_MAX_RAILS] = {0};
    if (lead->rail_count > 1 && ip_is_set(&far) && !ip_is_link_local(&far))
        ip_source_for(&far, &source);
    for (unsigned rail = 0; rail < lead->rail_count; rail++) {
        far = ip_of_rail(lead->rails[rail], theirs);
        classes[rail] = search->port->siblings[rail] && theirs->size && flows_match(lead, rail, rails, index)
                            ? class_of(lead->rails[rail], &far, &source)
                            : WAY_NONE;
        best = classes[rail] < best ? classes[rail] : best;
    }
    for (unsigned rail = 0; rail < lead->rail_count && best != WAY_NONE; rail++) {
        const struct fabric_link *ours = lead->rails[rail];
        if (classes[rail] != best && classes[rail] != WAY_ROUTED)
            continue;
        /* A routed way is as good as a direct one. Equal sums go to the rails of equal place, so that NICs pair up.
         * Where every NIC reaches every other, those pairs come first, or two stripes would share a NIC. */
        unsigned crossed = rail != index && index < lead->rail_count && classes[index] == WAY_DIRECT;
        unsigned class = classes[rail] == WAY_ROUTED ? WAY_DIRECT : classes[rail];
        unsigned untried = !is_good(lead, id_of_way(ours, ip_of_rail(ours, theirs)));
        unsigned cost = untried << 12 | class << 9 | crossed << 8 | (rail + index) << 4 |
                        (rail > index ? rail - index : index - rail);
        search->found[search->count++] = (struct ranked_way){
            {(uint8_t)rail, (uint8_t)index}, cost, best == WAY_UNROUTED && ip_is_set(&source) && lead->is_restricted};
        if (best == WAY_UNROUTED)
            break;
    }
}

static int compare_ways(const void *left, const void *right)
{
    const struct ranked_way *a = left, *b = right;
    return a->cost != b->cost ? (a->cost > b->cost) - (a->cost < b->cost) : a->way.ours - b->way.ours;
}

static int explain_no_way(const struct fabric_link *lead, const struct far_rail *rails, size_t count)
{
    char text[IP_TEXT_SIZE];
    error_state("no address of ours has a way to any of its own (it has");
    for (size_t i = 0; i < count; i++) {
        union ip ip = ip_of_rail(lead, &rails[i]);
        error_format("%s %s", error_cause(), ip_print(&ip, text));
    }
    error_format("%s; we have", error_cause());
    for (unsigned rail = 0; rail < lead->rail_count; rail++)
        error_format("%s %s", error_cause(), ip_print(&lead->rails[rail]->ip, text));
    return fail(-EHOSTUNREACH, "%s); see the interface parameter on both sides", error_cause());
}

int fabric_list_ways(struct link_port *port, const void *name, size_t name_size, struct link_way ways[LINK_MAX_WAYS])
{
    struct search search = {.port = fabric_port_of(port), .lead = fabric_link_of(port->link)};
    struct far_rail rails[LINK_MAX_RAILS];
    size_t count = parse_rails(name, name_size, rails);
    if (count == 0)
        return fail(-EINVAL, "the peer's fabric name does not fit this provider");
    /* An address that we have too, such as that of a container bridge, leads back to this host. So it is taken only if
     * no other of the peer's will do, as when the peer is on this host itself. */
    for (size_t i = 0; i < count; i++)
        if (!is_one_of_ours(search.lead, &rails[i]))
            add_ways_to(&search, rails, (unsigned)i);
    bool has_none = search.count == 0;
    for (size_t i = 0; i < count && has_none; i++)
        add_ways_to(&search, rails, (unsigned)i);
    if (search.count == 0)
        return explain_no_way(search.lead, rails, count);
    qsort(search.found, search.count, sizeof *search.found, compare_ways);
    /* Detours stay where there is nothing better, since rules that route by source may keep them on our NICs. */
    int taken = 0;
    for (size_t i = 0; i < search.count && taken < LINK_MAX_WAYS; i++)
        if (!search.found[i].is_detour || search.found[0].is_detour)
            ways[taken++] = search.found[i].way;
    return taken;
}
