/* Each allocation fails in turn, in a job and in what is built on it. A rank that runs out of memory must leave the
 * other rank with an error, not a hang. */
#include "support/shortage.h"
#include <btl/collective.h>
#include <btl/window.h>

enum { COUNT = 20000 };

static int gather_out_of_band(const void *mine, void *all, size_t size, void *data)
{
    (void)data;
    allgather(mine, all, size);
    return 0;
}

static int join(btl_job **job)
{
    struct btl_options module = {.size = sizeof module, .params = (const char *[]){"job_timeout=10ms", NULL}};
    return btl_job_join(
        &(struct btl_job_options){sizeof(struct btl_job_options), &module, gather_out_of_band, NULL, me.rank, me.ranks},
        job);
}

/* The objects that a round must free, however far it came. */
struct belongings {
    btl_team *team;
    btl_window *window;
    btl_chain *chain;
    struct btl_completion completion;
};

static int use_job(btl_job *job, struct belongings *mine)
{
    static uint64_t ones[COUNT], sums[COUNT];
    struct btl_job_info info = {.size = sizeof info};
    struct btl_segment segment = {.size = 4096};
    int next = (me.rank + 1) % me.ranks;
    void *object;
    for (size_t i = 0; i < COUNT; i++)
        ones[i] = 1;
    MUST(btl_job_describe(job, &info));
    me.context = info.context;
    TRY(btl_job_send(job, next, ones, sizeof *ones));
    TRY(btl_job_receive(job, &next, sums, &(size_t){sizeof sums}, -1));
    TRY(btl_team_create(job, (int[]){0, 1}, me.ranks, &mine->team));
    TRY(btl_allreduce(mine->team, ones, sums, COUNT, BTL_UINT64, BTL_ADD, NULL));
    CHECK_EQ(sums[COUNT - 1], me.ranks);
    TRY(btl_allreduce_chain(mine->team, ones, sums, 1, BTL_UINT64, BTL_ADD, &mine->chain));
    TRY(btl_chain_start(mine->chain, &mine->completion));
    TRY(btl_wait(me.context, &mine->completion, -1));
    TRY(btl_window_create(mine->team, &segment, 1, &mine->window));
    TRY(btl_window_alloc(mine->window, sizeof *ones, 8, &object));
    TRY(btl_window_put(me.context, mine->window, next, 0, ones, sizeof *ones, NULL));
    return btl_window_quiet(me.context, mine->window, next);
}

static void leave(btl_job *job, struct belongings *mine)
{
    me.context = NULL;
    note_place(HERE);
    if (mine->window)
        btl_window_destroy(mine->window);
    if (mine->chain)
        MUST(btl_chain_destroy(mine->chain));
    if (mine->team)
        MUST(btl_team_destroy(mine->team));
    note_place(HERE);
    btl_job_leave(job);
}

RANKS_TEST(no_memory, in_a_job_of_one_gives_an_error_and_no_leak, BARE_PROCESS)
{
    btl_job *job;
    MUST(join(&job));
    MUST(btl_job_leave(job));
    for (struct shortage shortage = {0}; !shortage.over;) {
        struct belongings mine = {0};
        shortage_begin(&shortage);
        int status = join(&job);
        if (status == 0) {
            status = use_job(job, &mine);
            leave(job, &mine);
        }
        shortage_end(&shortage, status);
    }
}

RANKS_TEST(slow_no_memory, at_one_rank_of_two_hangs_neither, .start = START_BARE, .seconds = 90)
{
    for (struct shortage shortage = {0}; !shortage.over; broadcast(0, &shortage, sizeof shortage)) {
        struct belongings mine = {0};
        btl_job *job;
        MUST(join(&job));
        if (me.rank == 0)
            shortage_begin(&shortage);
        int status = use_job(job, &mine);
        leave(job, &mine);
        if (me.rank == 0)
            shortage_end(&shortage, status);
    }
}

RANKS_TEST(no_memory, a_collective_that_could_not_be_built_can_be_tried_again, .start = START_BARE)
{
    btl_job *job;
    btl_chain *chain;
    struct btl_completion done = {0};
    struct btl_job_info info = {.size = sizeof info};
    MUST(join(&job));
    MUST(btl_job_describe(job, &info));
    if (me.rank == 0) {
        struct shortage shortage = {0};
        shortage_begin(&shortage);
        int status = btl_barrier_chain(info.team, &chain);
        shortage_end(&shortage, status);
        CHECK_EQ(status, -ENOMEM);
    }
    MUST(btl_barrier_chain(info.team, &chain));
    MUST(btl_chain_start(chain, &done));
    MUST(btl_wait(info.context, &done, -1));
    leave(job, &(struct belongings){.chain = chain});
}
