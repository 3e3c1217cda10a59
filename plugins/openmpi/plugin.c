/* The shared state, progress, and errors. */
#include "plugin.h"

#include <mpi.h>

struct plugin plugin;

int opal_code(int status)
{
    if (status == -EAGAIN || status == -ENOMEM)
        return OPAL_ERR_OUT_OF_RESOURCE;
    if (status == -ENOTSUP)
        return OPAL_ERR_NOT_SUPPORTED;
    SAY(SAY_ERRORS, "%s", btl_last_error());
    return status == -EINVAL || status == -ERANGE ? OPAL_ERR_BAD_PARAM : OPAL_ERR_UNREACH;
}

bool plugin_is_ending(void)
{
    int is_finalized;
    return PMPI_Finalized(&is_finalized) == MPI_SUCCESS && is_finalized;
}

void plugin_abort(const char *text)
{
    SAY(SAY_ERRORS, "%s", text);
    if (plugin.abort)
        plugin.abort(text);
    PMPI_Abort(MPI_COMM_WORLD, 1);
}

static ALWAYS_INLINE void count_round(void)
{
    enum { ROUNDS_BETWEEN_CHORES = 64 };
    unsigned round = LOAD(plugin.round) + 1;
    STORE(plugin.round, round);
    bool has_chores = round % ROUNDS_BETWEEN_CHORES == 0;
    if (OPAL_UNLIKELY(has_chores) && plugin.now_and_then)
        plugin.now_and_then();
    if (OPAL_UNLIKELY(plugin.watch_stalls))
        plugin.watch_stalls(has_chores);
}

/* Of these two calls only btl_progress yields a crowded core. We leave that to Open MPI where it has been told to do
 * it, and under another PML, since the library cannot see the traffic of other BTLs. */
static ALWAYS_INLINE int progress_alone(void)
{
    bool yields = plugin.tagged && !opal_progress_yield_when_idle;
    int events = yields ? btl_progress(plugin.tagged) : btl_module_progress(plugin.module);
    count_round();
    return events;
}

/* Open MPI may let one thread make progress for all that wait, so this call must serve every context. It may also let
 * several in at once. We admit one at a time, because a callback on one context posts on another, and two of those
 * would deadlock. Only the BTL's callbacks do, so a window's waits poll their own context without this gate. */
static NOINLINE int progress_with_threads(void)
{
    static atomic_bool is_taken;
    static _Thread_local unsigned depth;
    if (depth == 0 && plugin.before_progress)
        plugin.before_progress();
    if (depth == 0 && (LOAD(is_taken) || atomic_exchange(&is_taken, true)))
        return 0;
    depth++;
    int events = btl_module_progress(plugin.module);
    if (plugin.after_progress)
        plugin.after_progress();
    count_round();
    if (--depth == 0)
        atomic_store(&is_taken, false);
    return events;
}

int plugin_progress(void)
{
    if (!plugin.module)
        return 0;
    int events = plugin.only_context ? progress_alone() : progress_with_threads();
    return events < 0 ? 0 : events;
}
