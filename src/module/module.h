/* A module puts the parts together. */
#pragma once
#include "tag/tag.h"
#include <btl/btl.h>

struct btl_module {
    struct shared_state shared;
    struct pool pool;
    struct matcher matcher;
    struct fabric_facts facts;
};

/* open.c */
int module_read_options(const struct btl_options *given, struct btl_options *options, struct params *params);
/* What a job knows of its module's peers. */
struct membership {
    uint64_t members; /* procs below this are never strangers */
    bool one_host;
};

/* A job starts the progress thread itself, once it is ready. */
int module_open(const struct btl_options *options, const struct params *params, struct membership membership,
                btl_module **opened);
/* Frees a module in any state, at once. Returns what no flush has reported. */
int module_destroy(btl_module *module);

/* close.c */
int module_close(btl_module *module);
