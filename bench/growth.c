/* How the time grows with ten times as many of each thing that a program can have many of. Two ranks on one host. */
#include "ranks.h"
#include <btl/window.h>

enum { FEW = 2000, MANY = 10 * FEW, WORD = 8, TRIES = 3 };

static btl_job *joined;
static struct btl_job_info job;
static uint64_t words[MANY];

static void add_transfer(btl_chain *chain, int index)
{
    struct iovec word = {&words[index], WORD};
    check(rank == 0 ? btl_chain_send(chain, 1, &word, 1) : btl_chain_wait(chain, 0, &word, 1));
}

/* Each calc must find out whether one of the sends before it still reads its result. */
static void tasks_of_a_chain(int count)
{
    static uint64_t sum;
    struct btl_completion done = {0};
    btl_chain *chain;
    check(btl_chain_create(job.team, 0, &chain));
    for (int i = 0; i < count; i++) {
        add_transfer(chain, i);
        check(btl_chain_calc(chain, &(struct btl_calc){BTL_ADD, BTL_UINT64, 1, &sum, &sum, &words[i]}));
    }
    check(btl_chain_start(chain, &done));
    check(btl_wait(job.context, &done, -1));
    check(btl_chain_destroy(chain));
}

/* The ranks start them in opposite orders, so that no arrival meets the oldest wait. */
static void chains_at_once(int count)
{
    static btl_chain *chains[MANY];
    struct btl_completion done = {0};
    for (int i = 0; i < count; i++) {
        int tag = rank == 0 ? i : count - 1 - i;
        check(btl_chain_create(job.team, (uint32_t)tag, &chains[i]));
        add_transfer(chains[i], tag);
        check(btl_chain_start(chains[i], &done));
    }
    check(btl_wait(job.context, &done, -1));
    for (int i = 0; i < count; i++)
        check(btl_chain_destroy(chains[i]));
}

static void teams(int count)
{
    static btl_team *made[MANY];
    for (int i = 0; i < count; i++) {
        check(btl_team_create(joined, (int[]){i % 2, 1 - i % 2}, 2, &made[i]));
        check(btl_barrier(made[i], NULL));
    }
    for (int i = 0; i < count; i++)
        check(btl_team_destroy(made[i]));
}

/* Every other one is freed first, which leaves the most holes. */
static void allocations_of_a_module(int count)
{
    static btl_region *regions[MANY];
    void *memory;
    for (int i = 0; i < count; i++)
        check(btl_allocate(job.module, WORD, BTL_READ, &memory, &regions[i]));
    for (int first = 0; first < 2; first++)
        for (int i = first; i < count; i += 2)
            check(btl_deregister(regions[i]));
}

static btl_window *window;

static void allocations_of_a_window(int count)
{
    static void *objects[MANY];
    for (int i = 0; i < count; i++)
        check(btl_window_alloc(window, WORD, 0, &objects[i]));
    for (int first = 0; first < 2; first++)
        for (int i = first; i < count; i += 2)
            check(btl_window_free(window, objects[i]));
}

static double least_time(void (*work)(int count), int count)
{
    double least = 0;
    for (int i = 0; i < TRIES; i++) {
        check(btl_barrier(job.team, NULL));
        double start = now();
        work(count);
        check(btl_barrier(job.team, NULL));
        double took = now() - start;
        least = i == 0 || took < least ? took : least;
    }
    return least;
}

int main(void)
{
    static const struct {
        const char *name;
        void (*work)(int count);
    } things[] = {{"tasks of a chain", tasks_of_a_chain},
                  {"chains at once", chains_at_once},
                  {"teams", teams},
                  {"allocations of a module", allocations_of_a_module},
                  {"allocations of a window", allocations_of_a_window}};
    ranks_fork(2);
    use_cores(rank, 1);
    joined = join(NULL, &job);
    check(btl_window_create(job.team, &(struct btl_segment){NULL, (size_t)MANY * 64}, 1, &window));
    if (rank == 0)
        printf("%-24s %8d %8d %6s\n", "ms for", FEW, MANY, "times");
    for (size_t i = 0; i < sizeof things / sizeof *things; i++) {
        double few = least_time(things[i].work, FEW), many = least_time(things[i].work, MANY);
        if (rank == 0)
            printf("%-24s %8.2f %8.2f %6.1f\n", things[i].name, few * 1e3, many * 1e3, many / few);
        fflush(stdout);
    }
    check(btl_window_destroy(window));
    check(btl_job_leave(joined));
    return ranks_end();
}
