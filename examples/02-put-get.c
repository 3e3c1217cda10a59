/* Each rank opens some memory to its left neighbour, which puts into it, adds to it, and gets it back.
 * Run it alone, or under a launcher: mpirun -np 4 ./02-put-get */
#include <btl/btl.h>
#include <btl/job.h>
#include <stdio.h>
#include <stdlib.h>

/* All that a peer needs in order to reach a region. */
struct card {
    uint64_t address;
    char key[BTL_MAX_KEY_SIZE];
};

static void check(int result)
{
    if (result < 0) {
        fprintf(stderr, "%s\n", btl_last_error());
        exit(1);
    }
}

/* A call that returns -EAGAIN has done nothing: make progress, and try it again. */
#define POST(context, call)                  \
    do {                                     \
        int result;                          \
        while ((result = (call)) == -EAGAIN) \
            check(btl_progress(context));    \
        check(result);                       \
    } while (0)

int main(void)
{
    btl_job *job;
    struct btl_job_info me = {.size = sizeof me};
    check(btl_job_join(NULL, &job));
    check(btl_job_describe(job, &me));
    int left = (me.rank + me.ranks - 1) % me.ranks, right = (me.rank + 1) % me.ranks;

    static uint64_t word;
    btl_region *region;
    struct card mine = {.address = (uintptr_t)&word}, theirs;
    size_t size = sizeof theirs;
    check(btl_register(me.module, &word, sizeof word, BTL_READ | BTL_WRITE | BTL_ATOMIC_64, &region));
    check(btl_region_key(region, mine.key));
    check(btl_job_send(job, left, &mine, sizeof mine));
    check(btl_job_receive(job, &right, &theirs, &size, -1));

    btl_endpoint *peer;
    btl_context *context = btl_context_current(me.module);
    struct btl_completion got = {0};
    uint64_t forty = 40, two = 2, answer = 0;
    check(btl_job_endpoint(job, right, &peer));
    POST(context, btl_put(context, peer, &forty, sizeof forty, theirs.address, theirs.key, 0, NULL));
    POST(context, btl_fence(context, peer));
    POST(context, btl_atomic(context, peer, BTL_ADD, BTL_UINT64, &two, NULL, theirs.address, theirs.key, 0, NULL));
    check(btl_flush(context, peer));
    POST(context, btl_get(context, peer, &answer, sizeof answer, theirs.address, theirs.key, 0, &got));
    check(btl_wait(context, &got, -1));
    printf("rank %d read %d from rank %d\n", me.rank, (int)answer, right);

    /* Leaving waits for the other ranks, and then releases the region. */
    check(btl_job_leave(job));
    return answer != 42;
}
