/* The part of a module that all of its contexts share. */
#pragma once
#include "endpoint/peers.h"
#include "rcache/region.h"
#include <btl/message.h>

struct channel;

/* Takes records of its own kind from `at`, as many as it likes. Returns where it stopped: `at` itself to be called
 * again later, or NULL for a malformed record. Only on the lanes with handlers may it run the program's code. */
typedef const char *(*record_reader)(struct channel *channel, enum lane lane, const char *at, const char *end);

struct handler {
    btl_handler function;
    void *data;
};

struct node {
    struct link *links[LINK_KINDS]; /* the local one may be NULL */
    size_t max_eager;
    uint64_t token;
    bool threads;

    /* The one way up: each floor enters the readers of its own records. */
    record_reader readers[LANES][RECORD_KINDS];
    /* Tells the job that one of its context's channels has failed. */
    void (*channel_lost)(struct channel *channel);
    void *job;

    struct handler handlers[BTL_TAGS];
    bool announces[BTL_TAGS];
    struct {
        btl_error_handler function;
        void *data;
    } error_handler; /* under the peers' guard */

    struct params params;
    struct peers peers;
    struct registry registry;
};
