/* An input is an address. It is added as it is, and again with its checksum put right, and then used. */
#include "support.h"
#include <stdlib.h>

static int add(const void *bytes, size_t size)
{
    btl_endpoint *endpoint;
    int status = btl_add_procs(target, 1, &(struct btl_address){bytes, size}, &endpoint, NULL);
    EXPECT((status == 0) == (endpoint != NULL));
    if (status < 0) {
        EXPECT(status == -EINVAL || status == -EPROTO || status == -ESTALE || status == -EHOSTUNREACH);
        return status;
    }
    const struct address *address = &endpoint->address;
    for (unsigned receiver = 0; receiver < address->receivers; receiver++) {
        struct port_names names = address_names(address, receiver);
        for (size_t kind = 0; kind < LINK_KINDS; kind++)
            EXPECT(within((uintptr_t)names.bytes[kind], names.sizes[kind], (uintptr_t)address, address->size));
    }
    btl_context *context = btl_context_current(target);
    btl_send(context, endpoint, 0, "", 0, 0);
    endpoint_fail(endpoint, -ECONNRESET);
    EXPECT(btl_delete_procs(target, 1, &endpoint, NULL) == 0);
    while (btl_progress(context) != 0)
        continue;
    EXPECT(target->shared.peers.count == 1);
    return 0;
}

int LLVMFuzzerInitialize(int *count, char ***arguments)
{
    (void)count, (void)arguments;
    open_module(false);
    union address_bytes peer = peer_address(&target->shared.peers.self->address, PEER_PROC);
    for (int receivers = 1; receivers <= 3; receivers++) {
        EXPECT(add(&peer, peer.head.size) == 0);
        seed(&peer, peer.head.size);
        address_append(&peer.head, &(struct port_names){{(const uint8_t *)"a", (const uint8_t *)"bc"}, {1, 2}});
    }
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    void *copy = copy_of(data, size);
    add(copy, size);
    reseal_address(copy, size);
    add(copy, size);
    free(copy);
    return 0;
}
