/* What the collectives with a root, lists or shares refuse. */
#include "sweep.h"

#define INVALID(call, words) REFUSED(call, -EINVAL, words)

static void refuse_blocks(btl_team *team, struct btl_completion *done)
{
    char one[8] = {0}, all[16] = {0};
    INVALID(btl_gather(NULL, one, all, 8, 0, done), "team");
    INVALID(btl_gather(team, NULL, all, 8, 0, done), "NULL");
    INVALID(btl_gather(team, one, NULL, 8, me.rank, done), "NULL");
    INVALID(btl_gather(team, one, all, 8, 2, done), "no rank 2");
    INVALID(btl_gather(team, one, all, SIZE_MAX / 2, 0, done), "end of memory");
    INVALID(btl_scatter(NULL, all, one, 8, 0, done), "team");
    INVALID(btl_scatter(team, NULL, one, 8, me.rank, done), "NULL");
    INVALID(btl_scatter(team, all, NULL, 8, 0, done), "NULL");
    INVALID(btl_scatter(team, all, one, 8, -1, done), "no rank -1");
}

static void refuse_lists(btl_team *team, struct btl_completion *done)
{
    char one[8] = {0}, all[16] = {0};
    struct iovec list[] = {{all, 8}, {all + 8, 8}}, holed[] = {{all, 8}, {all + 8, 8}};
    holed[!me.rank].iov_base = NULL;
    INVALID(btl_gatherv(NULL, one, 8, list, 0, done), "team");
    INVALID(btl_gatherv(team, NULL, 8, list, 0, done), "NULL");
    INVALID(btl_gatherv(team, one, 8, NULL, me.rank, done), "NULL");
    INVALID(btl_gatherv(team, one, 7, list, me.rank, done), "differ");
    INVALID(btl_gatherv(team, one, 8, list, 2, done), "no rank 2");
    CHECK_EQ(btl_gatherv(team, one, 8, holed, me.rank, done), -EINVAL);
    INVALID(btl_scatterv(team, NULL, one, 8, me.rank, done), "NULL");
    INVALID(btl_scatterv(team, list, NULL, 8, 0, done), "NULL");
    INVALID(btl_scatterv(team, list, one, 7, me.rank, done), "differ");
    CHECK_EQ(btl_scatterv(team, holed, one, 8, me.rank, done), -EINVAL);
    INVALID(btl_allgather_into(NULL, one, list, done), "team");
    INVALID(btl_allgather_into(team, NULL, list, done), "NULL");
    INVALID(btl_allgather_into(team, one, NULL, done), "results");
    CHECK_EQ(btl_allgather_into(team, one, holed, done), -EINVAL);
}

static void refuse_shares(btl_team *team, struct btl_completion *done)
{
    double all[4] = {0}, share[2];
    size_t counts[] = {2, 2}, huge[] = {SIZE_MAX, 2};
    INVALID(btl_reduce_scatter(NULL, all, share, counts, BTL_DOUBLE, BTL_ADD, done), "team");
    INVALID(btl_reduce_scatter(team, NULL, share, counts, BTL_DOUBLE, BTL_ADD, done), "NULL");
    INVALID(btl_reduce_scatter(team, all, NULL, counts, BTL_DOUBLE, BTL_ADD, done), "NULL");
    INVALID(btl_reduce_scatter(team, all, share, NULL, BTL_DOUBLE, BTL_ADD, done), "counts");
    INVALID(btl_reduce_scatter(team, all, share, huge, BTL_DOUBLE, BTL_ADD, done), "end of memory");
    INVALID(btl_reduce_scatter(team, all, all + 2, counts, BTL_DOUBLE, BTL_ADD, done), "overlaps");
    INVALID(btl_reduce_scatter(team, all, share, counts, BTL_DOUBLE, BTL_SWAP, done), "no such reduction");
    CHECK_EQ(btl_reduce_scatter(team, all, share, counts, (enum btl_type)99, BTL_ADD, done), -EINVAL);
    INVALID(btl_reduce_scatter_by(team, all, share, counts, NULL, done), "reduction");
    INVALID(btl_reduce_scatter_by(team, all, share, counts, &(struct btl_reduction){.element_size = 8}, done),
            "reduction");
}

/* Only one rank errs at a time, so the collectives that follow show that it has sent and counted nothing. */
JOB_TEST(unit_collective_arguments, are_refused_and_leave_the_team_in_step, .seconds = 60)
{
    for (int form = 0; form < 4; form++) {
        struct btl_completion done = {0}, *completion = form / 2 ? &done : BTL_BLOCKING;
        if (me.rank == form % 2) {
            refuse_blocks(us.team, completion);
            refuse_lists(us.team, completion);
            refuse_shares(us.team, completion);
        }
        CHECK(btl_done(&done));
        try_attempt((struct attempt){us.team, ALLGATHER, 9, .has_completion = form / 2, .seed = form});
    }
}
