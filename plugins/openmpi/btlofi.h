/* An Open MPI 4 BTL on libbtlofi's public interface. */
#pragma once
#include <opal_config.h>

#include <opal/mca/btl/base/base.h>
#include <opal/mca/btl/btl.h>

#include <btl/btl.h>
#include <stdatomic.h>

enum link { LINK_UNKNOWN, LINK_LOCAL, LINK_FABRIC };

/* ob1 and osc never look inside these two. */
struct mca_btl_base_endpoint_t {
    btl_endpoint *endpoint;
    atomic_int link;     /* the first send shows which it takes */
    atomic_uint sent_in; /* the round of the latest send */
};

struct mca_btl_base_registration_handle_t {
    char key[BTL_MAX_KEY_SIZE]; /* its first btl_registration_handle_size bytes travel */
    btl_region *region;
};

struct plugin {
    mca_btl_base_module_t btl;
    btl_module *module;
    btl_context *only_context; /* NULL under MPI_THREAD_MULTIPLE, where each thread has its own */
    atomic_uint round;         /* counts progress calls */
    atomic_long one_sided;     /* operations in flight */
    mca_btl_base_module_error_cb_fn_t on_error;
    int output;
    bool prints_counters;
    bool uses_hooks;
};

extern struct plugin plugin;
OPAL_MODULE_DECLSPEC extern mca_btl_base_component_t mca_btl_btlofi_component;

/* Levels of btl_btlofi_verbose. */
enum { SAY_ERRORS = 0, SAY_CHOICES = 10 };

static inline btl_context *plugin_context(void)
{
    return plugin.only_context ? plugin.only_context : btl_context_current(plugin.module);
}

/* module.c */
void module_fill(mca_btl_base_module_t *btl);
int module_progress(void);
void module_on_error(const struct btl_error *error, void *data);
/* Open MPI's code for a failed call. All but a refusal are printed. */
int opal_code(int status);

/* send.c */
void send_fill(mca_btl_base_module_t *btl);
void send_deliver(const struct btl_message *message, void *data);

/* one_sided.c */
void one_sided_fill(mca_btl_base_module_t *btl);
void one_sided_close(void);

/* component.c */
void component_drop_hooks(void);
