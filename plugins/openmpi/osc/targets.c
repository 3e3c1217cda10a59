/* Reaching a rank of a window, and taking turns at its epoch. */
#include "parts.h"

int target_reach(struct window *window, int rank)
{
    struct target *target = &window->targets[rank];
    if (OPAL_LIKELY(target->endpoint))
        return OMPI_SUCCESS;
    btl_endpoint *endpoint = comm_endpoint(window->comm, rank);
    if (!endpoint)
        return OMPI_ERR_UNREACH;
    const struct card *card = card_of(window, rank);
    btl_context *context = window->ordered->context;
    const char *link = btl_link_name(context, endpoint);
    bool is_local = link && strcmp(link, "local") == 0;
    char *mapped = is_local && window->flavor == MPI_WIN_FLAVOR_ALLOCATE && card->size
                       ? btl_direct_pointer(context, endpoint, card->base, card->keys)
                       : NULL;
    struct control *control =
        is_local ? btl_direct_pointer(context, endpoint, card->control, control_key(window, rank)) : NULL;
    btl_latch *latch = control ? btl_direct_latch(context, endpoint, control_key(window, rank)) : NULL;
    pthread_mutex_lock(&window->mutex);
    if (!target->endpoint) {
        target->pointer = target->pointer ? target->pointer : mapped;
        target->path = window->flavor == MPI_WIN_FLAVOR_DYNAMIC ? PATH_DYNAMIC
                       : target->pointer && latch               ? PATH_HERE
                                                                : PATH_LIBRARY;
        target->key = card->keys;
        target->latch = latch;
        target->control = control;
        target->is_local = is_local;
        target->endpoint = endpoint;
    }
    pthread_mutex_unlock(&window->mutex);
    return OMPI_SUCCESS;
}

void target_enter(struct target *target)
{
    while (!plugin.only_context && atomic_exchange_explicit(&target->is_busy, true, memory_order_acquire))
        wait_poll();
}

void target_leave(struct target *target)
{
    atomic_store_explicit(&target->is_busy, false, memory_order_release);
}
