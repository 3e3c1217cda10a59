/* Services: a server listens at HOST:PORT, and a client that knows only that gets an endpoint for it.
 *
 * The two prove a key to each other, without sending it, and exchange their addresses over a short TCP connection. All
 * other traffic then takes the module's links, which are not encrypted. HOST is a name, an IPv4 address, or an IPv6
 * address in brackets. */
#ifndef BTL_CONNECT_H
#define BTL_CONNECT_H

#include <btl/types.h>

#define BTL_MAX_CONNECT_DATA 512

typedef struct btl_listener btl_listener;

/** A client that asks to connect. The accept handler borrows it until it returns. */
struct btl_client {
    btl_endpoint *endpoint; /* a stranger, like the source of a message */
    btl_context *context;   /* the listener's: the one to use in the handler */
    const char *host;       /* the IP address from which it asks */
    const void *data;       /* what it gave to btl_connect, aligned to 8 */
    size_t size;
    void *answer;       /* room for BTL_MAX_CONNECT_DATA bytes, aligned to 8 */
    size_t answer_size; /* 0, unless the handler sets it */
};

/* Returns 0 to accept the client, which gets `answer`. Or returns a negative errno to refuse it, with the reason as
 * text in `answer`. It runs inside progress, under the rules of a message handler. */
typedef int (*btl_accept_handler)(struct btl_client *client, void *data);

/** How to listen. */
struct btl_listen_options {
    size_t size;
    const char *key;            /* up to 255 characters that a client must prove, best random; NULL for none */
    btl_accept_handler handler; /* NULL accepts every client */
    void *data;                 /* for the handler */
};

/** Listens for clients.
 *
 * `address` is HOST:PORT. With a literal address or localhost the call listens there alone, and with any other name or
 * `*` on every interface. A port of 0 takes a free one. `options` may be NULL, and is free on return. `*listener` is
 * the caller's until btl_listener_close or btl_close.
 *
 * Clients are taken in the background. An accept handler runs in the progress of `context`, whose waits and descriptor
 * they wake. Each accepted client is given the next of the module's receivers. It stays a stranger, unless
 * btl_endpoint_keep is called, so `strangers` bounds their number; the error handler hears when it closes or is lost.
 * It gets a token of its own, which dies with its endpoint. At most 4096 connections, or a quarter of `ulimit -n` if
 * that is less, wait to prove the key and as many to send their request, each for at most 10 seconds. Past that the
 * oldest is dropped, and calls again. From this call or btl_connect on, the module's keys are exact; see
 * btl_deregister.
 *
 * Errors: -EINVAL for a malformed `address` or too long a key; -EADDRINUSE, and the other errors of bind(2).
 *
 * Example:
 *     btl_listener *listener;
 *     struct btl_listen_options options = {.size = sizeof options,
 *                                          .key = "sesame"};
 *     status = btl_listen(context, "*:7000", &options, &listener);
 */
BTL_API int btl_listen(btl_context *context, const char *address, const struct btl_listen_options *options,
                       btl_listener **listener);

/** Gives the port at which a listener listens.
 *
 * Returns the port, or -EINVAL for NULL. */
BTL_API int btl_listener_port(const btl_listener *listener);

/** Stops listening, and frees a listener.
 *
 * Clients that were accepted stay. The accept handler may make this call, and does not run again afterwards. */
BTL_API int btl_listener_close(btl_listener *listener);

/** What a client gives to btl_connect, and what it gets. */
struct btl_connection {
    size_t size;
    const char *key;  /* NULL for none */
    const void *data; /* up to BTL_MAX_CONNECT_DATA bytes for the server's handler */
    size_t data_size;
    btl_endpoint *endpoint; /* the server, or NULL after an error */
    size_t answer_size;
    char answer[BTL_MAX_CONNECT_DATA]; /* the server's answer or its reason to refuse, and then zeros */
};

/** Connects to a server that listens at HOST:PORT.
 *
 * Set `connection->size`, and `key` and `data` if wanted; those are free on return. `timeout_ms` is in milliseconds,
 * covers the look-up of a name, and means no limit if it is negative. A name's addresses are tried in turn. `data` and
 * the module's address go only to a server that has proved the key. `connection->endpoint` is the caller's until
 * btl_disconnect, btl_delete_procs or btl_close.
 *
 * With a NULL `completion` the call makes progress until it is done, and the endpoint is as from btl_add_procs. Delete
 * one that has failed before connecting to its server again.
 *
 * With a completion the call never blocks, and `connection` stays in use until that finishes. The endpoint is there on
 * return, and is a connection of its own, for which the server gets a new endpoint too. Sends and receives on it queue
 * until the server has accepted; calls that take a key must wait for the completion. If the connect fails, what has
 * queued fails too, and `connection->endpoint` becomes NULL during the caller's progress. A copy of it stays valid, as
 * a failed endpoint, until 256 more connects have failed, or for as long as it is retained.
 *
 * Errors: -ECONNREFUSED when nobody listens, or the server takes no more strangers; -EACCES for a wrong key; the error
 * with which the server's handler refuses; -ETIME when the time ran out; -EHOSTUNREACH for an unknown name; -EPROTO
 * for a server of another kind, version, provider or max_eager; -EMSGSIZE for too much data; -EDEADLK for a call that
 * would block inside a handler or callback.
 *
 * Example:
 *     struct btl_connection server = {.size = sizeof server,
 *                                     .key = "sesame"};
 *     status = btl_connect(context, "pages:7000", &server, 5000, NULL);
 *     if (status == 0)
 *         status = btl_send(context, server.endpoint, 1, "hello", 5, 0);
 */
BTL_API int btl_connect(btl_context *context, const char *address, struct btl_connection *connection, int timeout_ms,
                        struct btl_completion *completion);

/** Leaves one peer in good order, and deletes its endpoint.
 *
 * What any context has posted to the peer is confirmed first, for up to `close_timeout`; answers are not waited
 * for. Then the endpoint fails with
 * -ESHUTDOWN on both sides, whose error handlers hear of it, and both free what they held. Either side may make the
 * call, for any peer outside its job. The caller must not use the endpoint afterwards, unless it has retained it.
 *
 * An endpoint that several calls of btl_connect have given is counted: only the last btl_disconnect ends it.
 *
 * With a NULL `completion` the call makes progress until it is done. Otherwise it returns at once.
 *
 * Errors, after which the endpoint is deleted all the same: the status of a peer that was lost; -ETIMEDOUT when it has
 * not confirmed everything in time. Also -EINVAL for the module's own endpoint or a rank of its job, and -EDEADLK for a
 * call that would block inside a handler or callback.
 *
 * Example:
 *     status = btl_send(context, endpoint, 1, "bye", 3, BTL_QUEUE);
 *     if (status == 0)
 *         status = btl_disconnect(context, endpoint, NULL);
 */
BTL_API int btl_disconnect(btl_context *context, btl_endpoint *endpoint, struct btl_completion *completion);

#endif
