#include "bootstrap/lookup.h"
#include "base/error.h"
#include "base/host.h"
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/eventfd.h>

struct lookup {
    atomic_uint users; /* the caller and the thread */
    int bell;
    struct host_port name;
    struct addrinfo *places;
    struct saved_error error;
    atomic_bool is_answered;
};

void lookup_end(struct lookup *lookup)
{
    if (atomic_fetch_sub(&lookup->users, 1) > 1)
        return;
    if (lookup->places)
        freeaddrinfo(lookup->places);
    close_descriptor(&lookup->bell);
    free(lookup);
}

static void *resolve(void *argument)
{
    struct lookup *lookup = argument;
    int status = host_port_resolve(&lookup->name, &lookup->places);
    if (status < 0)
        error_save(&lookup->error, status);
    store_release(&lookup->is_answered, true);
    eventfd_write(lookup->bell, 1);
    lookup_end(lookup);
    return NULL;
}

int lookup_begin(const struct host_port *name, struct lookup **begun)
{
    struct lookup *lookup = calloc(1, sizeof *lookup);
    if (!lookup)
        return fail_memory();
    lookup->users = 2;
    lookup->name = *name;
    pthread_t thread = 0;
    int bell = lookup->bell = eventfd(0, EFD_CLOEXEC);
    int status = bell < 0 ? fail_errno("making an eventfd") : thread_start(&thread, "btl-lookup", resolve, lookup);
    if (status < 0) {
        close_descriptor(&lookup->bell);
        free(lookup);
        return status;
    }
    pthread_detach(thread);
    *begun = lookup;
    return bell;
}

int lookup_take(struct lookup *lookup, struct addrinfo **places)
{
    if (!load_acquire(&lookup->is_answered))
        return fail(-EIO, "the resolver has given no answer");
    *places = lookup->places;
    lookup->places = NULL;
    return error_take(&lookup->error);
}
