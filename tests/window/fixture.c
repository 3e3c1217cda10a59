#include "fixture.h"

struct pane pane;

static struct btl_completion completion;

void open_pane(size_t size)
{
    struct btl_segment segments[] = {{NULL, size}, {new_zeroed(size), size}};
    MUST(btl_window_create(us.team, segments, 2, &pane.window));
    pane.segments[0] = segments[0].base;
    pane.segments[1] = segments[1].base;
    pane.size = size;
}

void close_pane(void)
{
    int status = btl_window_destroy(pane.window);
    if (me.plan->victims)
        CHECK_EQ(status, -ECONNRESET);
    else
        MUST(status);
    free(pane.segments[1]);
}

uint64_t place_in(int segment, size_t offset, bool by_address)
{
    return by_address ? BTL_AT(pane.segments[segment] + offset) : segment * pane.size + offset;
}

struct btl_completion *completion_for(enum form form)
{
    return form == BY_COMPLETION ? &completion : form == BY_QUIET ? NULL : BTL_BLOCKING;
}

void complete(enum form form, int rank)
{
    if (form == BY_COMPLETION)
        MUST(FINISH(&completion));
    else if (form == BY_QUIET)
        MUST(btl_window_quiet(me.context, pane.window, rank));
}

void flush_pane(void)
{
    MUST(btl_window_quiet(me.context, pane.window, BTL_ANY_RANK));
    MUST(btl_barrier(us.team, NULL));
}
