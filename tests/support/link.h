/* The link under test, named by TEST_LINK: local (the default), shm, tcp, rxm, sockets or verbs. */
#pragma once
#include <stdbool.h>

const char *link_under_test(void);
bool link_is(const char *name);

/** The provider's name for that link, as the loaded libfabric spells it. */
const char *link_provider(void);

/** The plain TCP provider: "net" before libfabric 1.18, then "tcp". */
const char *tcp_provider(void);

/** True where the library owns each connection: on tcp, with no shim. */
bool link_connects(void);

/** True on rxm and sockets, whose connections and sockets are the provider's alone. */
bool link_is_connectionless_tcp(void);

/** True when the provider is wrapped by the shim of tests/shim. */
bool link_is_shimmed(void);

/** True when the shim has this profile. */
bool shim_is(const char *profile);

/** False where all puts and gets go by record, so that no region is registered with the provider. */
bool link_has_rma(void);

/** Sets BTL_PROVIDER and BTL_LOCAL, unless they are set, so that every module and program uses the link. On the local
 * link no provider is named, unless `with_fabric`. run_ranks calls it. */
void export_link(bool with_fabric);
