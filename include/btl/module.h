/* Modules: opening and closing, parameters, limits, counters and errors. */
#ifndef BTL_MODULE_H
#define BTL_MODULE_H

#include <btl/types.h>
#include <stdio.h>

struct btl_team;

/** Flags of btl_options. */
enum btl_open_flags {
    BTL_OPEN_PROC = 1 << 0, /* use `proc`, not a random id */
    /* One thread at a time calls this module, so it has one context. With progress_thread=off it takes no locks. */
    BTL_OPEN_ONE_THREAD = 1 << 1,
    /* Every peer is on this host for now, so no port is opened on a NIC; see btl_open_fabric. */
    BTL_OPEN_ONE_HOST = 1 << 2,
};

/** How to open a module. */
struct btl_options {
    size_t size;
    uint64_t flags;
    uint64_t proc;
    /* "name=value" strings, ending with NULL. They win over BTL_<NAME> in the environment. */
    const char *const *params;
};

/** Opens a module on the chosen provider and its usable NICs.
 *
 * The parameters `provider` and `interface` choose them; btl_info(1) shows the choice. `options` may be NULL, and is
 * free on return. `*module` is the caller's until btl_close, or NULL after an error. A process may hold several
 * modules. A forked child must not use its parent's, and on tcp and net does not keep their sockets open.
 *
 * Errors: -EINVAL for an unknown parameter or a bad value; -ENODEV when no provider or NIC fits; -EMFILE when
 * descriptors have run out; or the provider's error.
 *
 * Example:
 *     const char *params[] = {"provider=tcp", "peer_timeout=30s", NULL};
 *     struct btl_options options = {.size = sizeof options,
 *                                   .params = params};
 *     if (btl_open(&options, &module) < 0)
 *         fprintf(stderr, "%s\n", btl_last_error());
 */
BTL_API int btl_open(const struct btl_options *options, btl_module **module);

/** Lets a module that was opened with BTL_OPEN_ONE_HOST reach other hosts.
 *
 * Until this call such a module has only the local link, and does not load libfabric; its `provider` is "local". With a
 * provider named, or `local=off`, it has that provider on loopback. With `interface` set the flag does nothing.
 *
 * Afterwards btl_get_address gives a new address. Peers that have the earlier one go on as before, and btl_add_procs
 * refuses it elsewhere with -EHOSTUNREACH. btl_listen, btl_connect, and btl_add_procs of an address from elsewhere make
 * this call themselves. So does btl_get_address for a job, which takes the flag when its launcher keeps it on one host.
 * In any other module the call does nothing.
 *
 * The call waits for each context's lock. With `progress_thread=off`, no other thread may be using a private context.
 *
 * Errors: those of btl_open. The module then goes on as before. */
BTL_API int btl_open_fabric(btl_module *module);

/** Delivers what was accepted, disconnects from the peers, and frees the module.
 *
 * The call takes at most `close_timeout`. Handlers and callbacks run meanwhile, and every operation has completed on
 * return. Contexts, endpoints, regions and fragments go with the module. No other thread may be in a call on it, but
 * threads that used it may live on.
 *
 * Errors: -ETIMEDOUT or a peer's status, when something accepted was not confirmed and no flush has said so; the module
 * is freed all the same. It stays open after -EDEADLK, for a call from a handler or callback, and after -EINVAL, for
 * the module of a job, which btl_job_leave closes. */
BTL_API int btl_close(btl_module *module);

/** What a provider does by itself. The library makes up for each one that is missing. */
enum btl_features {
    BTL_NATIVE_RMA = 1 << 0,        /* put and get need no progress at the target */
    BTL_NATIVE_ATOMICS = 1 << 1,    /* it has every integer atomic */
    BTL_NATIVE_DELIVERY = 1 << 2,   /* its write completions mean that the bytes are visible */
    BTL_SCALABLE_ENDPOINT = 1 << 3, /* contexts are parts of one scalable endpoint */
    BTL_WAIT_DESCRIPTOR = 1 << 4,   /* it can wake a sleeper */
    BTL_PINS_MEMORY = 1 << 5,       /* registration pins pages, so that the cache pays */
};

/** A module's identity and limits. The strings last as long as the module. */
struct btl_attributes {
    size_t size;
    uint64_t proc;
    const char *provider;
    const char *domain;
    uint32_t fabric_major, fabric_minor; /* the libfabric that is loaded */
    uint64_t features;
    size_t max_eager;   /* the largest payload of a copied message, fragment or reply */
    size_t max_header;  /* the largest header beside a payload */
    size_t max_message; /* the largest payload that the library allocates room for */
    size_t key_size;
    size_t address_size;
    size_t receivers; /* contexts that receive requests */
    size_t contexts;  /* contexts made so far */
};

/** Reports a module's identity and limits.
 *
 * Set `attributes->size` to the struct's sizeof; the call fills in the rest. Any thread may call it. */
BTL_API int btl_get_attributes(btl_module *module, struct btl_attributes *attributes);

/** Totals since open, over all contexts. */
struct btl_counters {
    size_t size;
    uint64_t messages_sent, messages_received;
    uint64_t bytes_sent, bytes_received; /* headers and payloads of messages */
    uint64_t packets_sent, packets_received;
    uint64_t packets_dropped; /* malformed, stale, or without our token */
    uint64_t puts, gets, atomics;
    uint64_t bytes_put, bytes_got;
    uint64_t native_operations;  /* transfers and atomics done by the provider or by cross-memory attach */
    uint64_t refused_credits;    /* -EAGAIN: the peer has not kept up */
    uint64_t refused_fragments;  /* -EAGAIN: the fragment pool is empty */
    uint64_t refused_operations; /* -EAGAIN: too many operations are in flight */
    uint64_t refused_link;       /* -EAGAIN: BTL_NOW met a busy link */
    uint64_t cache_hits, cache_misses, cache_evictions, cache_invalidations;
    uint64_t endpoints; /* held now, strangers included */
    uint64_t peers_failed;
    uint64_t reconnections;      /* connections that broke or lost packets, and were taken up again */
    uint64_t packets_resent;     /* also counted in packets_sent */
    uint64_t posted_receives;    /* tagged receives that wait for a message now */
    uint64_t unmatched_messages; /* tagged messages that wait for a receive now */
};

/** Reads a module's counters.
 *
 * Set `counters->size` to the struct's sizeof; the call fills in the rest. Any thread may call it. */
BTL_API int btl_get_counters(btl_module *module, struct btl_counters *counters);

/** Something that went wrong outside any call. It lasts until the error handler returns. */
struct btl_error {
    btl_endpoint *endpoint;
    uint64_t proc;
    /* The peer's new status; -ENOMSG or -EMSGSIZE for one message that was turned away; or -ENOBUFS when the tagged
       messages of a client that has left were dropped. */
    int status;
    int peer_lost;    /* nonzero when the endpoint has failed, which is told once */
    const char *text; /* names the peer and the cause, with the provider's words */
};

typedef void (*btl_error_handler)(const struct btl_error *error, void *data);

/** Sets or, with NULL, removes the function that hears of lost peers and undeliverable messages.
 *
 * `handler` is called with `data` inside progress, under the rules of a message handler. A peer that closed in good
 * order is reported too, with -ESHUTDOWN. While there is no error handler, btl_progress returns each other error once;
 * of several it gives the first status, and one text for all. */
BTL_API int btl_set_error_handler(btl_module *module, btl_error_handler handler, void *data);

/** The levels of the log. */
enum btl_log_level { BTL_LOG_ERROR = 1, BTL_LOG_WARN, BTL_LOG_INFO, BTL_LOG_DEBUG };

typedef void (*btl_log_handler)(enum btl_log_level level, const char *text, void *data);

/** Sends the process's log to a function, or with NULL to standard error again.
 *
 * `handler` is called with `data` for each line that the parameter `log_level` lets through, on any thread and under
 * the library's locks, so it must not call the library. `text` has no newline, and lasts until it returns. Once this
 * call has returned, the earlier handler is no longer running. */
BTL_API void btl_set_log_handler(btl_log_handler handler, void *data);

/** Prints what a module is waiting for.
 *
 * Use it on a job that is stuck. It shows each active peer's credits, queues and oldest pending operation, and the
 * first 16 of each kind that btl_list_pending gives. The text goes to `stream`, which is then flushed. Any thread may
 * call it. It skips private contexts of a module with threads, and contexts that another thread will not let go of.
 *
 * Errors: those of fflush(3). */
BTL_API int btl_dump(btl_module *module, FILE *stream);

/** The kinds of thing that wait for another process's program. */
enum btl_pending_kind {
    BTL_PENDING_RECEIVE,    /* a tagged receive that no message has matched */
    BTL_PENDING_ARRIVAL,    /* one that has its match, and lacks some of the bytes */
    BTL_PENDING_MESSAGE,    /* a tagged message that no receive has matched */
    BTL_PENDING_SEND,       /* a tagged send that waits for its receiver */
    BTL_PENDING_COLLECTIVE, /* a collective or chain that is running, or another call that waits for ranks */
};

/** One such thing. It lasts until the visitor returns. */
struct btl_pending {
    enum btl_pending_kind kind;
    btl_endpoint *peer; /* the other side; NULL for a receive from any, or a collective that lacks nobody by name */
    uint64_t tag, mask; /* a collective's tag is a number that stands for its team on every member */
    size_t size;        /* the bytes of a message, the room of a receive, or the members of a team */
    /* These three are a collective's. */
    const struct btl_team *team;
    const char *name; /* such as "allreduce" or "chain" */
    int rank;         /* of `peer` in the team, or -1 */
};

typedef void (*btl_pending_visitor)(const struct btl_pending *pending, void *data);

/** Calls `visit` for each tagged receive, message and send, and each collective, that waits.
 *
 * With it a layer can explain a hang in its own terms. Receives and messages of one peer come oldest first. `visit`
 * gets `data`, and runs under the library's locks, so it may call only btl_endpoint_proc, btl_endpoint_data,
 * btl_team_rank, btl_team_size and btl_team_member. Any thread may make the call.
 *
 * Errors: -EBUSY when another thread would not let go of a context, in which case the others have been visited. */
BTL_API int btl_list_pending(btl_module *module, btl_pending_visitor visit, void *data);

typedef void (*btl_stall_handler)(btl_module *module, double seconds, void *data);

/** Sets the function that hears of a call which has waited for `stall_report`, or with NULL goes back to btl_dump.
 *
 * `handler` is called with `data` once for each such wait, on the thread that waits, and the wait then goes on. It may
 * call btl_list_pending, btl_dump and btl_get_counters. A btl_wait with no completion is never reported. Set the
 * handler while no other thread waits. */
BTL_API int btl_set_stall_handler(btl_module *module, btl_stall_handler handler, void *data);

/** One row of the parameter table. */
struct btl_param {
    size_t size;
    const char *name;
    const char *accepts;
    const char *preset; /* the default */
    const char *help;
    char value[256];
};

/** Describes the parameter at `index`, counted from 0.
 *
 * Set `param->size` to the struct's sizeof; the call fills in the rest. `param->value` is the module's value, or with a
 * NULL `module` what the environment would give. A secret's is "(set)", or empty.
 *
 * Errors: -ENOENT past the last parameter; -EINVAL for a bad value in the environment, with the row filled in. */
BTL_API int btl_describe_param(btl_module *module, size_t index, struct btl_param *param);

/** One provider on one NIC. It lasts until the visitor returns. */
struct btl_provider {
    const char *name;
    const char *domain;
    const char *fabric;
    const char *refusal; /* why it cannot or may not be used, or NULL */
    int chosen;          /* nonzero for the one that btl_open would take */
    uint64_t features;
    const char *addresses; /* the NIC's IP addresses, with spaces between; may be empty */
    uint64_t speed;        /* in bits a second, or 0 if that is unknown or was not asked */
    unsigned order;        /* from 1, its place among the NICs that btl_open would take as rails; or 0 */
    const char *reason;    /* why it stands before the next in that order; NULL where `order` is 0 */
    uint32_t version_major, version_minor; /* the provider's own */
};

typedef void (*btl_provider_visitor)(const struct btl_provider *provider, void *data);

/** Calls `visit` for each provider and NIC that libfabric offers, beginning with those that btl_open would take.
 *
 * `options` is as for btl_open, and may be NULL; no module is opened. `visit` gets `data`, and runs during the call.
 *
 * Returns how many were visited, or a negative errno.
 *
 * Errors: -EINVAL for a bad parameter. */
BTL_API int btl_list_providers(const struct btl_options *options, btl_provider_visitor visit, void *data);

#endif
