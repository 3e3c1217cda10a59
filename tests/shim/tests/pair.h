/* A listener of the connected profile, and the two ends of a connection to it. The rest is in `rig`. */
#pragma once
#include "rig.h"
#include <netinet/in.h>

enum { PAIR_DEPTH = 8, PAIR_QUEUE = 32, SLOT = 64, INBOX = 4096, TARGET = 8192, RESULT = 12288 };

struct pair {
    struct fid_eq *eq;
    struct fid_pep *listener;
    struct fid_ep *shared;
    struct fid_ep *passive; /* the active end is rig.ep */
    struct sockaddr_in name;
};

extern struct pair pair;

struct event {
    uint32_t kind; /* 0 for an error */
    struct fid *fid;
    struct fi_info *info;
    int error, detail;
    size_t size;
    char data[256];
};

/* Opens all but the connection. */
void pair_open(void);

/* Runs `body` in a process of its own, after pair_open. */
void with_pair(enum temper temper, void (*body)(void), const void *data);

/* Closes all that is open, in the right order, and checks that the shim has nothing left. */
void pair_close(void);

/* Returns an fi_info for an endpoint that connects to pair.name. */
struct fi_info pair_active_info(void);

/* Opens an endpoint, binds it and enables it. */
struct fid_ep *pair_endpoint(struct fi_info *info);

/* Opens rig.ep, and starts to connect it. */
void pair_dial(const void *data, size_t size);

/* Dials, and returns the request's fi_info. */
struct fi_info *pair_request(void);

/* Connects rig.ep and pair.passive, and reads both FI_CONNECTED. */
void pair_connect(void);

/* Waits for the next event or error. */
struct event pair_event(void);
struct event pair_expect(uint32_t kind, const struct fid *fid);

/* These post slot `index` of the memory, or of the inbox, with that slot as the context. */
ssize_t pair_send(int index);
ssize_t pair_receive(int index);

/* Waits for the next completion, and checks it. */
void pair_completes(const void *context, int error, int detail);

/* Checks that neither queue has anything for a while. */
void pair_stays_quiet(void);

void close_and_forget(struct fid_ep **endpoint);
