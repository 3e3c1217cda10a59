/* The regions that are attached to a dynamic window. Only their owner keeps track of them, so no origin can hold a
 * stale key: a small access is checked where it lands, and a large one asks for its key first. */
#include "parts.h"

#include <search.h>
#include <utlist.h>

struct attachment {
    uint64_t base;
    btl_region *region;
    struct attachment *next; /* among the overlapping ones */
    struct found_region found;
};

/* Ranges that overlap count as equal. */
static int compare(const void *left, const void *right)
{
    const struct attachment *a = left, *b = right;
    return (a->base >= b->found.end) - (b->base >= a->found.end);
}

static struct attachment *find_in_tree(const struct window *window, uint64_t address)
{
    struct attachment probe;
    probe.base = address;
    probe.found.end = address + 1;
    struct attachment *const *node = tfind(&probe, &window->attached, compare);
    return node ? *node : NULL;
}

static const struct attachment *find(const struct window *window, uint64_t address)
{
    const struct attachment *found = address < UINT64_MAX ? find_in_tree(window, address) : NULL;
    for (const struct attachment *other = window->overlapping; other && !found; other = other->next)
        found = address >= other->base && address < other->found.end ? other : NULL;
    return found;
}

bool dynamic_covers(const struct window *window, uint64_t address, size_t size)
{
    for (const struct attachment *found; (found = find(window, address)); address = found->found.end) {
        if (size <= found->found.end - address)
            return true;
        size -= found->found.end - address;
    }
    return false;
}

static void release(void *attachment)
{
    if (plugin.module)
        btl_deregister(((struct attachment *)attachment)->region);
    free(attachment);
}

/* MPI forbids regions that overlap, but programs attach them, and other components let them. */
int dynamic_attach(ompi_win_t *win, void *base, size_t size)
{
    struct window *window = window_of(win);
    if (window->flavor != MPI_WIN_FLAVOR_DYNAMIC)
        return MPI_ERR_RMA_FLAVOR;
    struct attachment *attachment = calloc(1, sizeof *attachment);
    if (!attachment)
        return MPI_ERR_NO_MEM;
    bool is_ours = !is_on_device(base);
    if (!is_ours ||
        btl_register(plugin.module, base, size, BTL_READ | BTL_WRITE | BTL_ACCUMULATE, &attachment->region) < 0) {
        SAY(SAY_ERRORS, "%s", is_ours ? btl_last_error() : "a GPU's memory cannot be attached to a window");
        free(attachment);
        return MPI_ERR_RMA_ATTACH;
    }
    attachment->base = (uintptr_t)base;
    attachment->found.end = attachment->base + size;
    btl_region_key(attachment->region, attachment->found.key);
    pthread_mutex_lock(&window->mutex);
    struct attachment *const *node = size ? tsearch(attachment, &window->attached, compare) : NULL;
    if (!node || *node != attachment)
        LL_PREPEND(window->overlapping, attachment);
    pthread_mutex_unlock(&window->mutex);
    return OMPI_SUCCESS;
}

int dynamic_detach(ompi_win_t *win, const void *base)
{
    struct window *window = window_of(win);
    struct attachment *attachment;
    if (window->flavor != MPI_WIN_FLAVOR_DYNAMIC)
        return MPI_ERR_RMA_FLAVOR;
    pthread_mutex_lock(&window->mutex);
    LL_SEARCH_SCALAR(window->overlapping, attachment, base, (uintptr_t)base);
    if (attachment)
        LL_DELETE(window->overlapping, attachment);
    else if ((attachment = find_in_tree(window, (uintptr_t)base)) && attachment->base == (uintptr_t)base)
        tdelete(attachment, &window->attached, compare);
    else
        attachment = NULL;
    pthread_mutex_unlock(&window->mutex);
    if (!attachment)
        return MPI_ERR_BASE;
    release(attachment);
    return OMPI_SUCCESS;
}

void dynamic_free(struct window *window)
{
    struct attachment *attachment, *following;
    tdestroy(window->attached, release);
    LL_FOREACH_SAFE(window->overlapping, attachment, following)
        release(attachment);
}

static size_t answer_size(void)
{
    return offsetof(struct found_region, key) + osc_limits.key_size;
}

int dynamic_routine(void *place, const struct btl_call *call, void *data)
{
    uint64_t address;
    (void)data;
    if (call->size != sizeof(struct control) || call->request_size != sizeof address ||
        call->answer_size != answer_size())
        return -EPROTO;
    struct window *window = ((struct control *)place)->window;
    memcpy(&address, call->request, sizeof address);
    pthread_mutex_lock(&window->mutex);
    const struct attachment *attachment = find(window, address);
    if (attachment)
        memcpy(call->answer, &attachment->found, call->answer_size);
    pthread_mutex_unlock(&window->mutex);
    return attachment ? 0 : -ERANGE;
}

int dynamic_find(struct window *window, struct outlet *outlet, int rank, uint64_t address, struct found_region *found)
{
    const struct target *target = &window->targets[rank];
    struct btl_completion done = {0};
    struct btl_call call = {
        card_of(window, rank)->control, sizeof(struct control), &address, sizeof address, found, answer_size()};
    int status;
    RETRY(status, outlet, btl_invoke(outlet->context, target->endpoint, ROUTINE_FIND, &call, target->key, 0, &done));
    return osc_code(status < 0 ? status : outlet_wait(outlet, &done));
}
