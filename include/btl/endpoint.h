/* Endpoints: our handles for peers.
 *
 * Any thread may make these calls, and an endpoint works with every context of its module. */
#ifndef BTL_ENDPOINT_H
#define BTL_ENDPOINT_H

#include <btl/types.h>

#define BTL_MAX_ADDRESS_SIZE 4096

/** A module's address: plain bytes, to be carried to its peers by any means. Sizes differ; padding does no harm. */
struct btl_address {
    const void *bytes;
    size_t size;
};

/** Gives this module's address, for its peers to pass to btl_add_procs.
 *
 * The bytes belong to the module and last as long as it does. There are at most BTL_MAX_ADDRESS_SIZE. Whoever has them
 * may send to the module: treat them as the job's secret. */
BTL_API int btl_get_address(btl_module *module, struct btl_address *address);

/** Makes an endpoint for each of `count` addresses.
 *
 * Nothing is sent until first use. `endpoints[i]` is the endpoint or NULL, and `results[i]`, unless `results` is NULL,
 * is 0 or that address's error. Adding a proc again gives the same endpoint. A newer address of the same proc, after
 * its restart, gives a new endpoint and fails the old one, which stays valid until it is deleted.
 *
 * The addresses are free on return. An endpoint is the caller's until btl_delete_procs or btl_close. A bad address does
 * not keep the others from being added.
 *
 * Errors (the first among the addresses): -EINVAL for a cut or damaged address; -EPROTO for one of another version,
 * provider or max_eager; -ESTALE for an earlier life of a living proc; -EHOSTUNREACH for an address that reaches only
 * its own host, and is from another. */
BTL_API int btl_add_procs(btl_module *module, size_t count, const struct btl_address *addresses,
                          btl_endpoint **endpoints, int *results);

/** Gives up `count` endpoints, however often each was added or kept.
 *
 * The caller must not use them afterwards. Operations in flight go on and complete. A peer that has talked to us
 * remains, as a stranger, until it closes or fails. `results[i]`, unless `results` is NULL, is 0 or that endpoint's
 * error. An error handler may make this call.
 *
 * Errors (the first among the endpoints): -EINVAL for NULL, another module's endpoint, or the module's own. */
BTL_API int btl_delete_procs(btl_module *module, size_t count, btl_endpoint *const *endpoints, int *results);

/** Gives the endpoint through which a module reaches itself.
 *
 * Returns the endpoint, which lasts as long as the module and cannot be deleted; or NULL for a NULL module. */
BTL_API btl_endpoint *btl_self(btl_module *module);

/** Keeps the sender of a message as if it had been added.
 *
 * The endpoint of a stranger, a peer that was never added, is otherwise valid only until the handler returns.
 * Keeping is not counted: one btl_delete_procs undoes it. */
BTL_API int btl_endpoint_keep(btl_endpoint *endpoint);

/** Keeps an endpoint valid until btl_endpoint_release.
 *
 * Unlike btl_endpoint_keep this is counted, and a stranger stays one. The endpoint outlasts btl_delete_procs and the
 * loss of its peer, so each piece of work can hold its own. btl_close frees it in any case. */
BTL_API int btl_endpoint_retain(btl_endpoint *endpoint);

/** Undoes one btl_endpoint_retain.
 *
 * Errors: -EINVAL when the endpoint is not retained. */
BTL_API int btl_endpoint_release(btl_endpoint *endpoint);

/** Gives a peer up, as if it had been lost.
 *
 * The endpoint fails with -ECONNABORTED, unless it has failed already, and the error handler hears of it. On every
 * context each of its operations ends once, with that error, in a later progress call and with no help from the peer.
 * Their buffers are then the caller's again, as after btl_cancel. Other peers are not affected. The peer finds that it
 * has lost us when it next asks. The call makes no progress, and a handler may make it.
 *
 * Errors: -EINVAL for the module's own endpoint. */
BTL_API int btl_endpoint_abort(btl_endpoint *endpoint);

/** What has gone to a peer by one NIC of ours. */
struct btl_rail_counter {
    char nic[64];   /* its name, or "local" */
    uint64_t bytes; /* of our packets, and of what the provider has put and got for us */
};

/** The traffic with one peer, over all contexts that have a connection to it. Times are in nanoseconds. */
struct btl_endpoint_counters {
    size_t size;
    uint64_t packets_sent;
    uint64_t bytes_sent, bytes_received; /* in packets, so without what went by RDMA or mapped memory */
    uint64_t operations;                 /* in flight now */
    uint64_t packets_queued;             /* that have yet to leave */
    uint64_t packets_unconfirmed;        /* that have left, and that the peer has yet to acknowledge */
    /* From a packet to its acknowledgement, and so with the peer's delay in making progress. It is measured a few times
       a second while we wait for the peer, and is 0 until then. */
    uint64_t round_trip, least_round_trip;
    uint64_t reconnections;
    size_t rail_count;
    struct btl_rail_counter rails[8];
};

/** Reads the counters of one peer.
 *
 * Set `counters->size` to the struct's sizeof; the call fills in the rest. It sends nothing. It leaves out the same
 * contexts as btl_dump, and may wait a moment for others. The counters of a peer that has failed soon read 0.
 *
 * Example:
 *     struct btl_endpoint_counters peer = {.size = sizeof peer};
 *     if (btl_get_endpoint_counters(endpoint, &peer) == 0 &&
 *         peer.packets_queued > 100)
 *         btl_endpoint_abort(endpoint);
 */
BTL_API int btl_get_endpoint_counters(btl_endpoint *endpoint, struct btl_endpoint_counters *counters);

/** Gives a peer's address, so that a third process can pass it to btl_add_procs.
 *
 * The bytes last as long as the endpoint. Whoever gets them can send to the peer, as if it had given them its
 * address, so hand them only to those whom you trust as the peer trusts you.
 *
 * Errors: -EPERM for a server that was reached by btl_connect, since only its listener may let others in. */
BTL_API int btl_endpoint_address(const btl_endpoint *endpoint, struct btl_address *address);

/** Gives the proc of an endpoint's peer.
 *
 * Returns the peer's 64-bit id, which in a job is its rank; UINT64_MAX while btl_connect has yet to learn it; or 0
 * for a NULL endpoint. */
BTL_API uint64_t btl_endpoint_proc(const btl_endpoint *endpoint);

/** Tells whether a peer has failed.
 *
 * The call sends nothing and makes no progress. A broken connection is no failure while it is being made again. In a
 * job, a peer also fails when another rank has lost it. A failed endpoint stays failed: delete it, and add the peer's
 * new address if it restarts.
 *
 * Returns 0 while the peer is taken to be alive, or else its status, which is one of the errors below.
 *
 * Errors: -ESHUTDOWN, the peer closed, or either side disconnected; -ECONNRESET, it died, restarted, gave us up, or
 * could not be reached for `reconnect_timeout`; -ECONNREFUSED, it takes no more strangers; -ETIMEDOUT, it owed an
 * answer and gave no sign of life for `peer_timeout`; -EIO, the provider failed, or lost a packet that resending did
 * not bring; -EMFILE, it or we ran out of descriptors; -ECANCELED, the job was aborted; -ECONNABORTED, we called
 * btl_endpoint_abort; -EPROTO, it sent a malformed result; -ENOMEM, there was no memory to take in or answer what it
 * sent; -ENOBUFS, it was never added, and sent more than `client_memory` allows. */
BTL_API int btl_endpoint_status(const btl_endpoint *endpoint);

/** Gives the place in an endpoint where the caller may keep a pointer of its own.
 *
 * The pointer is NULL at first, and the library never follows or frees it. A stranger's pointer lasts from message to
 * message, until the error handler has heard that the stranger is lost. A message that was waiting at another receiver
 * may still follow, so set the pointer to NULL when you free what it points to.
 *
 * Returns the place, or NULL for a NULL endpoint. */
BTL_API void **btl_endpoint_data(btl_endpoint *endpoint);

#endif
