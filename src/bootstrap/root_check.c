/* Checks what comes from the network at the root. Both sides show the cause of a refusal, so it never says "we" or
 * "you" outside a quotation. */
#include "bootstrap/lobby.h"
#include "bootstrap/root.h"
#include "wire/packet.h"
#include <inttypes.h>

#define turn_away(status, request, format, ...) \
    fail(status, "rank 0 turned away rank %u" format, (request)->rank, __VA_ARGS__)

bool root_has_key(const struct launcher *launcher, const struct root_request *request)
{
    return request->magic == ROOT_MAGIC && lobby_key_matches(launcher->params->job_key, request->key);
}

int root_check_request(const struct launcher *launcher, const struct root_request *request)
{
    if (request->magic != ROOT_MAGIC)
        return fail(-EPROTO, "rank 0 turned away a connection that is not from a rank");
    if (request->version != WIRE_VERSION)
        return turn_away(
            -EPROTO, request,
            ", which speaks version %u while rank 0 speaks version %d; use one release of libbtlofi throughout",
            request->version, WIRE_VERSION);
    if (!root_has_key(launcher, request))
        return fail(-EACCES, "rank 0 turned away rank %u, which has another job_key", request->rank);
    if (request->ranks != (uint32_t)launcher->ranks)
        return turn_away(-EINVAL, request, ", which has size %u while rank 0 has size %d; set the same for both",
                         request->ranks, launcher->ranks);
    if (request->rank == 0 || request->rank >= request->ranks)
        return turn_away(-EINVAL, request, ", because it waits for ranks 1 to %d", launcher->ranks - 1);
    if (request->address_size < sizeof(struct address) || request->address_size > LARGEST_ADDRESS)
        return turn_away(-EINVAL, request, ", because no address has %u bytes", request->address_size);
    return 0;
}

int root_check_address(const struct address *ours, const struct root_request *request, const void *address)
{
    struct address head;
    int status = address_parse(ours, address, request->address_size, &head);
    if (status < 0)
        return turn_away(status, request, ", saying \"%s\"", error_cause());
    if (head.proc != request->rank)
        return turn_away(-EINVAL, request, ", which sent the address of proc %" PRIu64, head.proc);
    return 0;
}

int root_check_free(const struct root_request *request, const void *address, const void *holder)
{
    struct address newcomer, first;
    if (!holder)
        return 0;
    memcpy(&newcomer, address, sizeof newcomer);
    memcpy(&first, holder, sizeof first);
    return turn_away(-EEXIST, request, " with pid %d, because pid %d on %s host has joined as rank %u already",
                     newcomer.pid, first.pid, first.host == newcomer.host ? "the same" : "another", request->rank);
}

int root_check_answer(struct root_answer *answer)
{
    answer->cause[sizeof answer->cause - 1] = '\0';
    if (answer->magic != ROOT_MAGIC ||
        (answer->status == 0 && (answer->stride == 0 || answer->stride > LARGEST_ADDRESS)))
        return fail(-EPROTO, "what listens at root is not rank 0 of a job; choose another port");
    return answer->status ? fail(status_from_wire(answer->status), "%s", answer->cause) : 0;
}
