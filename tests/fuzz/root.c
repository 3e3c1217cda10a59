/* An input is what one side sends when ranks meet at the root: a rank's request and address, or the root's answer. */
#include "bootstrap/root.h"
#include "support.h"
#include <stdlib.h>

enum { RANKS = 4 };

static const struct params params = {.job_key = "sesame"};
static const struct launcher launcher = {.ranks = RANKS, .params = &params};
static const struct address *ours;

static int read_request(const uint8_t *data, size_t size)
{
    struct root_request request;
    if (size < sizeof request)
        return -ECONNRESET;
    memcpy(&request, data, sizeof request);
    int status = root_check_request(&launcher, &request);
    if (status < 0)
        return status;
    EXPECT(request.rank > 0 && request.rank < RANKS && request.address_size <= LARGEST_ADDRESS);
    EXPECT(strncmp(request.key, params.job_key, sizeof request.key) == 0);
    if (request.address_size > size - sizeof request)
        return -ECONNRESET;
    struct address *address = copy_of(data + sizeof request, request.address_size);
    root_check_address(ours, &request, address);
    reseal_address(address, request.address_size);
    status = root_check_address(ours, &request, address);
    EXPECT(status < 0 || (address->proc == request.rank && address->size <= request.address_size));
    free(address);
    return status;
}

static int read_answer(const uint8_t *data, size_t size)
{
    if (size < sizeof(struct root_answer))
        return -ECONNRESET;
    struct root_answer *answer = copy_of(data, sizeof *answer);
    int status = root_check_answer(answer);
    EXPECT(status == 0 ? answer->stride > 0 && answer->stride <= LARGEST_ADDRESS : status < 0 && status != -EAGAIN);
    free(answer);
    return status;
}

int LLVMFuzzerInitialize(int *count, char ***arguments)
{
    (void)count, (void)arguments;
    open_module(false);
    ours = &target->shared.peers.self->address;

    uint8_t bytes[sizeof(struct root_request) + ADDRESS_ROOM];
    struct root_request request = {ROOT_MAGIC, WIRE_VERSION, PEER_PROC, RANKS, ours->size, "sesame"};
    union address_bytes peer = peer_address(ours, PEER_PROC);
    memcpy(mempcpy(bytes, &request, sizeof request), &peer, sizeof peer);
    EXPECT(read_request(bytes, sizeof bytes) == 0);
    seed(bytes, sizeof bytes);

    struct root_answer answer = {.magic = ROOT_MAGIC, .stride = ours->size};
    EXPECT(read_answer((const uint8_t *)&answer, sizeof answer) == 0);
    seed(&answer, sizeof answer);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    read_request(data, size);
    read_answer(data, size);
    return 0;
}
