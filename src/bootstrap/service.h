/* What btl_connect and btl_listen say to each other over TCP. */
#pragma once
#include "wire/address.h"
#include <btl/connect.h>
#include <btl/endpoint.h>

enum { SERVICE_MAGIC = 0x534c5442 };

/* The client's address and its data follow. Every version must keep this layout, so that a mismatch can be told. */
struct service_request {
    uint32_t magic, version;
    uint32_t address_size, data_size;
    char key[PARAM_TEXT_SIZE];
};

/* The server's data follows its address. After an error there is no address, and the data is the cause. */
struct service_answer {
    uint32_t magic;
    int32_t status;
    uint32_t address_size;
    uint16_t data_size;
    uint16_t receiver; /* the server's receiver that the client's first context is to send to */
};

/* Room for either, with all that follows it. */
union service_message {
    struct service_request request;
    struct service_answer answer;
    _Alignas(8) char bytes[sizeof(struct service_request) + BTL_MAX_ADDRESS_SIZE + BTL_MAX_CONNECT_DATA];
};

/* Each checks a head from the network, and returns how many bytes follow it. */
int service_measure_request(const struct service_request *request, const char *key);
int service_measure_answer(const struct service_answer *answer);

/* Each returns the size of what it has written. With a NULL `address` an answer is a refusal with `status`. */
size_t service_write_request(union service_message *message, const char *key, const struct address *address,
                             const void *data, size_t size);
size_t service_write_answer(union service_message *message, int status, const struct address *address,
                            unsigned receiver, const void *data, size_t size);
