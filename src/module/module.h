/* A module puts the parts together. */
#pragma once
#include "tag/tag.h"
#include <btl/btl.h>

struct btl_module {
    struct shared_state shared;
    struct pool pool;
    struct matcher matchers[MOST_RECEIVERS];
    struct fabric_facts facts[2]; /* as it was opened, and after btl_open_fabric */
    atomic_bool has_late_facts;
    struct fabric_wish wish;
};

static inline const struct fabric_facts *module_facts(const btl_module *module)
{
    return &module->facts[load_acquire(&module->has_late_facts)];
}

/* open.c */
int module_read_options(const struct btl_options *given, struct btl_options *options, struct params *params);
/* For a job, procs below `members` are never strangers, and the job starts the background thread once it is ready. */
int module_open(const struct btl_options *options, const struct params *params, uint64_t members, btl_module **opened);

/* Frees a module in any state, at once. Returns what no flush has reported. */
int module_destroy(btl_module *module);

/* reach.c. Gives our address, from malloc, as the receivers' ports stand now. `head` has who we are. */
int module_make_address(btl_module *module, struct address head, struct address **made);
/* Does btl_open_fabric. */
int module_open_fabric(btl_module *module);
/* Call it before the module listens or connects, and so meets peers that may be anywhere and are not trusted. */
int module_become_service(struct btl_context *context);

/* close.c */
int module_close(btl_module *module);
