/* Opening and closing one rail: its fabric, domain and address vector. */
#include "base/host.h"
#include "link/fabric/fabric.h"
#include <rdma/fi_errno.h>
#include <rdma/fi_ext.h>
#include <stdlib.h>
#include <unistd.h>

/* A transfer goes in pieces no larger, so that a long one shows that its peer is alive. */
enum { LARGEST_TRANSFER = 16 << 20, SMALLEST_EAGER = 256, USUAL_RECEIVES = 32 };

int fabric_failure(const char *call, ssize_t result)
{
    int number = result < 0 ? (int)-result : FI_EOTHER;
    return fail(number == FI_EAGAIN || number >= FI_ERRNO_OFFSET ? -EIO : -number, "%s failed: %s", call,
                fi_strerror(number));
}

/* The rails of `unforkable` providers that are open, and the process that has them. A child could open their devices
 * too, but none of its sends would leave. */
static atomic_uint unforkable_rails;
static _Atomic pid_t their_process;

static int count_unforkable_rail(void)
{
    if (unforkable_rails == 0)
        their_process = getpid();
    unforkable_rails++;
    return their_process == getpid() ? 0 : fail(-EINVAL, "the parent has an RDMA device open");
}

static void close_link(struct link *link)
{
    struct fabric_link *fabric = fabric_link_of(link);
    unforkable_rails -= fabric->quirks->unforkable;
    for (unsigned rail = 1; rail < fabric->rail_count; rail++)
        close_link(&fabric->rails[rail]->link);
    if (fabric->target && !fabric->target_is_taken)
        fabric_close_port(fabric->target);
    if (fabric->word)
        fabric_deregister(fabric->word);
    ways_forget(fabric);
    FABRIC_CLOSE(fabric->scalable);
    for (struct vector *vector = fabric->vectors; vector < fabric->vectors + COUNT_OF(fabric->vectors); vector++) {
        FABRIC_CLOSE(vector->av);
        FABRIC_CLOSE(vector->waker);
        if (vector->domain != fabric->domain)
            FABRIC_CLOSE(vector->domain);
        if (vector->fabric != fabric->fabric)
            FABRIC_CLOSE(vector->fabric);
    }
    FABRIC_CLOSE(fabric->domain);
    FABRIC_CLOSE(fabric->events);
    FABRIC_CLOSE(fabric->fabric);
    fi_freeinfo(fabric->info);
    close_descriptor(&fabric->spare);
    pages_free(fabric->page, host_page_size());
    free(fabric);
}

const struct link_ops fabric_ops = {
    .close = close_link,
    .open_port = fabric_open_port,
    .close_port = rails_close_ports,
    .poll = fabric_poll,
    .arm = rails_arm,
    .tidy = rails_tidy,
    .list_ways = fabric_list_ways,
    .connect = fabric_connect,
    .disconnect = fabric_disconnect,
    .probe = fabric_probe,
    .answered = fabric_answered,
    .adopt = fabric_adopt,
    .cut = fabric_cut,
    .describe = fabric_describe,
    .inject = fabric_inject,
    .send = fabric_send,
    .write = fabric_write,
    .read = fabric_read,
    .atomic = fabric_atomic,
    .register_memory = fabric_register,
    .deregister_memory = fabric_deregister,
    .grant = fabric_grant,
};

static int set_limits(struct fabric_link *fabric, const struct params *params)
{
    const struct fi_info *info = fabric->info;
    const struct quirks *quirks = fabric->quirks;
    size_t largest = info->ep_attr->max_msg_size & ~(size_t)7;
    size_t most = quirks->largest_packet ? min_u64(quirks->largest_packet, largest) : largest;
    size_t packet = params->max_eager == PARAM_UNSET ? min_u64(quirks->packet, most)
                                                     : round_up(params->max_eager, 8) + PACKET_OVERHEAD;
    if (packet > most || packet < SMALLEST_EAGER + PACKET_OVERHEAD)
        return fail(-EINVAL, "%s sends at most %zu bytes, and max_eager must stay %d below that", provider_of(info),
                    most, PACKET_OVERHEAD);

    size_t inject = min_u64(info->tx_attr->inject_size, quirks->largest_inject ? quirks->largest_inject : SIZE_MAX);
    uint64_t features = fabric_features(info, 0);
    fabric->tears_reads = quirks->torn_reads && fi_version() < FI_VERSION(1, 18);
    fabric->link = (struct link){
        .ops = &fabric_ops,
        .name = "fabric",
        .max_packet = packet,
        .long_packet = has_own_sockets(quirks) ? LONG_PACKET_FACTOR * packet : packet,
        .max_inject = quirks->lazy_inject ? 0 : inject,
        .max_transfer = min_u64(largest, LARGEST_TRANSFER),
        .gather = packet,
        .target_polls = quirks->software,
        .needs_descriptors = info->domain_attr->mr_mode & FI_MR_LOCAL,
        .unsafe_reads = quirks->unsafe_rma || (fabric->tears_reads && !quirks->connects),
        .unsafe_writes = quirks->unsafe_rma,
        .loses_packets = !quirks->host_only,
        .connects = quirks->connects,
        .bars_leases = quirks->one_send_queue,
        .is_over_tcp = quirks->over_sockets,
        .pins = features & BTL_PINS_MEMORY,
        .single_target = info->domain_attr->mr_mode & FI_MR_ENDPOINT,
        .atomics_poll = !quirks->nic_atomics,
    };
    uint64_t receives =
        params->posted_receives == PARAM_UNSET ? max_u64(quirks->receives, USUAL_RECEIVES) : params->posted_receives;
    /* verbs lists a small receive queue, and makes a larger one when asked. */
    if (has_own_queue_pairs(quirks))
        info->rx_attr->size = min_u64(receives, MOST_COMPLETIONS / 2);
    fabric->receives = (unsigned)min_u64(receives, info->rx_attr->size ? info->rx_attr->size : UINT64_MAX);
    fabric->splits_domain = has_own_sockets(quirks);
    fabric->is_restricted = *params->interface;
    fabric->reads_back =
        params->delivery == DELIVERY_AUTO ? !quirks->honest_delivery : params->delivery == DELIVERY_READ;
    fabric->orders_reads = quirks->orders_reads && (info->tx_attr->msg_order & (FI_ORDER_RAW | FI_ORDER_RMA_RAW)) &&
                           info->ep_attr->max_order_raw_size >= fabric->link.max_transfer;
    fabric->link.writers_can_read = fabric->reads_back && !fabric->orders_reads;
    if (params->scalable && params->ports == PARAM_UNSET && (features & BTL_SCALABLE_ENDPOINT) &&
        !fabric->link.single_target)
        fabric->scalable_ports =
            (unsigned)min_u64(min_u64(info->domain_attr->max_ep_tx_ctx, info->domain_attr->max_ep_rx_ctx),
                              min_u64(max_u64(params->contexts, params->receivers), LINK_MAX_PORTS - 1));
    return 0;
}

static int open_scalable(struct fabric_link *fabric)
{
    struct fi_ep_attr *attr = fabric->info->ep_attr;
    attr->tx_ctx_cnt = attr->rx_ctx_cnt = fabric->scalable_ports;
    int status = fabric_check("fi_scalable_ep", fi_scalable_ep(fabric->domain, fabric->info, &fabric->scalable, NULL));
    attr->tx_ctx_cnt = attr->rx_ctx_cnt = 1;
    if (status == 0)
        status =
            fabric_check("fi_scalable_ep_bind", fi_scalable_ep_bind(fabric->scalable, &fabric->vectors->av->fid, 0));
    return status < 0 ? status : fabric_check("fi_enable", fi_enable(fabric->scalable));
}

static int open_objects(struct fabric_link *fabric)
{
    struct fi_info *info = fabric->info;
    /* Some providers default to waiting for the peer; each call of ours says what it needs. */
    info->tx_attr->op_flags &= ~(uint64_t)(FI_TRANSMIT_COMPLETE | FI_DELIVERY_COMPLETE);
    if (fabric->quirks->own_shm)
        info->caps = (info->caps & ~(uint64_t)FI_LOCAL_COMM) | FI_REMOTE_COMM;

    int status = fabric_check("fi_fabric", fi_fabric(info->fabric_attr, &fabric->fabric, NULL));
    if (status == 0 && fabric->quirks->needs_events)
        status = fabric_check("fi_eq_open", fi_eq_open(fabric->fabric, &(struct fi_eq_attr){.wait_obj = FI_WAIT_NONE},
                                                       &fabric->events, NULL));
    if (status == 0)
        status = fabric_check("fi_domain", fi_domain(fabric->fabric, info, &fabric->domain, NULL));
    if (status == -ENOSYS && fabric->quirks->no_domain)
        error_format("%s (%s)", error_cause(), fabric->quirks->no_domain);
    if (status == 0)
        status = fabric_open_vector(fabric, fabric->vectors);
    if (status == 0 && fabric->scalable_ports)
        status = open_scalable(fabric);
    if (status == 0 && (info->caps & FI_ATOMIC))
        fabric->link.atomics = fabric_true_atomics(fabric->domain);
    return status;
}

/* A release of libfabric that lacks the option lacks the device's writes too, and seldom has its reads on. */
static bool emulates(const struct fabric_port *port, int option)
{
    bool answer = true;
    return fi_getopt(&port->tx->fid, FI_OPT_ENDPOINT, option, &answer, &(size_t){sizeof answer}) != 0 || answer;
}

/* Records cost the same copies as efa's emulation, and a dead key then gets its error. */
static void avoid_emulation(struct fabric_link *fabric)
{
    enum { EMULATED_READ = FI_OPT_EFA_RNR_RETRY + 1, EMULATED_WRITE }; /* the headers of 1.17 lack them */
    fabric->link.unsafe_reads = emulates(fabric->target, EMULATED_READ);
    fabric->link.unsafe_writes = emulates(fabric->target, EMULATED_WRITE);
}

int rail_open(const struct fabric_wish *wish, const struct candidate *candidate, struct fabric_link **opened)
{
    struct fabric_link *fabric = calloc(1, sizeof *fabric);
    if (!fabric)
        return fail_memory();
    guard_init(&fabric->guard, wish->threads);
    guard_init(&fabric->rails_guard, wish->threads);
    fabric->lead = fabric->rails[fabric->rail_count++] = fabric;
    fabric->ip = candidate->ip;
    fabric->interface = candidate->interface;
    fabric->ports = wish->params->ports;
    fabric->life = wish->life;
    random_init(&fabric->keys);
    fabric->quirks = quirks_of(provider_of(candidate->info));
    fabric->spare = has_own_sockets(fabric->quirks) ? spare_descriptor() : -1;
    fabric->sets_variables = wish->params->provider_defaults && fabric->quirks->reads_variables;
    if (fabric->sets_variables)
        variables_set(wish->lacks_cache);
    /* Whatever our own parameters say, a peer's key may ask for the provider's atomics. */
    if (fabric->quirks->connects)
        fabric->info = fabric_connected(wish, candidate->info);
    else if (!(fabric->info = fabric_with_atomics(wish, candidate->info)))
        fabric->info = fi_dupinfo(candidate->info);

    struct fabric_port *target = NULL;
    fabric->page = pages_allocate(host_page_size());
    int status = fabric->quirks->unforkable ? count_unforkable_rail() : 0;
    if (status == 0)
        status = fabric->info && fabric->page ? set_limits(fabric, wish->params) : fail_memory();
    if (status == 0 && (status = open_objects(fabric)) == 0)
        status = rail_open_port(fabric, 0, &target);
    if (fabric->sets_variables)
        variables_withdraw();
    /* -EINVAL ends the search. Another provider would open, but reach none of the peers. */
    if (status != 0 && fabric->quirks->unforkable && libfabric_is_inherited())
        status =
            fail(-EINVAL,
                 "%s; a child cannot use the devices that libfabric has opened in its parent, so fork first or exec",
                 error_cause());
    if (status != 0) {
        close_link(&fabric->link);
        return status;
    }
    fabric->target = target;
    fabric->link.keys_linger = fabric->quirks->unchecked_reads || fabric_probe_key_sharing(fabric);
    if (fabric->quirks->may_emulate)
        avoid_emulation(fabric);
    fabric->registers_everywhere =
        !fabric->link.pins || wish->params->rails > 1 || wish->params->atomics == ATOMICS_NATIVE;
    *opened = fabric;
    return 0;
}
