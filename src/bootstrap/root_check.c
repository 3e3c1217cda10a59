/* Checks what comes from the network at the root. Both sides show the cause of a refusal, so it never says "we" or
 * "you" outside a quotation. */
#include "bootstrap/root.h"
#include "wire/packet.h"
#include <inttypes.h>

#define turn_away(status, request, format, ...) \
    fail(status, "rank 0 turned away rank %u" format, (request)->rank, __VA_ARGS__)

const struct protocol root_protocol = {ROOT_MAGIC, offsetof(struct root_answer, cause), "rank 0",
                                       "what listens at root is not rank 0 of a job; choose another port"};

int root_check_request(const struct launcher *launcher, const struct address *ours, const struct root_request *request,
                       size_t size)
{
    struct address head;
    if (size < sizeof *request || size - sizeof *request > LARGEST_ADDRESS)
        return fail(-EINVAL, "rank 0 turned away a rank, because no request has %zu bytes", size);
    if (request->ranks != (uint32_t)launcher->ranks)
        return turn_away(-EINVAL, request, ", which has size %u while rank 0 has size %d; set the same for both",
                         request->ranks, launcher->ranks);
    if (request->rank == 0 || request->rank >= request->ranks)
        return turn_away(-EINVAL, request, ", because it waits for ranks 1 to %d", launcher->ranks - 1);
    int status = address_parse(ours, request + 1, size - sizeof *request, &head);
    if (status < 0)
        return turn_away(status, request, ", saying \"%s\"", error_cause());
    if (head.proc != request->rank)
        return turn_away(-EINVAL, request, ", which sent the address of proc %" PRIu64, head.proc);
    return 0;
}

int root_check_free(const struct root_request *request, const struct root_request *holder)
{
    struct address newcomer, first;
    if (!holder)
        return 0;
    memcpy(&newcomer, request + 1, sizeof newcomer);
    memcpy(&first, holder + 1, sizeof first);
    return turn_away(-EEXIST, request, " with pid %d, because pid %d on %s host has joined as rank %u already",
                     newcomer.pid, first.pid, first.host == newcomer.host ? "the same" : "another", request->rank);
}

int root_check_answer(struct root_answer *answer, size_t size)
{
    if (size != sizeof *answer || answer->magic != ROOT_MAGIC ||
        (answer->status == 0 && (answer->stride == 0 || answer->stride > LARGEST_ADDRESS)))
        return fail(-EPROTO, "%s", root_protocol.impostor);
    answer->cause[sizeof answer->cause - 1] = '\0';
    return answer->status ? fail(status_from_wire(answer->status), "%s", answer->cause) : 0;
}

int root_advise_on_keys(enum key_source ours, const char *path)
{
    if (ours != KEY_FILE)
        return fail(-EACCES, "%s; set the same job_key for all ranks", error_cause());
    return fail(-EACCES,
                "%s; copy the key file of rank 0's host to every other, with mode 0600 (here it is %.200s), or set the "
                "same job_key for all ranks",
                error_cause(), path);
}
