#include "waits.h"
#include "chains.h"

enum { CHAIN_TAG = 77 };

static void (*job_body)(void);

btl_window *new_word_window(void)
{
    btl_window *window;
    MUST(btl_window_create(us.team, &(struct btl_segment){NULL, sizeof(uint64_t)}, 1, &window));
    return window;
}

static int wait_in_chain(int rank)
{
    struct btl_completion done = {0};
    btl_chain *chain = new_chain(CHAIN_TAG);
    MUST(btl_chain_wait(chain, rank, NULL, 1));
    int status = btl_chain_start(chain, &done);
    if (status == 0)
        status = FINISH(&done);
    MUST(btl_chain_destroy(chain));
    return status;
}

int wait_in(enum wait wait, int rank, btl_window *window, int timeout_ms)
{
    uint64_t word = 0;
    switch (wait) {
    case IN_BARRIER:
        return btl_barrier(us.team, BTL_BLOCKING);
    case IN_ALLREDUCE:
        return btl_allreduce(us.team, &word, &word, 1, BTL_UINT64, BTL_ADD, BTL_BLOCKING);
    case IN_CHAIN:
        return wait_in_chain(rank);
    case IN_RECEIVE:
        return btl_job_receive(us.job, &rank, &word, &(size_t){sizeof word}, timeout_ms);
    case IN_ANY_RECEIVE:
        return btl_job_receive(us.job, &(int){BTL_ANY_RANK}, &word, &(size_t){sizeof word}, timeout_ms);
    default:
        return btl_window_wait_until(me.context, window, btl_window_pointer(me.context, window, me.rank, 0), BTL_UINT64,
                                     BTL_NE, &word, timeout_ms);
    }
}

static void join_and_run(void)
{
    run_in_job(job_body);
}

void run_job_on_hosts(const struct network *network, void (*body)(void), const struct plan *plan)
{
    struct plan bare = *plan;
    bare.start = START_BARE;
    job_body = body;
    run_on_hosts(network, join_and_run, &bare);
}
