#include "link.h"
#include <rdma/fabric.h>
#include <stdlib.h>
#include <string.h>

const char *link_under_test(void)
{
    const char *name = getenv("TEST_LINK");
    return name && *name ? name : "local";
}

bool link_is(const char *name)
{
    return strcmp(link_under_test(), name) == 0;
}

const char *tcp_provider(void)
{
    return fi_version() < FI_VERSION(1, 18) ? "net" : "tcp";
}

const char *link_provider(void)
{
    if (shim_is("connected"))
        return "verbs";
    if (link_is("local") || link_is("tcp"))
        return tcp_provider();
    if (link_is("rxm"))
        return "tcp;ofi_rxm";
    return link_under_test();
}

bool link_connects(void)
{
    return link_is("tcp") && !link_is_shimmed();
}

bool link_is_connectionless_tcp(void)
{
    return link_is("rxm") || link_is("sockets");
}

bool link_is_shimmed(void)
{
    return getenv("SHIM_PROFILE") != NULL;
}

bool shim_is(const char *profile)
{
    return link_is_shimmed() && strcmp(getenv("SHIM_PROFILE"), profile) == 0;
}

bool link_has_rma(void)
{
    return !shim_is("opx") && !(shim_is("efa") && fi_version() < FI_VERSION(1, 18));
}

/* Naming a provider would start libfabric. So one that is opened late is kept to TCP by leaving out the NICs' own. */
void export_link(bool with_fabric)
{
    bool names_provider = with_fabric || !link_is("local");
    setenv("BTL_PROVIDER", names_provider ? link_provider() : "^verbs,efa,cxi,opx,psm2,psm3", 0);
    if (link_is("local"))
        setenv("BTL_LOCAL", "on", 0);
    /* These show a death only after reconnect_timeout, whose default is as long as a test's deadline. */
    if (link_is_connectionless_tcp())
        setenv("BTL_RECONNECT_TIMEOUT", "3s", 0);
}
