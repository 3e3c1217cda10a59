/* The connected profile must catch each breach of verbs' rules. */
#include "pair.h"

static struct fid_ep *unbound(void)
{
    struct fi_info info = pair_active_info();
    struct fid_ep *endpoint;
    MUST(fi_endpoint(rig.domain, &info, &endpoint, NULL));
    return endpoint;
}

static struct fid_ep *enabled(void)
{
    struct fi_info info = pair_active_info();
    return pair_endpoint(&info);
}

static void open_other_domain(void)
{
    MUST(fi_domain(rig.fabric, rig.info, &rig.domain, NULL));
}

static void large_request(void)
{
    pair_dial(rig.memory, 56);
}

static void large_acceptance(void)
{
    fi_accept(pair_endpoint(pair_request()), rig.memory, 56);
}

static void large_rejection(void)
{
    fi_reject(pair.listener, pair_request()->handle, rig.memory, 56);
}

static void small_event(void)
{
    struct fi_eq_cm_entry entry;
    pair_dial("x", 1);
    QUIETLY_UNTIL(fi_eq_read(pair.eq, &(uint32_t){0}, &entry, sizeof entry, 0) != -FI_EAGAIN);
}

static void no_destination(void)
{
    pair_endpoint(rig.info);
}

static void no_source(void)
{
    rig.info->src_addr = NULL;
    unbound();
}

static void source_port(void)
{
    rig.info->src_addr = &pair.name;
    unbound();
}

static void other_destination(void)
{
    struct fid_ep *endpoint = enabled();
    pair.name.sin_port++;
    fi_connect(endpoint, &pair.name, NULL, 0);
}

static void not_shared(void)
{
    rig.info->ep_attr->rx_ctx_cnt = 1;
    enabled();
}

static void one_direction(void)
{
    fi_ep_bind(unbound(), &rig.cq->fid, FI_TRANSMIT);
}

static void foreign_queue(void)
{
    open_other_domain();
    fi_ep_bind(unbound(), &rig.cq->fid, FI_TRANSMIT | FI_RECV);
}

static void foreign_context(void)
{
    open_other_domain();
    fi_ep_bind(unbound(), &pair.shared->fid, 0);
}

static void foreign_fabric(void)
{
    rig.info->ep_attr->type = FI_EP_RDM;
    open_other_domain();
}

static void sizeless_context(void)
{
    fi_srx_context(rig.domain, &(struct fi_rx_attr){0}, &pair.shared, NULL);
}

static void enable_unbound(void)
{
    fi_enable(unbound());
}

static void bind_late(void)
{
    fi_ep_bind(enabled(), &pair.eq->fid, 0);
}

static void connect_early(void)
{
    fi_connect(unbound(), &pair.name, NULL, 0);
}

static void connect_twice(void)
{
    pair_dial(NULL, 0);
    fi_connect(rig.ep, &pair.name, NULL, 0);
}

static void accept_early(void)
{
    MUST(fi_endpoint(rig.domain, pair_request(), &pair.passive, NULL));
    fi_accept(pair.passive, NULL, 0);
}

static void accept_nothing(void)
{
    fi_accept(enabled(), NULL, 0);
}

static void accept_rejected(void)
{
    struct fi_info *info = pair_request();
    pair.passive = pair_endpoint(info);
    fi_reject(pair.listener, info->handle, NULL, 0);
    fi_accept(pair.passive, NULL, 0);
}

static void reject_accepted(void)
{
    struct fi_info *info = pair_request();
    MUST(fi_accept(pair_endpoint(info), NULL, 0));
    fi_reject(pair.listener, info->handle, NULL, 0);
}

static void take_twice(void)
{
    struct fi_info *info = pair_request();
    pair_endpoint(info);
    pair_endpoint(info);
}

static void listen_unbound(void)
{
    MUST(fi_passive_ep(rig.fabric, rig.info, &pair.listener, NULL));
    fi_listen(pair.listener);
}

static void listen_nowhere(void)
{
    rig.info->src_addr = NULL;
    fi_passive_ep(rig.fabric, rig.info, &pair.listener, NULL);
}

static void bind_listener_twice(void)
{
    fi_pep_bind(pair.listener, &pair.eq->fid, 0);
}

static void peek(void)
{
    fi_eq_read(pair.eq, &(uint32_t){0}, rig.memory, SLOT, FI_PEEK);
}

static void send_early(void)
{
    MUST(fi_accept(pair_endpoint(pair_request()), NULL, 0));
    step_for(NULL, 20);
    pair_send(0);
}

static void receive_on_endpoint(void)
{
    fi_recv(enabled(), rig.memory, SLOT, rig.desc, FI_ADDR_UNSPEC, NULL);
}

static void send_without_descriptor(void)
{
    pair_connect();
    fi_send(rig.ep, rig.memory, SLOT, NULL, 0, NULL);
}

static void receive_without_descriptor(void)
{
    fi_recv(pair.shared, rig.memory, SLOT, NULL, FI_ADDR_UNSPEC, NULL);
}

static void large_inject(void)
{
    pair_connect();
    fi_inject(rig.ep, rig.memory, 257, 0);
}

static void large_message(void)
{
    pair_connect();
    pair_receive(0);
    fi_inject(rig.ep, rig.memory, SLOT + 1, 0);
    rig_wait();
}

static void source_written(void)
{
    pair_connect();
    pair_send(0);
    rig.memory[0]++;
    close_and_forget(&rig.ep);
}

/* No send queue overflows, but each inject adds two entries, and the connections share one queue. */
static void overrun(void)
{
    for (int i = 0; i <= PAIR_QUEUE / 2; i++) {
        if (i % PAIR_DEPTH == 0)
            pair_connect();
        MUST((int)pair_receive(i));
        MUST((int)fi_inject(rig.ep, "x", 1, 0));
    }
    QUIETLY_UNTIL(false);
}

static void close_busy_region(void)
{
    pair_receive(0);
    fi_close(&rig.mr->fid);
}

static void close_queue(void)
{
    enabled();
    fi_close(&rig.cq->fid);
}

static void close_context(void)
{
    enabled();
    fi_close(&pair.shared->fid);
}

static void close_events(void)
{
    fi_close(&pair.eq->fid);
}

static void close_listener(void)
{
    pair_request();
    fi_close(&pair.listener->fid);
}

static void close_domain(void)
{
    fi_close(&rig.cq->fid);
    fi_close(&rig.domain->fid);
}

static void close_fabric(void)
{
    fi_close(&rig.cq->fid);
    fi_close(&pair.shared->fid);
    fi_close(&rig.mr->fid);
    fi_close(&rig.domain->fid);
    fi_close(&rig.fabric->fid);
}

static const struct breach breaches[] = {
    {"connected", large_request, "exceed the 55"},
    {"connected", large_acceptance, "exceed the 55"},
    {"connected", large_rejection, "exceed the 55"},
    {"connected", small_event, "cut short"},
    {"connected", no_destination, "no dest_addr"},
    {"connected", no_source, "endpoint needs FI_EP_MSG and a src_addr"},
    {"connected", source_port, "has a source port"},
    {"connected", other_destination, "another peer than dest_addr"},
    {"connected", not_shared, "without FI_SHARED_CONTEXT"},
    {"connected", one_direction, "both directions"},
    {"connected", foreign_queue, "queue is of another domain"},
    {"connected", foreign_context, "context is of another domain"},
    {"connected", foreign_fabric, "another provider's fabric"},
    {"connected", sizeless_context, "has no size"},
    {"connected", enable_unbound, "fi_enable before binding"},
    {"connected", bind_late, "after fi_enable"},
    {"connected", connect_early, "fi_connect before fi_enable"},
    {"connected", connect_twice, "not new"},
    {"connected", accept_early, "fi_accept before fi_enable"},
    {"connected", accept_nothing, "has no request"},
    {"connected", accept_rejected, "fi_accept after fi_reject"},
    {"connected", reject_accepted, "had freed it"},
    {"connected", take_twice, "second endpoint"},
    {"connected", listen_unbound, "fi_listen before binding"},
    {"connected", listen_nowhere, "listener needs"},
    {"connected", bind_listener_twice, "exactly one event queue"},
    {"connected", peek, "with flags"},
    {"connected", send_early, "before FI_CONNECTED"},
    {"connected", receive_on_endpoint, "not on its shared context"},
    {"connected", send_without_descriptor, "no descriptor"},
    {"connected", receive_without_descriptor, "no descriptor"},
    {"connected", large_inject, "exceed inject_size"},
    {"connected", large_message, "longer than the shared receive"},
    {"connected", source_written, "source buffer was written"},
    {"connected", overrun, "has overrun"},
    {"connected", close_busy_region, "while an operation uses it"},
    {"connected", close_queue, "completion queue was closed before its endpoints"},
    {"connected", close_context, "context was closed before its endpoints"},
    {"connected", close_events, "before its endpoints and listeners"},
    {"connected", close_listener, "before a request was accepted or rejected"},
    {"connected", close_domain, "before its shared receive contexts"},
    {"connected", close_fabric, "before its listeners"},
};

Test(unit_shim_connected, aborts_on_each_breach)
{
    for (size_t i = 0; i < COUNT_OF(breaches); i++)
        with_pair(CALM, commit_breach, &breaches[i]);
}
