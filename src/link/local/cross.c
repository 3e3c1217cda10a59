/* Cross-memory attach: the kernel copies between two processes, with no help from the peer. */
#include "base/host.h"
#include "base/log.h"
#include "link/local/local.h"
#include <sys/uio.h>

static int copy(struct local_route *route, bool writes, const struct iovec *here, const struct iovec *there,
                size_t count)
{
    ssize_t copied = (writes ? process_vm_writev : process_vm_readv)(route->thread, here, count, there, count, 0);
    if (copied < 0 && errno == ESRCH) {
        route->thread = process_other_thread(route->pid);
        copied = (writes ? process_vm_writev : process_vm_readv)(route->thread, here, count, there, count, 0);
    }
    if (copied < 0)
        return -errno;
    for (size_t i = 0; i < count; i++)
        copied -= (ssize_t)here[i].iov_len;
    return copied ? -EFAULT : 0;
}

/* Reads the peer's word at `address`, and returns -EACCES unless that equals `expected`. */
static int check_word(struct local_route *route, uint64_t address, uint64_t expected)
{
    uint64_t word = 0;
    int status = copy(route, false, &(struct iovec){&word, sizeof word},
                      &(struct iovec){(void *)(uintptr_t)address, sizeof word}, 1);
    return status == -EFAULT || (status == 0 && word != expected) ? -EACCES : status;
}

bool cross_memory_works(struct local_route *route)
{
    static atomic_bool has_warned;
    int status = check_word(route, route->facts.nonce_address, route->facts.nonce);
    if (status == -EPERM && !atomic_exchange(&has_warned, true))
        log_print(LOG_WARN, "the kernel forbids cross-memory attach, so large local transfers are copied twice; "
                            "under Yama, set allow_ptrace=on for all processes");
    return status == 0;
}

/* The region's generation word is read first. If it matches, the region is still registered, and the pid has not passed
 * to another process. A read takes the word again behind its bytes, since the owner may have used the memory anew. */
int local_move_list(struct link_route *base, bool writes, const struct iovec *here, const struct iovec *there,
                    size_t count, const struct link_grant *grant)
{
    struct local_route *route = local_route_of(base);
    struct iovec ours[LINK_MAX_LIST + 1], theirs[LINK_MAX_LIST + 1];
    uint64_t word = grant->id;
    memcpy(ours, here, count * sizeof *here);
    memcpy(theirs, there, count * sizeof *there);
    ours[count] = (struct iovec){&word, sizeof word};
    theirs[count] = (struct iovec){(void *)(uintptr_t)grant->generation, sizeof word};
    int status = check_word(route, grant->generation, grant->id);
    if (status == 0)
        status = copy(route, writes, ours, theirs, count + !writes);
    if (status == 0 && word != grant->id)
        status = -EACCES;
    if (status == -ESRCH && process_has_exited(route->pid))
        return fail(-ECONNRESET, "its process has exited");
    switch (status) {
    case 0:
        return LINK_DONE;
    case -EACCES:
        return fail(-EACCES, "the region has been released");
    case -EFAULT:
        return fail(-EFAULT, "the buffer, or the peer's region, is not mapped for this access");
    default:
        /* The kernel forbids the copy, though it allowed one at connect. The caller's next try goes by record. */
        base->transfers = false;
        return -EAGAIN;
    }
}

static int move(struct link_route *base, bool writes, const struct link_transfer *transfer)
{
    return local_move_list(base, writes, &(struct iovec){transfer->local, transfer->size},
                           &(struct iovec){(void *)(uintptr_t)transfer->address, transfer->size}, 1, transfer->grant);
}

int local_write(struct link_route *base, const struct link_transfer *transfer, struct link_request *request)
{
    (void)request;
    return move(base, true, transfer);
}

int local_read(struct link_route *base, const struct link_transfer *transfer, struct link_request *request)
{
    (void)request;
    return move(base, false, transfer);
}
