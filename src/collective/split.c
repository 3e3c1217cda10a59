/* Dividing a team. */
#include "collective/collective.h"
#include <stdlib.h>

struct choice {
    int color, key, member;
};

static int compare_choices(const void *left, const void *right)
{
    const struct choice *a = left, *b = right;
    return a->key == b->key ? a->member - b->member : a->key < b->key ? -1 : 1;
}

static int derive(struct btl_team *team, struct choice *choices, int color, struct btl_team **part)
{
    int count = 0, *members = malloc((size_t)team->size * sizeof *members);
    if (!members)
        return fail_memory();
    qsort(choices, (size_t)team->size, sizeof *choices, compare_choices);
    for (int i = 0; i < team->size; i++)
        if (choices[i].color == color)
            members[count++] = choices[i].member;
    int status =
        team->home->ops->derive(team, members, count, team_tag(team, FOR_SPLIT, team->counts[TEAM_SPLITS]), part);
    free(members);
    return status;
}

/* The choices stand in the chain's own memory, which outlasts a run that is stuck. */
static int split(struct btl_team *team, struct choice own, struct btl_team **part)
{
    struct btl_chain *chain = NULL;
    team_begin_blocking(team, "split");
    int status = collective_create_chain(team, &chain);
    struct choice *choices = status < 0 ? NULL : chain_buffer(chain, (size_t)team->size * sizeof *choices);
    if (choices) {
        choices[team->rank] = own;
        status = collective_build(&chain, &(struct collective){ALLGATHER, choices, choices, .count = sizeof own});
    }
    if (choices && status == 0 && (status = collective_run_chain(&chain)) == 0) {
        team_count(team, TEAM_SPLITS);
        status = own.color < 0 ? 0 : derive(team, choices, own.color, part);
    }
    if (chain)
        chain_destroy(chain);
    return choices ? status : fail_memory();
}

int btl_team_split(btl_team *team, int color, int key, btl_team **part)
{
    REQUIRE_GIVEN(team);
    REQUIRE_GIVEN(part);
    *part = NULL;
    int status = home_may_block(team->home);
    return set_error(status < 0 ? status : split(team, (struct choice){color, key, team->rank}, part));
}
