/* One endpoint of the shim, driven by hand and talking to itself. */
#pragma once
#include "shim/counts.h"
#include "support/harness.h"
#include "support/shell.h"
#include <rdma/fabric.h>
#include <rdma/fi_atomic.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_rma.h>

enum { RIG_MEMORY = 1 << 20, RIG_CONTEXTS = 64 };
#define RIG_ACCESS (FI_SEND | FI_RECV | FI_READ | FI_WRITE | FI_REMOTE_READ | FI_REMOTE_WRITE)

enum temper { CALM, MISCHIEVOUS };

struct rig {
    __typeof__(&fi_getinfo) getinfo;
    __typeof__(&fi_fabric) open_fabric;
    __typeof__(&shim_count) count;
    int (*open_objects)(void);
    struct fi_info *hints, *info;
    struct fid_fabric *fabric;
    struct fid_domain *domain;
    struct fid_av *av;
    struct fid_cq *cq;
    struct fid_ep *ep;
    struct fid_mr *mr; /* all of `memory` */
    void *desc;
    fi_addr_t self;
    struct fi_context2 contexts[RIG_CONTEXTS];
    _Alignas(8) char memory[RIG_MEMORY];
};

extern struct rig rig;

struct breach {
    const char *profile;
    void (*commit)(void);
    const char *words;
};

/* A body whose data is a breach. The shim must abort with its words. */
void commit_breach(void);

/* Chooses the profile for the ranks that are started next. */
void rig_choose(const char *profile, enum temper temper);

/* Loads the shim into this rank, and makes hints that every profile satisfies. */
void rig_load(void);

/* Runs `body` in a process of its own, with the rig open. */
void with_rig(const char *profile, enum temper temper, void (*body)(void), const void *data);

/* Registers memory, and binds and enables the region if the profile requires that. */
struct fid_mr *rig_register(void *address, size_t size, uint64_t access);

/* Posts a write that asks for delivery completion, using the rig's first operation context. */
ssize_t rig_write(const void *source, size_t size, uint64_t address, uint64_t key);

/* Waits for the next entry. Its `err` is 0 for a success. */
struct fi_cq_err_entry rig_wait(void);
