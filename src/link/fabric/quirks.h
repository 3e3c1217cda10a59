/* What each provider gets wrong, or does not say. */
#pragma once
#include "base/util.h"

struct quirks {
    const char *name;
    const char *fabric_of; /* libfabric lists it as a fabric of this provider */
    const char *refusal;
    const char *no_domain; /* why a domain that it lists may be "not implemented" */
    unsigned preference;   /* higher wins when no provider is named */
    size_t packet;         /* the largest packet that it moves well */
    int dead_key;          /* the errno with which it fails a transfer under a dead key, if that is unlike a break */
    unsigned receives;     /* how many to keep posted, where arrivals beyond them are costly; or 0 */
    size_t largest_packet; /* where that is less than it says; or 0 */
    size_t largest_inject; /* above this a send is cheaper, whatever it says; or 0 */
    bool software;         /* RMA needs the target's progress */
    bool nic_atomics;      /* its atomics need no progress at the target */
    bool honest_delivery;  /* FI_DELIVERY_COMPLETE on a write means visible */
    bool sleeps;           /* its wait descriptor is quiet when idle and wakes for all traffic */
    bool sleeps_on_events; /* only an unbound event queue's descriptor is so, and it covers all of its fabric */
    bool lazy_inject;      /* an inject leaves only with more progress from the sender */
    bool over_sockets;     /* it runs on the kernel's sockets */
    bool enters_kernel;  /* it may reach a cancellation point: Soft-RoCE and hfi1 post by write, and rxm reads events */
    bool connects;       /* we use its connected endpoints, each a TCP socket or a queue pair; see connected.h */
    bool unforkable;     /* a child cannot use the devices that it has opened in the parent */
    bool private_vector; /* endpoints cannot share an address vector */
    bool eio_is_reset;   /* FI_EIO is how it tells of a broken connection */
    bool torn_reads;     /* before 1.18, it frees a half-answered read twice if it closes that connection */
    bool unlocked_keys;  /* before 1.19, it looks keys up with no lock against fi_mr_reg and fi_close */
    bool closes_dry;     /* it can crash if it is closed with an arrival unread */
    bool needs_events;   /* it aborts on an error of its own unless an event queue is bound */
    bool own_shm;        /* it reaches its own host through shm, with that provider's faults, unless told not to */
    bool may_emulate;    /* it does in software the RMA that its device lacks, and then never answers a dead key */
    bool unsafe_rma;     /* its keys have no lock and no check, and nothing shows that a write has landed */
    bool costly_contexts; /* its scalable endpoint takes all its contexts from the card at once */
    bool overruns;        /* its completion queue neither grows nor holds posts back */
    bool orders_reads;    /* if it claims to order reads behind writes, a read of any word lands those to its peer */
    bool unchecked_reads; /* it reads the peer's memory without looking at the key */
    bool reads_variables; /* it reads some of its FI_* variables only as a fabric or an endpoint opens */
    bool one_send_queue;  /* all peers share a few places for sends, which a stopped peer's packets keep */
    bool host_only;
};

static inline bool has_own_sockets(const struct quirks *quirks)
{
    return quirks->connects && quirks->over_sockets;
}

static inline bool has_own_queue_pairs(const struct quirks *quirks)
{
    return quirks->connects && !quirks->over_sockets;
}

/* Never NULL: an unknown provider gets the cautious row. */
const struct quirks *quirks_of(const char *provider);

/* The name that we give a provider on one of its fabrics. */
const char *quirks_name(const char *provider, const char *fabric);
