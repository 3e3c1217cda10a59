/* What btl_connect and btl_listen say to each other, once the handshake is done. */
#pragma once
#include "bootstrap/handshake.h"
#include "wire/address.h"

enum { SERVICE_MAGIC = 0x534c5442 };

extern const struct protocol service_protocol;

/* The client's address and its data follow. */
struct service_request {
    uint32_t address_size, data_size;
    uint64_t session; /* the client's, or 0 */
    struct dead_tickets dead_tickets;
};

/* The server's data follows its address. After an error there is no address, and the data is the cause. Every version
 * must keep this layout for refusing an opening, so that a client of another version can read why. */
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

_Static_assert(sizeof(union service_message) <= LARGEST_SEALED, "a message can be sealed");

static inline void service_introduce(union service_message *message, uint64_t session, struct dead_tickets dead_tickets)
{
    message->request.session = session;
    message->request.dead_tickets = dead_tickets;
}

/* Each checks that `size` bytes from the network are a head and just what it announces. */
int service_check_request(const struct service_request *request, size_t size);
int service_check_answer(const struct service_answer *answer, size_t size);

/* Each returns the size of what it has written. With a NULL `address` an answer is a refusal with `status`. */
size_t service_write_request(union service_message *message, const struct address *address, const void *data,
                             size_t size);
size_t service_write_answer(union service_message *message, int status, const struct address *address,
                            unsigned receiver, const void *data, size_t size);
