/* The state that all parts of the plugin share. The plugin is a PML, a BTL, a coll and an osc component for
 * Open MPI 4.1 and 5.0, on one module of libbtlofi's public interface.
 *
 * A file uses only the rows below its own:
 *     loader.c                         what Open MPI loads; it picks the build, which is all the rest
 *     entry.c                          checks that the build fits
 *     coll/  osc/                      the collectives and the one-sided calls, which need the PML
 *     pml/  btl/                       the two components that carry messages
 *     module.c  stalls.c               the life of the library's module; waits that last too long
 *     params.c  hooks.c  peers.c       MCA parameters; memory hooks; endpoints
 *     directory.c                      addresses in the modex and the name service
 *     buffers.c  reductions.c          gaps and GPU memory; Open MPI's reductions
 *     plugin.c                         shared state, progress and errors
 *
 * ob1 is Open MPI's own PML and osc/rdma its one-sided layer. They are the BTL's callers. */
#pragma once
#include <ompi_config.h>

#include <opal/mca/btl/base/base.h>
#include <opal/mca/btl/btl.h>
#include <opal/runtime/opal_progress.h>

#include <btl/btl.h>
#include <stdatomic.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define LOAD(field) atomic_load_explicit(&(field), memory_order_relaxed)
#define STORE(field, value) atomic_store_explicit(&(field), value, memory_order_relaxed)
#define ALWAYS_INLINE inline __attribute__((always_inline))
#define HIDDEN __attribute__((visibility("hidden")))
#define NOINLINE __attribute__((noinline))

struct plugin {
    btl_module *module;              /* NULL before the module opens, and from the moment that it starts to close */
    btl_context *only_context;       /* NULL under MPI_THREAD_MULTIPLE, where the BTL takes each thread's own context */
    btl_context *tagged;             /* the PML's context, or NULL while another PML is in use */
    atomic_uint round;               /* the number of progress calls so far */
    unsigned ids_held;               /* freed communicators whose ids the PML has not released yet */
    int output;                      /* the opal_output stream for our messages */
    void (*before_progress)(void);   /* with threads, a thread that has long been blocked naps here */
    void (*after_progress)(void);    /* with threads, the PML ends its requests here, outside the library's locks */
    void (*now_and_then)(void);      /* the PML's housekeeping, which follows one progress call in many */
    void (*watch_stalls)(bool);      /* under stall_report, follows each call; true with `now_and_then` */
    void (*abort)(const char *text); /* ends the job by ob1's means, if ob1 has given us any */
};

extern HIDDEN struct plugin plugin;

/* The tags of the plugin's own active messages. Those of Open MPI's that the BTL carries are all below them. */
enum { TAG_RETIREMENT = BTL_TAGS - 2, TAG_KEY_QUERY, FIRST_OWN_TAG = TAG_RETIREMENT };

/* Levels of the parameter `verbose`. */
enum { SAY_ERRORS = 0, SAY_CHOICES = 10 };

#define SAY(level, ...) opal_output_verbose(level, plugin.output, "btlofi: " __VA_ARGS__)

/* Makes one progress call, and returns the number of events. */
int plugin_progress(void);

/* Whether MPI_Finalize is past the program's last callback, so that peers may close at any moment. */
bool plugin_is_ending(void);

/* Prints the text and ends the job. */
void plugin_abort(const char *text);

/* Returns Open MPI's code for the status of a failed library call. It prints the library's message too, unless the
 * status is one that Open MPI recovers from: out of resources, or not supported. */
int opal_code(int status);
