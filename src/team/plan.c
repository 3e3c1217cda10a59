/* Who talks to whom in a team. */
#include "team/team.h"

/* Sends or awaits `count` blocks from `first` on. Where they pass the end, they go as two messages. */
static void pass_blocks(const struct btl_team *team, size_t size, const struct allgather_step *step, int count,
                        allgather_visitor visit, void *data)
{
    int first = step->sends ? team->rank : step->peer;
    int run = size == 0 || count < team->size - first ? count : team->size - first;
    visit(data, &(struct allgather_step){step->sends, step->peer, (size_t)first * size, (size_t)run * size});
    if (run < count)
        visit(data, &(struct allgather_step){step->sends, step->peer, 0, (size_t)(count - run) * size});
}

/* A rank has its own block and those just after it, and doubles their number in each round. */
void team_plan_allgather(const struct btl_team *team, size_t size, allgather_visitor visit, void *data)
{
    for (int have = 1; have < team->size; have *= 2) {
        int count = have < team->size - have ? have : team->size - have;
        pass_blocks(team, size, &(struct allgather_step){.sends = true, .peer = rank_after(team, team->rank, -have)},
                    count, visit, data);
        pass_blocks(team, size, &(struct allgather_step){.peer = rank_after(team, team->rank, have)}, count, visit,
                    data);
    }
}

/* The members up to NEAR steps ahead and behind are neighbours, and beyond that those at each power of two. */
int team_neighbour_steps(const struct btl_team *team, unsigned index)
{
    enum { NEAR = 16 };
    int order = (int)index / 2, distance = order < NEAR ? order + 1 : NEAR << (order - NEAR + 1);
    return distance > team->size / 2 ? 0 : index % 2 ? -distance : distance;
}
