/* Hosts with several NICs, and what a rank can see of its rails. */
#pragma once
#include "hosts.h"

/** Two hosts, joined by eth0 on one subnet and by eth1 on another. */
extern const struct network two_links;

/** Removes the link-local addresses that the kernel has made up. They become usable only after a second or two, and
 * would then offer ways that the test has not described. All ranks call it together, before they open a module. */
void drop_automatic_addresses(void);

/** For tests of networks that are apart, or that are told by their addresses. */
void skip_unless_addressed_by_ip(void);

/** For ranks that start bare: drops those addresses, opens me.module with `params` or NULL, and adds all ranks. */
void open_and_add_all(const char *params);

/** The rails to a rank that are in a state, and leave by `nic` or, given NULL, by any. */
int count_rails(int rank, const char *nic, enum btl_rail_state state);

/** The first active rail to a rank must leave by `nic`, and the peer's address on it must begin with `address`. */
#define CHECK_RAIL(rank, nic, address) check_rail(HERE, rank, nic, address)
void check_rail(const char *place, int rank, const char *nic, const char *address);

/** The bytes of puts and gets that the library says it has moved through `nic`, to or from a rank. */
uint64_t rail_bytes(int rank, const char *nic);

/** The bytes that the kernel has sent and received through one of this host's interfaces. */
uint64_t wire_bytes(const char *nic);
