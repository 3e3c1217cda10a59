/* The shim must catch each breach of a provider's rules, or passing under it would mean nothing. */
#include "rig.h"
#include <stdlib.h>

static void send_with(void *desc, const void *buffer, size_t size, void *context)
{
    MUST((int)fi_send(rig.ep, buffer, size, desc, rig.self, context));
}

static void send_bytes(size_t size)
{
    send_with(rig.desc, rig.memory, size, rig.contexts);
}

static void receive(void *context)
{
    MUST((int)fi_recv(rig.ep, rig.memory, 64, rig.desc, FI_ADDR_UNSPEC, context));
}

static void no_descriptor(void)
{
    send_with(NULL, rig.memory, 8, rig.contexts);
}

static void outside_descriptor(void)
{
    send_with(rig.desc, rig.memory + RIG_MEMORY - 4, 8, rig.contexts);
}

static void closed_descriptor(void)
{
    fi_close(&rig.mr->fid);
    send_bytes(8);
}

static void descriptor_without_access(void)
{
    send_with(fi_mr_desc(rig_register(rig.memory, 8, FI_RECV)), rig.memory, 8, rig.contexts);
}

static struct fid_mr *unbound(uint64_t key)
{
    struct fid_mr *mr;
    MUST(fi_mr_reg(rig.domain, rig.memory, 8, RIG_ACCESS, 0, key, 0, &mr, NULL));
    return mr;
}

static void unbound_descriptor(void)
{
    send_with(fi_mr_desc(unbound(77)), rig.memory, 8, rig.contexts);
}

static void enable_unbound(void)
{
    fi_mr_enable(unbound(77));
}

static void wide_key(void)
{
    unbound(UINT64_C(1) << 32);
}

static void large_inject(void)
{
    fi_inject(rig.ep, rig.memory, rig.info->tx_attr->inject_size + 1, rig.self);
}

static void large_send(void)
{
    send_bytes(9000);
}

static void large_write(void)
{
    rig_write(rig.memory, rig.info->ep_attr->max_msg_size + 1, 0, 0);
}

/* Each read of the queue moves the shim along, and these take nothing out. */
static void fill_queue(void)
{
    static struct fi_context2 contexts[1025];
    for (size_t i = 0; i < COUNT_OF(contexts); i++)
        while (fi_send(rig.ep, rig.memory, 8, rig.desc, rig.self, &contexts[i]) == -FI_EAGAIN)
            fi_cq_read(rig.cq, NULL, 0);
    for (;;)
        fi_cq_read(rig.cq, NULL, 0);
}

static void flood(void)
{
    for (;;)
        if (fi_inject(rig.ep, "x", 1, rig.self) == -FI_EAGAIN)
            fi_cq_read(rig.cq, NULL, 0);
}

static void write_with_dead_key(void)
{
    MUST((int)rig_write(rig.memory, 8, 0, 0));
    rig_wait();
}

static void read_with_dead_key(void)
{
    MUST((int)fi_read(rig.ep, rig.memory, 8, rig.desc, rig.self, 0, 0, rig.contexts));
    rig_wait();
}

static void take_contexts(void)
{
    struct fid_ep *scalable;
    rig.info->ep_attr->tx_ctx_cnt = rig.info->ep_attr->rx_ctx_cnt = 16;
    fi_scalable_ep(rig.domain, rig.info, &scalable, NULL);
}

static void no_context(void)
{
    send_with(rig.desc, rig.memory, 8, NULL);
}

static void context_twice(void)
{
    send_bytes(8);
    send_bytes(8);
}

static void context_written(void)
{
    send_bytes(8);
    rig.contexts[0].internal[7] = NULL;
    rig_wait();
}

static void source_written(void)
{
    send_bytes(8);
    rig.memory[7]++;
    rig_wait();
}

static void receive_twice(void)
{
    receive(&rig.contexts[0]);
    receive(&rig.contexts[1]);
}

static void receive_written(void)
{
    receive(rig.contexts);
    rig.memory[0]++;
    fi_inject(rig.ep, "x", 1, rig.self);
    rig_wait();
}

static void removed_address(void)
{
    fi_av_remove(rig.av, &rig.self, 1, 0);
    send_bytes(8);
}

static void unknown_atomic(void)
{
    struct fi_msg_atomic message = {.msg_iov = &(struct fi_ioc){rig.memory, 1},
                                    .desc = &rig.desc,
                                    .iov_count = 1,
                                    .addr = rig.self,
                                    .rma_iov = &(struct fi_rma_ioc){0, 1, fi_mr_key(rig.mr)},
                                    .rma_iov_count = 1,
                                    .datatype = FI_UINT64,
                                    .op = FI_PROD,
                                    .context = rig.contexts};
    fi_fetch_atomicmsg(rig.ep, &message, &(struct fi_ioc){rig.memory + 8, 1}, &rig.desc, 1, FI_COMPLETION);
}

static void close_busy_region(void)
{
    receive(rig.contexts);
    fi_close(&rig.mr->fid);
}

static void close_endpoint(void)
{
    fi_close(&rig.ep->fid);
}

static void close_queue(void)
{
    fi_close(&rig.cq->fid);
}

static void close_vector(void)
{
    fi_close(&rig.av->fid);
}

static void close_domain(void)
{
    fi_close(&rig.domain->fid);
}

static void close_fabric(void)
{
    fi_close(&rig.fabric->fid);
}

static void leak_region(void)
{
    close_endpoint();
    close_queue();
    close_vector();
    close_domain();
}

static void leak_at_exit(void)
{
    exit(0);
}

static const struct breach breaches[] = {
    {"verbs", no_descriptor, "no descriptor"},
    {"verbs", outside_descriptor, "outside its descriptor"},
    {"verbs", closed_descriptor, "descriptor is closed"},
    {"verbs", descriptor_without_access, "lacks the local access"},
    {"cxi", unbound_descriptor, "not enabled on the endpoint"},
    {"cxi", enable_unbound, "before binding"},
    {"unknown", wide_key, "wider than 32 bits"},
    {"efa-direct", large_inject, "exceed inject_size"},
    {"efa-direct", large_send, "exceed the MTU"},
    {"efa-direct", fill_queue, "has overrun"},
    {"efa", write_with_dead_key, "no event queue"},
    {"opx", read_with_dead_key, "crashed on a dead key"},
    {"cxi", flood, "no list entry"},
    {"psm2", take_contexts, "share of the card"},
    {"unknown", large_write, "exceed max_msg_size"},
    {"efa-direct", no_context, "no fi_context2"},
    {"efa-direct", context_twice, "context was posted again"},
    {"efa-direct", context_written, "context was written"},
    {"verbs", source_written, "source buffer was written"},
    {"verbs", receive_twice, "receive buffer was posted again"},
    {"verbs", receive_written, "receive buffer was written"},
    {"verbs", removed_address, "not in the address vector"},
    {"cxi", unknown_atomic, "fi_query_atomic refuses"},
    {"verbs", close_busy_region, "while an operation uses it"},
    {"cxi", close_endpoint, "before the registrations bound to it"},
    {"verbs", close_queue, "queue was closed before its endpoint"},
    {"verbs", close_vector, "vector was closed before its endpoints"},
    {"verbs", close_domain, "domain was closed before its endpoints"},
    {"verbs", close_fabric, "before its domains"},
    {"verbs", leak_region, "before its registrations"},
    {"verbs", leak_at_exit, "6 objects leaked"},
};

Test(unit_shim, aborts_on_each_breach)
{
    for (size_t i = 0; i < COUNT_OF(breaches); i++)
        with_rig(breaches[i].profile, CALM, commit_breach, &breaches[i]);
}
