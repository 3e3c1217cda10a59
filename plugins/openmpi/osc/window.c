/* Making and freeing a window. */
#include "parts.h"

enum { DATA_ACCESS = BTL_READ | BTL_WRITE | BTL_ACCUMULATE };

#if OMPI_MAJOR_VERSION >= 5
typedef const char *info_text;
#else
typedef char *info_text;
#endif

static void destroy(struct window *window)
{
    if (window->data_region && plugin.module)
        btl_deregister(window->data_region);
    if (window->control_region && plugin.module)
        btl_deregister(window->control_region);
    dynamic_free(window);
    shared_free(window);
    outlets_free(window);
    for (int rank = 0; window->targets && rank < window->ranks; rank++)
        lock_forget_request(&window->targets[rank]);
    free(window->started.list);
    free(window->posted.list);
    free(window->targets);
    free(window->cards);
    if (window->comm)
        ompi_comm_free(&window->comm);
    free(window);
}

/* MPI_Finalize frees the windows that are left, and by then all ranks have met. */
static int free_window(ompi_win_t *win)
{
    struct window *window = window_of(win);
    if (plugin.module) {
        WAITS_IN("MPI_Win_free", window->comm);
        outlets_flush(window, EVERY_RANK, FLUSH_REMOTE);
        if (!plugin_is_ending())
            window->comm->c_coll->coll_barrier(window->comm, window->comm->c_coll->coll_barrier_module);
    }
    destroy(window);
    return OMPI_SUCCESS;
}

static info_text keep_hint(opal_infosubscriber_t *subscriber, info_text key, info_text value)
{
    (void)subscriber, (void)key;
    return value;
}

static info_text take_no_locks(opal_infosubscriber_t *subscriber, info_text key, info_text value)
{
    ompi_win_t *win = (ompi_win_t *)subscriber;
    bool has_no_locks = opal_str_to_bool(value);
    (void)key;
    win->w_flags = (uint16_t)((win->w_flags & ~OMPI_WIN_NO_LOCKS) | (has_no_locks ? OMPI_WIN_NO_LOCKS : 0));
    return has_no_locks ? "true" : "false";
}

/* Accumulates are ordered and atomic at no cost that a hint could spare, so most hints are only kept. */
static void subscribe(ompi_win_t *win, int flavor)
{
    static char *const hints[][2] = {{"accumulate_ordering", "rar,raw,war,waw"},
                                     {"accumulate_ops", "same_op_no_op"},
                                     {"same_size", "false"},
                                     {"same_disp_unit", "false"}};
    opal_infosubscribe_subscribe(&win->super, "no_locks", "false", take_no_locks);
    for (size_t i = 0; i < COUNT_OF(hints); i++)
        opal_infosubscribe_subscribe(&win->super, hints[i][0], hints[i][1], keep_hint);
    if (flavor == MPI_WIN_FLAVOR_SHARED)
        opal_infosubscribe_subscribe(&win->super, "alloc_shared_noncontig", "false", keep_hint);
}

static int exchange_cards(struct window *window)
{
    ompi_communicator_t *comm = window->comm;
    int code = comm->c_coll->coll_allgather(MPI_IN_PLACE, 0, MPI_BYTE, window->cards, (int)card_size(), MPI_BYTE, comm,
                                            comm->c_coll->coll_allgather_module);
    for (int rank = 0; rank < window->ranks && code == OMPI_SUCCESS; rank++)
        code = card_of(window, rank)->code;
    return code;
}

/* Programs from before dynamic windows expose all their memory from MPI_BOTTOM on. No provider could register that, so
 * the region is one that only records reach. */
static int register_data(struct window *window, void *base, size_t size)
{
    const size_t all_memory = (size_t)1 << 47;
    if (base || !size)
        return btl_register(plugin.module, size ? base : window->control, size, DATA_ACCESS, &window->data_region);
    return btl_register(plugin.module, (void *)1, (size < all_memory ? size : all_memory) - 1,
                        DATA_ACCESS | BTL_REVOCABLE, &window->data_region);
}

/* A dynamic window registers its control a second time, as its data region. Peers cannot map that region, so the
 * routines under its key run in the owner. */
static int open_regions(struct window *window, void **base, size_t size)
{
    struct card *card = card_of(window, window->rank);
    size_t control_size = sizeof *window->control + (size_t)window->ranks * sizeof *window->control->posts;
    if (window->flavor == MPI_WIN_FLAVOR_CREATE && size && is_on_device(*base)) {
        SAY(SAY_ERRORS, "a window cannot lie in a GPU's memory");
        return MPI_ERR_BASE;
    }
    int status =
        btl_allocate(plugin.module, control_size, BTL_ACCUMULATE, (void **)&window->control, &window->control_region);
    if (status == 0 && window->flavor == MPI_WIN_FLAVOR_ALLOCATE)
        status = btl_allocate(plugin.module, size, DATA_ACCESS, base, &window->data_region);
    else if (status == 0 && window->flavor == MPI_WIN_FLAVOR_DYNAMIC)
        status = btl_register(plugin.module, window->control, control_size, BTL_ACCUMULATE, &window->data_region);
    else if (status == 0)
        status = register_data(window, *base, size);
    if (status < 0) {
        SAY(SAY_ERRORS, "%s", btl_last_error());
        return status == -ENOMEM || window->flavor == MPI_WIN_FLAVOR_ALLOCATE ? MPI_ERR_NO_MEM : MPI_ERR_BASE;
    }
    window->control->window = window;
    card->base = window->flavor == MPI_WIN_FLAVOR_DYNAMIC ? 0 : (uintptr_t)*base;
    card->control = (uintptr_t)window->control;
    btl_region_key(window->data_region, card->keys);
    btl_region_key(window->control_region, card->keys + osc_limits.key_size);
    return OMPI_SUCCESS;
}

static void read_card(struct window *window, int rank)
{
    const struct card *card = card_of(window, rank);
    struct target *target = &window->targets[rank];
    target->base = card->base;
    target->size = window->flavor == MPI_WIN_FLAVOR_DYNAMIC ? UINT64_MAX : card->size;
    target->unit = (uint64_t)card->unit;
}

/* A rank that fails says so on its card, so that all fail alike. Its peers may use its part as soon as they have its
 * card, so that is ready first. */
static int set_up(struct window *window, void **base, size_t size, int unit, opal_info_t *info)
{
    struct card *card = card_of(window, window->rank);
    *card = (struct card){.size = size, .unit = unit};
    if (window->flavor == MPI_WIN_FLAVOR_SHARED) {
        bool is_spread = false;
        opal_info_get_bool(info, "alloc_shared_noncontig", &is_spread, &(int){0});
        card->is_spread = is_spread;
        int code = exchange_cards(window);
        if (code != OMPI_SUCCESS)
            return code;
        for (int rank = 0; rank < window->ranks; rank++)
            is_spread &= card_of(window, rank)->is_spread != 0;
        card->code = shared_allocate(window, !is_spread, base);
    }
    if (card->code == OMPI_SUCCESS)
        card->code = open_regions(window, base, size);
    read_card(window, window->rank);
    if (window->flavor != MPI_WIN_FLAVOR_DYNAMIC && card->code == OMPI_SUCCESS)
        window->targets[window->rank].pointer = *base;
    int code = exchange_cards(window);
    for (int rank = 0; rank < window->ranks && code == OMPI_SUCCESS; rank++)
        if (rank != window->rank)
            read_card(window, rank);
    return code;
}

int window_create(ompi_win_t *win, void **base, size_t size, int unit, ompi_communicator_t *comm, opal_info_t *info,
                  int flavor, int *model)
{
    WAITS_IN("MPI_Win_create", comm);
    struct window *window = malloc(sizeof *window);
    if (!window)
        return MPI_ERR_NO_MEM;
    *window = (struct window){.module = {.osc_win_shared_query = shared_query,
                                         .osc_win_attach = dynamic_attach,
                                         .osc_win_detach = dynamic_detach,
                                         .osc_free = free_window},
                              .epoch = 1,
                              .rank = ompi_comm_rank(comm),
                              .ranks = ompi_comm_size(comm),
                              .flavor = flavor,
                              .mutex = PTHREAD_MUTEX_INITIALIZER};
    access_fill(&window->module);
    active_fill(&window->module);
    locks_fill(&window->module);
    window->targets = calloc((size_t)window->ranks, sizeof *window->targets);
    window->cards = calloc((size_t)window->ranks, card_size());
    window->ordered = outlet_on(window, plugin.tagged);
    /* Unlike a duplicate, a communicator that is made from the group runs none of the program's attribute callbacks. */
    int code = window->targets && window->cards && window->ordered
                   ? ompi_comm_create(comm, comm->c_local_group, &window->comm)
                   : MPI_ERR_NO_MEM;
    if (code != OMPI_SUCCESS || (code = set_up(window, base, size, unit, info)) != OMPI_SUCCESS) {
        destroy(window);
        return code;
    }
    ompi_comm_set_name(window->comm, "a window");
    subscribe(win, flavor);
    win->w_osc_module = &window->module;
    *model = MPI_WIN_UNIFIED;
    return OMPI_SUCCESS;
}
