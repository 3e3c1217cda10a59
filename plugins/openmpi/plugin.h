/* The state that all parts of the plugin share. The plugin is an Open MPI 4 BTL on libbtlofi's public interface.
 *
 * A file uses only the rows below its own:
 *     component.c                                         what Open MPI loads and starts
 *     module.c                                            the life of the one BTL module
 *     params.c  hooks.c  peers.c  send.c  one_sided.c     one part of the BTL interface each
 *     plugin.c                                            shared state, progress and error codes
 *
 * ob1 is Open MPI's point-to-point layer and osc its one-sided layer. They are the BTL's callers. */
#pragma once
#include <opal_config.h>

#include <opal/mca/btl/base/base.h>
#include <opal/mca/btl/btl.h>

#include <btl/btl.h>
#include <stdatomic.h>

enum link { LINK_UNKNOWN, LINK_LOCAL, LINK_FABRIC };

/* Open MPI leaves the next two structs for each BTL to define. ob1 and osc never look inside them. */
struct mca_btl_base_endpoint_t {
    btl_endpoint *endpoint;
    atomic_int link;     /* an enum link, looked up at the first send to this peer */
    atomic_uint sent_in; /* the value of plugin.round at the latest send to this peer */
};

struct mca_btl_base_registration_handle_t {
    char key[BTL_MAX_KEY_SIZE]; /* Open MPI sends peers the first btl_registration_handle_size bytes */
    btl_region *region;
};

struct plugin {
    mca_btl_base_module_t btl;
    btl_module *module;        /* NULL before the module opens, and from the moment that it starts to close */
    btl_context *only_context; /* NULL under MPI_THREAD_MULTIPLE, where each thread has its own context */
    atomic_uint round;         /* the number of progress calls so far */
    int output;                /* the opal_output stream for our messages */
};

extern struct plugin plugin;

/* Levels of btl_btlofi_verbose. */
enum { SAY_ERRORS = 0, SAY_CHOICES = 10 };

static inline btl_context *plugin_context(void)
{
    return plugin.only_context ? plugin.only_context : btl_context_current(plugin.module);
}

/* Makes one progress call, and returns the number of events. */
int plugin_progress(void);

/* Returns Open MPI's code for the status of a failed library call. It prints the library's message too, unless the
 * status is one that Open MPI recovers from: out of resources, or not supported. */
int opal_code(int status);
