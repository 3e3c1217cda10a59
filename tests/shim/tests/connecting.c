/* The connected profile must be offered, and make, refuse and end connections, as verbs does. */
#include "pair.h"
#include <poll.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_DATA = 55 };

static struct fi_info *offered(const char *provider, enum fi_ep_type type)
{
    struct fi_info *info;
    free(rig.hints->fabric_attr->prov_name);
    rig.hints->fabric_attr->prov_name = provider ? strdup(provider) : NULL;
    rig.hints->ep_attr->type = type;
    return rig.getinfo(FI_VERSION(1, 17), NULL, NULL, 0, rig.hints, &info) == 0 ? info : NULL;
}

static void list_both(void)
{
    struct fi_info *layered = offered(NULL, FI_EP_RDM), *bare = offered("verbs", FI_EP_MSG);
    CHECK(layered && bare);
    CHECK(strcmp(layered->fabric_attr->prov_name, "verbs;ofi_rxm") == 0 && layered->ep_attr->type == FI_EP_RDM);
    CHECK(strcmp(bare->fabric_attr->prov_name, "verbs") == 0 && bare->ep_attr->type == FI_EP_MSG);
    CHECK(strcmp(layered->fabric_attr->name, bare->fabric_attr->name) == 0);
    CHECK(strcmp(layered->domain_attr->name, bare->domain_attr->name) == 0);
    CHECK(memcmp(layered->src_addr, bare->src_addr, bare->src_addrlen) == 0);
    CHECK_EQ(bare->domain_attr->mr_mode, FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY);
    CHECK_EQ(bare->tx_attr->inject_size, 256);
    CHECK_EQ(bare->tx_attr->size, 384);
    CHECK_EQ(bare->rx_attr->size, 384);
    CHECK(offered("verbs", FI_EP_RDM));
    CHECK(!offered("verbs;ofi_rxm", FI_EP_MSG));
    rig.hints->tx_attr->op_flags = FI_DELIVERY_COMPLETE;
    CHECK(!offered("verbs", FI_EP_MSG));
}

/* The rig's own endpoint shows that rxm can be opened under this profile too. */
Test(unit_shim_connected, lists_verbs_beside_rxm)
{
    with_rig("connected", CALM, list_both, NULL);
}

static void shake_hands(void)
{
    char data[MOST_DATA];
    fill_pattern(data, sizeof data, 1);
    pair_dial(data, sizeof data);
    struct event request = pair_expect(FI_CONNREQ, &pair.listener->fid);
    CHECK_EQ(request.size, sizeof data);
    CHECK_PATTERN(request.data, sizeof data, 1);
    struct sockaddr_in name;
    MUST(fi_getname(&rig.ep->fid, &name, &(size_t){sizeof name}));
    CHECK(memcmp(&name, request.info->dest_addr, sizeof name) == 0);

    pair.passive = pair_endpoint(request.info);
    MUST(fi_accept(pair.passive, "yes", 4));
    CHECK(strcmp(pair_expect(FI_CONNECTED, &rig.ep->fid).data, "yes") == 0);
    CHECK_EQ(pair_expect(FI_CONNECTED, &pair.passive->fid).size, 0);
    CHECK_EQ(fi_ep_bind(pair.shared, &rig.cq->fid, FI_RECV), -FI_ENOSYS);
    close_and_forget(&rig.ep);
    pair_expect(FI_SHUTDOWN, &pair.passive->fid);
    pair_stays_quiet();
    pair_close();
}

Test(unit_shim_connected, carries_data_with_the_handshake)
{
    with_pair(CALM, shake_hands, NULL);
}

static struct event refused(struct fid_ep **endpoint, int detail, size_t size)
{
    struct event event = pair_expect(0, &(*endpoint)->fid);
    CHECK_EQ(event.error, FI_ECONNREFUSED);
    CHECK_EQ(event.detail, detail);
    CHECK_EQ(event.size, size);
    close_and_forget(endpoint);
    return event;
}

static void refuse(void)
{
    MUST(fi_reject(pair.listener, pair_request()->handle, "no", 3));
    CHECK(strcmp(refused(&rig.ep, -28, 3).data, "no") == 0);

    struct fi_info *info = pair_request();
    pair.passive = pair_endpoint(info);
    CHECK_EQ(fi_reject(pair.listener, info->handle, "no", 3), -FI_EBUSY);
    pair_stays_quiet();
    close_and_forget(&pair.passive);
    refused(&rig.ep, -28, 0);

    pair.passive = pair_endpoint(pair_request());
    close_and_forget(&rig.ep);
    MUST(fi_accept(pair.passive, NULL, 0));
    refused(&pair.passive, -28, 0);

    MUST(fi_close(&pair.listener->fid));
    pair.listener = NULL;
    pair_dial(NULL, 0);
    refused(&rig.ep, -8, 0);
    pair_close();
}

Test(unit_shim_connected, tells_a_rejection_from_a_closed_port)
{
    with_pair(CALM, refuse, NULL);
}

static void forget_events(void)
{
    pair_connect();
    close_and_forget(&rig.ep);
    step_for(NULL, 30);
    close_and_forget(&pair.passive);
    pair_stays_quiet();
    pair_close();
}

Test(unit_shim_connected, drops_the_events_of_a_closed_endpoint)
{
    with_pair(CALM, forget_events, NULL);
}

static void outlive_the_peer(void)
{
    pair_open();
    broadcast(1, &pair.name, sizeof pair.name);
    if (me.rank == 1) {
        pair.passive = pair_endpoint(pair_expect(FI_CONNREQ, &pair.listener->fid).info);
        MUST(fi_accept(pair.passive, NULL, 0));
        QUIETLY_UNTIL(false);
    }
    pair_dial(NULL, 0);
    pair_expect(FI_CONNECTED, &rig.ep->fid);
    MUST((int)pair_send(0));
    MUST((int)pair_send(1));
    kill_rank(1);
    pair_expect(FI_SHUTDOWN, &rig.ep->fid);
    pair_completes(rig.memory, FI_EIO, 12);
    pair_completes(rig.memory + SLOT, FI_ECANCELED, 5);
    pair_close();
}

Test(unit_shim_connected, a_killed_peer_gives_a_shutdown)
{
    rig_choose("connected", CALM);
    RUN_RANKS(outlive_the_peer, .ranks = 2, .start = START_BARE, .victims = RANK_BIT(1));
}

static bool is_readable(struct fid *fid)
{
    struct pollfd file = {.events = POLLIN};
    MUST(fi_control(fid, FI_GETWAIT, &file.fd));
    return poll(&file, 1, 0) == 1;
}

static void sleep_and_wake(void)
{
    struct fid *both[] = {&rig.cq->fid, &pair.eq->fid}, *cq = both[0], *eq = both[1];
    pair_connect();
    MUST((int)pair_receive(0));
    CHECK_EQ(fi_trywait(rig.fabric, both, 2), 0);
    CHECK(!is_readable(cq) && !is_readable(eq));

    MUST((int)fi_inject(rig.ep, "x", 1, FI_ADDR_UNSPEC));
    QUIETLY_UNTIL(is_readable(cq));
    CHECK(!is_readable(eq));
    CHECK_EQ(fi_trywait(rig.fabric, both, 2), -FI_EAGAIN);
    pair_completes(rig.memory + INBOX, 0, 0);
    pair_stays_quiet();
    CHECK(is_readable(cq));
    CHECK_EQ(fi_trywait(rig.fabric, both, 2), 0);
    CHECK(!is_readable(cq));

    close_and_forget(&rig.ep);
    QUIETLY_UNTIL(is_readable(eq));
    CHECK(!is_readable(cq));
    pair_expect(FI_SHUTDOWN, &pair.passive->fid);
    CHECK(!is_readable(eq));

    /* A connect goes on only when the queue is read, so it must wake a sleeper at once. */
    pair_dial(NULL, 0);
    CHECK(is_readable(eq));
    pair_close();
}

Test(unit_shim_connected, wakes_for_data_and_for_events_by_two_descriptors)
{
    with_pair(CALM, sleep_and_wake, NULL);
}
