/* The parameter table, and the reading of values from code and from the environment. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { PARAM_TEXT_SIZE = 256 };
enum tristate { TRI_OFF, TRI_ON, TRI_AUTO };
enum atomics_choice { ATOMICS_AUTO, ATOMICS_NATIVE, ATOMICS_CPU };
enum delivery_choice { DELIVERY_AUTO, DELIVERY_TRUST, DELIVERY_READ };

#define PARAM_UNSET UINT64_MAX
#define MOST_RECEIVERS 64
#define LARGEST_CREDIT_POOL 16384
#define LONGEST_PACK_DELAY UINT64_C(60000000000)

/* X(name, kind, least, most, default, help). Times are held in nanoseconds; "auto", "all" and
 * "any" are PARAM_UNSET; a range of ports is its first times 65536 plus its last. */
// clang-format off
#define PARAM_TABLE(X) \
    X(log_level, LEVEL, 0, 0, "off", "What to print on standard error.") \
    X(stall_report, TIME, 0, 0, "0", "Print what is pending when a call has waited this long; 0 never does.") \
    X(provider, TEXT, 0, 0, "", "Providers to choose from, with commas between; after a leading ^, those to avoid.") \
    X(interface, TEXT, 0, 0, "", "NICs to use, best first, by name, address or subnet, with commas between; after a ^, those to avoid.") \
    X(rails, COUNT, 1, 8, "1", "Connections that carry one peer's large transfers at once; all takes one for each NIC.") \
    X(ports, PORTS, 0, 0, "any", "The TCP ports on which contexts listen: one for each context and address.") \
    X(provider_defaults, SWITCH, 0, 0, "on", "Before libfabric starts, set the FI_* variables that suit us, unless they are set.") \
    X(local, TRISTATE, 0, 0, "auto", "Use the local link to peers on this host; auto does unless a provider is named.") \
    X(cross_memory, SWITCH, 0, 0, "on", "Let the local link use cross-memory attach.") \
    X(allow_ptrace, SWITCH, 0, 0, "off", "Let the launcher and its descendants trace this process, which cross-memory attach needs under Yama.") \
    X(shared_heap, SIZE, 0, 1ULL << 44, "16g", "Address space for allocated regions that local peers can map; at most an eighth of ulimit -v.") \
    X(receivers, SIZE, 1, MOST_RECEIVERS, "1", "Contexts that receive requests and tagged messages. All are made at open.") \
    X(contexts, SIZE, 1, 256, "16", "Contexts that the pool lends before threads share; at least receivers.") \
    X(scalable, SWITCH, 0, 0, "on", "Make contexts from a scalable endpoint where the provider has one.") \
    X(max_eager, AUTO_SIZE, 256, 60 << 10, "auto", "The largest payload that travels in a packet. Peers must agree on it.") \
    X(max_message, SIZE, 0, 1ULL << 62, "1g", "The largest payload that the library allocates room for.") \
    X(packing, SWITCH, 0, 0, "on", "Gather records that follow one another into one packet.") \
    X(pack_delay, TIME, 0, LONGEST_PACK_DELAY, "0", "How long a packet may stay open across btl_progress while the program keeps sending; 0 sends it at the next call.") \
    X(packed_rdma_limit, SIZE, 0, 60 << 10, "32k", "The largest put or get that packs, on links whose target must poll anyway.") \
    X(fragments, SIZE, 2, 1 << 20, "256", "Fragments that a context may use, beyond those that keep each peer going.") \
    X(operations, SIZE, 1, 16384, "1k", "Operations that a context may have in flight to one peer, beside large sends.") \
    X(posted_receives, AUTO_SIZE, 2, 1024, "auto", "Receives that a context keeps posted with the provider; auto is 1k on efa-direct, 512 on cxi and verbs, and else 32.") \
    X(credits, SIZE, 1, 4096, "16", "Packets of one kind that a peer may send before we have handled them.") \
    X(credit_pool, SIZE, 0, LARGEST_CREDIT_POOL, "1k", "Further credits that a context shares among peers behind a long round trip.") \
    X(prefetch, SIZE, 0, 1ULL << 40, "32m", "Bytes of large payloads that a context may fetch ahead of their turn at a handler, and of spare buffers that it may keep.") \
    X(backlog, SIZE, 1, 4096, "16", "Packets of one kind that may wait to leave for a peer before calls are refused.") \
    X(queue_limit, SIZE, 1, 16384, "1k", "Packets, and operations, that BTL_QUEUE may queue for one peer beyond backlog and operations.") \
    X(strangers, SIZE, 0, 1 << 24, "1k", "Peers that may talk to us without having been added.") \
    X(stranger_credits, SIZE, 0, 1 << 24, "1k", "Credits that strangers share, beyond one each.") \
    X(client_memory, SIZE, 0, 0, "128m", "Bytes of unreceived tagged messages from peers that were not added, for each receiver; an eighth for those that have left.") \
    X(atomics, ATOMICS, 0, 0, "auto", "Who does atomics; auto takes the provider's where they need no progress or nothing packs.") \
    X(delivery, DELIVERY, 0, 0, "auto", "Trust a write's completion, or read after it; auto trusts providers known to be honest.") \
    X(cache, TRISTATE, 0, 0, "auto", "Keep released registrations; auto does where the provider pins memory.") \
    X(cache_entries, SIZE, 1, 1 << 24, "1k", "Registrations that the cache may hold.") \
    X(cache_bytes, SIZE, 1, 1ULL << 62, "4g", "Bytes that the cache's registrations may cover.") \
    X(cache_monitor, SWITCH, 0, 0, "on", "Watch for unmapping. Turn it off only if you call btl_memory_released.") \
    X(spin, TIME, 0, 0, "500us", "The longest that a wait polls after the last event before it sleeps.") \
    X(progress_thread, SWITCH, 0, 0, "on", "Keep what was accepted moving, from a background thread, while the program makes no progress.") \
    X(progress_tick, TIME, 1000, 0, "1ms", "How long a context goes without progress before that thread serves it.") \
    X(progress_core, AUTO_SIZE, 0, 65535, "auto", "The core, by hwloc's logical index, to bind that thread to; auto leaves it on the cores of the thread that starts it.") \
    X(progress_handlers, SWITCH, 0, 0, "off", "Let that thread run the program's handlers and callbacks too.") \
    X(peer_timeout, TIME, 0, 0, "0", "Fail a peer that owes an answer for this long; 0 never does.") \
    X(abortable, SWITCH, 0, 0, "off", "Copy large transfers where the link could not give a buffer back after a cancel, an abort or peer_timeout.") \
    X(reconnect_timeout, AUTO_TIME, 0, 0, "auto", "How long to try to reach a peer again after its connection breaks; 0 gives up at once, and auto is 30s over TCP and on verbs, and else 3s.") \
    X(close_timeout, TIME, 0, 0, "5s", "How long close waits for peers to confirm.") \
    X(close_parallel, SIZE, 1, 1 << 20, "64", "Peers that close says goodbye to at once.") \
    X(root, TEXT, 0, 0, "", "HOST:PORT at which rank 0 meets the other ranks of a job.") \
    X(rank, AUTO_SIZE, 0, (1 << 24) - 1, "auto", "This process's rank when ranks meet at the root.") \
    X(size, AUTO_SIZE, 1, 1 << 24, "auto", "The number of ranks that meet at the root.") \
    X(job_key, SECRET, 0, 0, "", "A secret that the ranks and the root prove to each other. If empty, a root off loopback uses the key file.") \
    X(job_timeout, TIME, 1000000, 0, "60s", "How long joining or leaving a job waits for the other ranks.") \
    X(shrink_minority, SWITCH, 0, 0, "off", "Let btl_team_shrink go on without a majority, so that each part of a split network may.")
// clang-format on

typedef char param_TEXT[PARAM_TEXT_SIZE], param_SECRET[PARAM_TEXT_SIZE];
typedef uint64_t param_SIZE, param_AUTO_SIZE, param_TIME, param_AUTO_TIME, param_SWITCH, param_TRISTATE, param_LEVEL,
    param_ATOMICS, param_DELIVERY, param_COUNT, param_PORTS;

struct params {
#define X(name, kind, ...) param_##kind name;
    PARAM_TABLE(X)
#undef X
};

struct btl_param;

/* Fills in the defaults, then the environment, then `settings`: "name=value" strings that end with NULL. */
int params_load(struct params *params, const char *const *settings);

/* Logs each BTL_* variable that matches no parameter. */
void params_warn_of_strays(void);

/* Describes a row, with its value in `params` or, given NULL, in the environment. */
int params_describe(const struct params *params, size_t index, struct btl_param *param);

/* Gives "auto" its value where that depends on the provider. */
void params_settle(struct params *params, bool tells_deaths);
