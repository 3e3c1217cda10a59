#include "bootstrap/service.h"
#include "base/error.h"
#include "bootstrap/lobby.h"
#include "wire/packet.h"

static bool is_address_size(uint32_t size)
{
    return size >= sizeof(struct address) && size <= BTL_MAX_ADDRESS_SIZE;
}

/* Both sides show the cause of a refusal, so it never says "we" or "you". */
int service_measure_request(const struct service_request *request, const char *key)
{
    if (request->magic != SERVICE_MAGIC)
        return fail(-EPROTO, "the request is not from btl_connect");
    if (request->version != WIRE_VERSION)
        return fail(-EPROTO, "the client speaks version %u and the server version %d; use one release of libbtlofi",
                    request->version, WIRE_VERSION);
    if (!lobby_key_matches(key, request->key))
        return fail(-EACCES, "the client has another key than the server");
    if (!is_address_size(request->address_size) || request->data_size > BTL_MAX_CONNECT_DATA)
        return fail(-EPROTO, "the request is malformed");
    return (int)(request->address_size + request->data_size);
}

int service_measure_answer(const struct service_answer *answer)
{
    if (answer->magic != SERVICE_MAGIC || answer->data_size > BTL_MAX_CONNECT_DATA ||
        (answer->status ? answer->address_size != 0 : !is_address_size(answer->address_size)))
        return fail(-EPROTO, "what listens there is not btl_listen");
    return (int)(answer->address_size + answer->data_size);
}

static size_t append(union service_message *message, size_t at, const void *bytes, size_t size)
{
    if (size)
        memcpy((char *)message + at, bytes, size);
    return at + size;
}

size_t service_write_request(union service_message *message, const char *key, const struct address *address,
                             const void *data, size_t size)
{
    message->request = (struct service_request){SERVICE_MAGIC, WIRE_VERSION, address->size, (uint32_t)size, {0}};
    memcpy(message->request.key, key, strlen(key));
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
