/* The public calls on one endpoint. */
#include "endpoint/peers.h"
#include <btl/endpoint.h>

int btl_endpoint_retain(btl_endpoint *endpoint)
{
    REQUIRE_GIVEN(endpoint);
    guard_take(&endpoint->peers->guard);
    endpoint->retained++;
    endpoint->users++;
    guard_leave(&endpoint->peers->guard);
    return 0;
}

int btl_endpoint_release(btl_endpoint *endpoint)
{
    REQUIRE_GIVEN(endpoint);
    guard_take(&endpoint->peers->guard);
    bool is_retained = endpoint->retained;
    endpoint->retained -= is_retained;
    guard_leave(&endpoint->peers->guard);
    REQUIRE(is_retained, "the endpoint is not retained");
    endpoint_release(endpoint);
    return 0;
}

int btl_endpoint_abort(btl_endpoint *endpoint)
{
    REQUIRE_GIVEN(endpoint);
    REQUIRE(endpoint != endpoint->peers->self, "a module cannot abort itself");
    endpoint_fail(endpoint, fail(-ECONNABORTED, "it was given up with btl_endpoint_abort"));
    return 0;
}

int btl_endpoint_keep(btl_endpoint *endpoint)
{
    REQUIRE_GIVEN(endpoint);
    endpoint_keep(endpoint);
    return 0;
}

uint64_t btl_endpoint_proc(const btl_endpoint *endpoint)
{
    return !endpoint ? 0 : endpoint_is_pending(endpoint) ? UINT64_MAX : endpoint->address.proc;
}

int btl_endpoint_address(const btl_endpoint *endpoint, struct btl_address *address)
{
    REQUIRE_GIVEN(endpoint);
    REQUIRE_GIVEN(address);
    if (endpoint_is_pending(endpoint) || endpoint->address.has_ticket)
        return set_error(fail(-EPERM, "the peer is a server, and what it has shown us admits no one else; pass its "
                                      "HOST:PORT on instead"));
    const struct address *known = endpoint == endpoint->peers->self ? endpoint->peers->address : &endpoint->address;
    *address = (struct btl_address){known, known->size};
    return 0;
}

int btl_endpoint_status(const btl_endpoint *endpoint)
{
    REQUIRE_GIVEN(endpoint);
    return set_error(endpoint_check(endpoint));
}

void **btl_endpoint_data(btl_endpoint *endpoint)
{
    return endpoint ? &endpoint->data : NULL;
}
