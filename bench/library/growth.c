/* How the time grows with ten times as many of each thing that a program can have many of. Two ranks on one host.
 * An argument keeps only the rows whose names contain it. */
#include "ranks.h"
#include <btl/window.h>
#include <stdbool.h>
#include <string.h>

enum { FEW = 2000, MANY = 10 * FEW, WORD = 8, TRIES = 3 };
enum { FEW_WAITING = 10, MANY_WAITING = 100000, MATCHES = 100000 };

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

static void post_tag(bool sends, uint64_t tag, struct btl_completion *done)
{
    btl_endpoint *self = btl_self(job.module);
    check(sends ? btl_tag_send(job.context, self, tag, words, WORD, BTL_TAG_AT_ONCE, done)
                : btl_tag_receive(job.context, self, tag, BTL_TAG_EXACT, words + 1, WORD, NULL, 0, done));
}

/* Returns the seconds for one message to the rank itself, while `count` receives or messages wait under other tags.
 * Those messages are synchronous, so that they leave the budget to the ones that are timed. */
static double match_among(int count, bool unexpected)
{
    struct btl_completion waiting = {0}, done = {0};
    double least = 0;
    for (int tag = 0; tag < count; tag++)
        if (unexpected)
            check(btl_tag_send(job.context, btl_self(job.module), (uint64_t)tag, NULL, 0, BTL_TAG_SYNC, &waiting));
        else
            post_tag(false, (uint64_t)tag, &waiting);
    for (int i = 0; i < TRIES; i++) {
        double start = now();
        for (uint64_t tag = MANY_WAITING; tag < MANY_WAITING + MATCHES; tag++) {
            post_tag(unexpected, tag, &done);
            while (unexpected && !btl_tag_probe(job.context, NULL, tag, BTL_TAG_EXACT, NULL, NULL))
                check(btl_progress(job.context));
            post_tag(!unexpected, tag, &done);
            check(btl_wait(job.context, &done, -1));
        }
        double took = now() - start;
        least = i == 0 || took < least ? took : least;
    }
    for (int tag = 0; tag < count; tag++)
        post_tag(!unexpected, (uint64_t)tag, &waiting);
    check(btl_wait(job.context, &waiting, -1));
    return least / MATCHES;
}

static void print_matching(const char *wanted)
{
    static const char *const names[] = {"posted receives", "unexpected messages"};
    printf("%-24s %8d %8d %6s\n", "ns for a match among", FEW_WAITING, MANY_WAITING, "times");
    for (int unexpected = 0; unexpected < 2; unexpected++) {
        if (!strstr(names[unexpected], wanted))
            continue;
        double few = match_among(FEW_WAITING, unexpected), many = match_among(MANY_WAITING, unexpected);
        printf("%-24s %8.0f %8.0f %6.1f\n", names[unexpected], few * 1e9, many * 1e9, many / few);
    }
}

int main(int count, char **arguments)
{
    const char *wanted = count > 1 ? arguments[1] : "";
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
        if (!strstr(things[i].name, wanted))
            continue;
        double few = least_time(things[i].work, FEW), many = least_time(things[i].work, MANY);
        if (rank == 0)
            printf("%-24s %8.2f %8.2f %6.1f\n", things[i].name, few * 1e3, many * 1e3, many / few);
        fflush(stdout);
    }
    if (rank == 0)
        print_matching(wanted);
    check(btl_window_destroy(window));
    check(btl_job_leave(joined));
    return ranks_end();
}
