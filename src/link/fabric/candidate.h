/* Candidates: each address of each NIC on which libfabric offers a provider, and the order in which we prefer them. */
#pragma once
#include "link/fabric/ip.h"
#include "link/fabric/quirks.h"
#include "link/link.h"
#include <rdma/fabric.h>

enum { MAX_CANDIDATES = 256 };

struct candidate {
    struct fi_info *info;
    const char *refusal; /* why it cannot or may not be used, or NULL */
    union ip ip;         /* not set where the provider has addresses of another kind */
    struct ip_interface interface;

    /* What orders one provider's candidates, most important first. */
    unsigned named_at; /* its place in the interface parameter */
    bool reaches_root; /* it is on the network that leads to the root or the launcher */
    uint64_t speed;    /* in bits a second, or 0 if that is unknown */
    unsigned distance; /* from this process, by hwloc */
};

struct candidates {
    struct fi_info *list;
    size_t count;
    struct candidate all[MAX_CANDIDATES];
};

static inline const char *provider_of(const struct fi_info *info)
{
    return quirks_name(info->fabric_attr->prov_name, info->fabric_attr->name);
}

static inline const char *device_name(const struct fi_info *info)
{
    bool named = info->nic && info->nic->device_attr && info->nic->device_attr->name;
    return named ? info->nic->device_attr->name : info->domain_attr->name;
}

/* verbs can list one device twice, as a domain for each of its transports. */
static inline bool on_same_nic(const struct fi_info *a, const struct fi_info *b)
{
    return strcmp(provider_of(a), provider_of(b)) == 0 && strcmp(device_name(a), device_name(b)) == 0;
}

/* select.c. With `everything` it also asks for providers that the parameters leave out. Free them with
 * candidates_free, after an error too. */
int candidates_gather(const struct fabric_wish *wish, bool everything, struct candidates **gathered);
void candidates_add(struct candidates *candidates, struct fi_info *info, const char *refusal);
void candidates_free(struct candidates *candidates);
/* Gives the usable candidates of the best provider, best first, and returns how many there are. */
size_t candidates_choose(const struct fabric_wish *wish, struct candidates *candidates,
                         struct candidate *chosen[LINK_MAX_RAILS]);
/* States why there is no usable candidate, and returns -ENODEV. */
int candidates_explain_absence(const struct params *params, const struct candidates *candidates);
/* The same provider, NIC and address with FI_ATOMIC, or NULL. */
struct fi_info *fabric_with_atomics(const struct fabric_wish *wish, const struct fi_info *info);
/* The same with connected endpoints that share their receives, or NULL. */
struct fi_info *fabric_connected(const struct fabric_wish *wish, const struct fi_info *info);
/* Whether libfabric was started in a process of which ours is a fork. */
bool libfabric_is_inherited(void);
uint64_t fabric_features(const struct fi_info *info, unsigned atomics);

/* nic.c */
union ip fabric_source_of(const struct fi_info *info);
/* Whether the interface parameter allows a candidate. It sets `named_at`. */
bool interface_admit(const char *list, struct candidate *candidate);
/* Whether the interface parameter names NICs to take, and not only some to avoid. */
bool interface_names_some(const char *list);
/* Sorts one provider's candidates. */
void candidates_order(const struct fabric_wish *wish, struct candidate **candidates, size_t count);
/* Says why a candidate stands before the next, which may be NULL. */
const char *candidate_merit(const struct candidate *candidate, const struct candidate *next);
