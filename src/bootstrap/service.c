#include "bootstrap/service.h"
#include "base/error.h"

const struct protocol service_protocol = {SERVICE_MAGIC, sizeof(struct service_answer), "the server",
                                          "what listens there is not btl_listen"};

static bool is_address_size(uint32_t size)
{
    return size >= sizeof(struct address) && size <= BTL_MAX_ADDRESS_SIZE;
}

int service_check_request(const struct service_request *request, size_t size)
{
    if (size < sizeof *request || !is_address_size(request->address_size) ||
        request->data_size > BTL_MAX_CONNECT_DATA ||
        size != sizeof *request + request->address_size + request->data_size)
        return fail(-EPROTO, "the request is malformed");
    return 0;
}

int service_check_answer(const struct service_answer *answer, size_t size)
{
    if (size < sizeof *answer || answer->magic != SERVICE_MAGIC || answer->data_size > BTL_MAX_CONNECT_DATA ||
        (answer->status ? answer->address_size != 0 : !is_address_size(answer->address_size)) ||
        size != sizeof *answer + answer->address_size + answer->data_size)
        return fail(-EPROTO, "%s", service_protocol.impostor);
    return 0;
}

static size_t append(union service_message *message, size_t at, const void *bytes, size_t size)
{
    if (size)
        memcpy((char *)message + at, bytes, size);
    return at + size;
}

size_t service_write_request(union service_message *message, const struct address *address, const void *data,
                             size_t size)
{
    message->request = (struct service_request){.address_size = address->size, .data_size = (uint32_t)size};
    return append(message, append(message, sizeof message->request, address, address->size), data, size);
}

size_t service_write_answer(union service_message *message, int status, const struct address *address,
                            unsigned receiver, const void *data, size_t size)
{
    size_t address_size = address ? address->size : 0;
    message->answer =
        (struct service_answer){SERVICE_MAGIC, status, (uint32_t)address_size, (uint16_t)size, (uint16_t)receiver};
    return append(message, append(message, sizeof message->answer, address, address_size), data, size);
}
