#include "pair.h"
#include <stdlib.h>
#include <string.h>

struct pair pair;
static void (*pair_body)(void);

void pair_open(void)
{
    rig_load();
    rig.hints->fabric_attr->prov_name = strdup("verbs");
    rig.hints->addr_format = FI_SOCKADDR_IN;
    rig.hints->ep_attr->type = FI_EP_MSG;
    rig.hints->ep_attr->rx_ctx_cnt = FI_SHARED_CONTEXT;
    rig.hints->tx_attr->size = PAIR_DEPTH;
    MUST(rig.getinfo(FI_VERSION(1, 17), NULL, NULL, 0, rig.hints, &rig.info));
    MUST(rig.open_fabric(rig.info->fabric_attr, &rig.fabric, NULL));
    MUST(fi_domain(rig.fabric, rig.info, &rig.domain, NULL));
    struct fi_cq_attr queue = {.size = PAIR_QUEUE, .format = FI_CQ_FORMAT_MSG, .wait_obj = FI_WAIT_FD};
    MUST(fi_cq_open(rig.domain, &queue, &rig.cq, NULL));
    MUST(fi_eq_open(rig.fabric, &(struct fi_eq_attr){.wait_obj = FI_WAIT_FD}, &pair.eq, NULL));
    MUST(fi_srx_context(rig.domain, rig.info->rx_attr, &pair.shared, NULL));
    MUST(fi_passive_ep(rig.fabric, rig.info, &pair.listener, NULL));
    MUST(fi_pep_bind(pair.listener, &pair.eq->fid, 0));
    MUST(fi_listen(pair.listener));
    MUST(fi_getname(&pair.listener->fid, &pair.name, &(size_t){sizeof pair.name}));
    rig.mr = rig_register(rig.memory, sizeof rig.memory, RIG_ACCESS);
    rig.desc = fi_mr_desc(rig.mr);
}

static void open_and_run(void)
{
    pair_open();
    pair_body();
}

void with_pair(enum temper temper, void (*body)(void), const void *data)
{
    rig_choose("connected", temper);
    pair_body = body;
    RUN_RANKS(open_and_run, BARE_PROCESS, .data = data);
}

void close_and_forget(struct fid_ep **endpoint)
{
    if (*endpoint)
        MUST(fi_close(&(*endpoint)->fid));
    *endpoint = NULL;
}

void pair_close(void)
{
    close_and_forget(&rig.ep);
    close_and_forget(&pair.passive);
    close_and_forget(&pair.shared);
    if (pair.listener)
        MUST(fi_close(&pair.listener->fid));
    struct fid *rest[] = {&pair.eq->fid, &rig.cq->fid, &rig.mr->fid, &rig.domain->fid, &rig.fabric->fid};
    for (size_t i = 0; i < COUNT_OF(rest); i++)
        MUST(fi_close(rest[i]));
    CHECK_EQ(rig.open_objects(), 0);
}

struct fi_info pair_active_info(void)
{
    struct fi_info info = *rig.info;
    info.dest_addr = &pair.name;
    info.dest_addrlen = sizeof pair.name;
    return info;
}

struct fid_ep *pair_endpoint(struct fi_info *info)
{
    struct fid_ep *endpoint;
    MUST(fi_endpoint(rig.domain, info, &endpoint, NULL));
    MUST(fi_ep_bind(endpoint, &pair.eq->fid, 0));
    MUST(fi_ep_bind(endpoint, &pair.shared->fid, 0));
    MUST(fi_ep_bind(endpoint, &rig.cq->fid, FI_TRANSMIT | FI_RECV));
    MUST(fi_enable(endpoint));
    return endpoint;
}

void pair_dial(const void *data, size_t size)
{
    struct fi_info info = pair_active_info();
    rig.ep = pair_endpoint(&info);
    MUST(fi_connect(rig.ep, &pair.name, data, size));
}

struct fi_info *pair_request(void)
{
    pair_dial(NULL, 0);
    return pair_expect(FI_CONNREQ, &pair.listener->fid).info;
}

void pair_connect(void)
{
    struct fi_info *info = pair_request();
    pair.passive = pair_endpoint(info);
    fi_freeinfo(info);
    MUST(fi_accept(pair.passive, NULL, 0));
    pair_expect(FI_CONNECTED, &rig.ep->fid);
    pair_expect(FI_CONNECTED, &pair.passive->fid);
}

struct event pair_event(void)
{
    struct event event = {0};
    _Alignas(struct fi_eq_cm_entry) char room[sizeof(struct fi_eq_cm_entry) + sizeof event.data];
    const struct fi_eq_cm_entry *entry = (void *)room;
    ssize_t size;
    QUIETLY_UNTIL((size = fi_eq_read(pair.eq, &event.kind, room, sizeof room, 0)) != -FI_EAGAIN);
    if (size == -FI_EAVAIL) {
        struct fi_eq_err_entry error = {.err_data = event.data, .err_data_size = sizeof event.data};
        CHECK_EQ(fi_eq_readerr(pair.eq, &error, 0), sizeof error);
        event.fid = error.fid;
        event.error = error.err;
        event.detail = error.prov_errno;
        event.size = error.err_data_size;
        return event;
    }
    CHECK(size >= (ssize_t)sizeof *entry);
    event.fid = entry->fid;
    event.info = entry->info;
    event.size = (size_t)size - sizeof *entry;
    memcpy(event.data, entry->data, event.size);
    return event;
}

struct event pair_expect(uint32_t kind, const struct fid *fid)
{
    struct event event = pair_event();
    CHECK_EQ(event.kind, kind);
    CHECK(event.fid == fid);
    return event;
}

ssize_t pair_send(int index)
{
    char *slot = rig.memory + index * SLOT;
    return fi_send(rig.ep, slot, SLOT, rig.desc, FI_ADDR_UNSPEC, slot);
}

ssize_t pair_receive(int index)
{
    char *slot = rig.memory + INBOX + index * SLOT;
    return fi_recv(pair.shared, slot, SLOT, rig.desc, FI_ADDR_UNSPEC, slot);
}

void pair_completes(const void *context, int error, int detail)
{
    struct fi_cq_err_entry entry = rig_wait();
    CHECK_EQ(entry.err, error);
    CHECK_EQ(entry.prov_errno, detail);
    CHECK(entry.op_context == context);
}

void pair_stays_quiet(void)
{
    struct fi_eq_cm_entry event;
    step_for(NULL, 30);
    CHECK_EQ(fi_cq_read(rig.cq, &(struct fi_cq_msg_entry){0}, 1), -FI_EAGAIN);
    CHECK_EQ(fi_eq_read(pair.eq, &(uint32_t){0}, &event, sizeof event, 0), -FI_EAGAIN);
}
