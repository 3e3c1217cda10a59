/* A module puts the parts together. */
#pragma once
#include "tag/tag.h"
#include <btl/btl.h>

/* A higher floor's part of btl_list_pending. It runs under the first context's lock, and lasts as long as
 * the module. */
struct pending_source {
    void (*list)(const struct pending_source *source, btl_pending_visitor visit, void *data);
    struct pending_source *next;
};

struct btl_module {
    struct shared_state shared;
    struct pool pool;
    struct matcher matchers[MOST_RECEIVERS];
    struct fabric_facts facts[2]; /* as it was opened, and after btl_open_fabric */
    atomic_bool has_late_facts;
    struct fabric_wish wish;
    int beacon; /* or -1 */
    struct pending_source *pending_sources;
    btl_stall_handler stall_handler; /* or NULL */
    void *stall_data;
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
/* Lights it if the fabric needs one, and says so in `head`. */
void module_light_beacon(btl_module *module, struct address *head);
/* Does btl_open_fabric. */
int module_open_fabric(btl_module *module);
/* Call it before the module listens or connects, and so meets peers that may be anywhere and are not trusted. */
int module_become_service(struct btl_context *context);

/* dump.c. The first context is locked. */
void module_add_pending_source(struct btl_context *first, struct pending_source *source,
                               void (*list)(const struct pending_source *, btl_pending_visitor, void *));
/* The upcall for a wait that has lasted for stall_report. */
void module_report_stall(struct shared_state *shared, uint64_t waited);

/* close.c */
int module_close(btl_module *module);
