/* An input is what one side sends in btl_connect, once it is unsealed: the client's request, or the
 * listener's answer. */
#include "bootstrap/service.h"
#include "support.h"
#include <stdlib.h>

static const struct address *ours;

/* Both sides take the address from the bytes that follow the head. */
static int read_address(const uint8_t *data, size_t size)
{
    struct address head, *address = copy_of(data, size);
    address_parse(ours, address, size, &head);
    reseal_address(address, size);
    int status = address_parse(ours, address, size, &head);
    EXPECT(status < 0 || (head.size <= size && head.receivers > 0));
    for (unsigned receiver = 0; status == 0 && receiver < head.receivers; receiver++) {
        struct port_names names = address_names(address, receiver);
        for (size_t kind = 0; kind < LINK_KINDS; kind++)
            EXPECT(!names.sizes[kind] || names.bytes[kind] + names.sizes[kind] <= (const uint8_t *)address + size);
    }
    free(address);
    return status;
}

static int read_request(const uint8_t *data, size_t size)
{
    struct service_request *request = copy_of(data, size);
    int status = service_check_request(request, size);
    if (status == 0) {
        EXPECT(request->data_size <= BTL_MAX_CONNECT_DATA && size <= sizeof(union service_message));
        EXPECT(size == sizeof *request + request->address_size + request->data_size);
        status = read_address(data + sizeof *request, request->address_size);
    }
    free(request);
    return status;
}

static int read_answer(const uint8_t *data, size_t size)
{
    struct service_answer *answer = copy_of(data, size);
    int status = service_check_answer(answer, size);
    if (status == 0) {
        EXPECT(answer->data_size <= BTL_MAX_CONNECT_DATA && size <= sizeof(union service_message));
        EXPECT(size == sizeof *answer + answer->address_size + answer->data_size);
        EXPECT(answer->status || answer->address_size >= sizeof(struct address));
        status = answer->status ? status_from_wire(answer->status)
                                : read_address(data + sizeof *answer, answer->address_size);
    }
    free(answer);
    return status;
}

int LLVMFuzzerInitialize(int *count, char ***arguments)
{
    (void)count, (void)arguments;
    open_module(false);
    ours = &target->shared.peers.self->address;

    union service_message message;
    union address_bytes peer = peer_address(ours, PEER_PROC);
    size_t size = service_write_request(&message, &peer.head, "data", 4);
    EXPECT(read_request((const uint8_t *)&message, size) == 0);
    seed(&message, size);
    size = service_write_answer(&message, 0, &peer.head, 1, "data", 4);
    EXPECT(read_answer((const uint8_t *)&message, size) == 0);
    seed(&message, size);
    size = service_write_answer(&message, -EPERM, NULL, 0, "no", 2);
    EXPECT(read_answer((const uint8_t *)&message, size) == -EPERM);
    seed(&message, size);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    read_request(data, size);
    read_answer(data, size);
    return 0;
}
