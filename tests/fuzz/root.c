/* An input is what one side sends when ranks meet at the root, once it is unsealed: a rank's request and
 * address, or the root's answer. */
#include "bootstrap/root.h"
#include "support.h"
#include <stdlib.h>

enum { RANKS = 4 };

static const struct launcher launcher = {.ranks = RANKS};
static const struct address *ours;

static int read_request(const uint8_t *data, size_t size)
{
    struct root_request *request = copy_of(data, size);
    root_check_request(&launcher, ours, request, size);
    if (size > sizeof *request)
        reseal_address(request + 1, size - sizeof *request);
    int status = root_check_request(&launcher, ours, request, size);
    if (status == 0) {
        const struct address *address = (const struct address *)(request + 1);
        EXPECT(request->rank > 0 && request->rank < RANKS && size - sizeof *request <= LARGEST_ADDRESS);
        EXPECT(address->proc == request->rank && address->size <= size - sizeof *request);
        EXPECT(root_check_free(request, request) == -EEXIST);
    }
    free(request);
    return status;
}

static int read_answer(const uint8_t *data, size_t size)
{
    struct root_answer *answer = copy_of(data, size);
    int status = root_check_answer(answer, size);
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
    struct root_request request = {PEER_PROC, RANKS};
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
