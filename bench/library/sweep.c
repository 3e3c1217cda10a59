/* The time of one transfer at each size from 1 byte to 64 MiB, through each of the library's calls. A message takes
 * half of a round trip, and a put or get its flush too. Prints "call_size value us" lines. */
#include "ranks.h"
#include <btl/tag.h>

enum { LARGEST = 64 << 20, TAG = 1, TRIALS = 5 };
#define TRIAL_SECONDS 0.002

static struct btl_job_info job;
static btl_endpoint *peer;
static char *source, *sink;
static unsigned long arrived, awaited;
static struct btl_completion fetched;
static struct target {
    uint64_t address;
    char key[BTL_MAX_KEY_SIZE];
} targets[2];

static void take(const struct btl_message *message, void *unused)
{
    (void)unused;
    if (message->payload)
        check(btl_fetch(message->payload, sink, message->size, &fetched));
    else
        memcpy(sink, message->data, message->size);
    arrived++;
}

static void send_any(size_t size)
{
    struct btl_completion sent = {0};
    for (int sender = 0; sender < 2; sender++) {
        if (sender == rank) {
            check(btl_send_any(job.context, peer, TAG, NULL, 0, source, size, BTL_LOCAL | BTL_QUEUE, &sent));
            continue;
        }
        for (awaited++; arrived < awaited || !btl_done(&fetched);)
            check(btl_progress(job.context));
    }
    check(btl_wait(job.context, &sent, -1));
}

static void tagged(size_t size)
{
    for (int sender = 0; sender < 2; sender++)
        check(sender == rank ? btl_tag_send(job.context, peer, TAG, source, size, BTL_LOCAL, NULL)
                             : btl_tag_receive(job.context, peer, TAG, UINT64_MAX, sink, size, NULL, 0, NULL));
}

static void put(size_t size)
{
    check(btl_put(job.context, peer, source, size, targets[1].address, targets[1].key, 0, NULL));
    check(btl_flush(job.context, peer));
}

static void get(size_t size)
{
    check(btl_get(job.context, peer, sink, size, targets[1].address, targets[1].key, 0, NULL));
    check(btl_flush(job.context, peer));
}

static const struct call {
    const char *name;
    void (*run)(size_t size);
    int sides; /* that make the call */
} calls[] = {{"send_any", send_any, 2}, {"tagged", tagged, 2}, {"put", put, 1}, {"get", get, 1}};

static double time_of(const struct call *call, size_t size, long count)
{
    double start = now();
    for (long i = 0; i < count && rank < call->sides; i++)
        call->run(size);
    double seconds = now() - start;
    check(btl_broadcast(job.team, &seconds, sizeof seconds, 0, BTL_BLOCKING));
    return seconds;
}

static void measure(const struct call *call, size_t size)
{
    long count = 1;
    double best;
    time_of(call, size, 1);
    while ((best = time_of(call, size, count)) < TRIAL_SECONDS)
        count *= 2;
    for (int trial = 1; trial < TRIALS; trial++) {
        double seconds = time_of(call, size, count);
        best = seconds < best ? seconds : best;
    }
    if (rank == 0)
        printf("%s_%zu %g us\n", call->name, size, best / (double)(count * call->sides) * 1e6);
}

int main(void)
{
    struct target mine;
    btl_region *region;
    ranks_fork(2);
    use_cores(rank, 1);
    require((source = malloc(LARGEST)) && (sink = malloc(LARGEST)), "malloc");
    memset(source, 1, LARGEST);
    memset(sink, 2, LARGEST);
    btl_job *joined = join(NULL, &job);
    check(btl_set_announce_handler(job.module, TAG, take, NULL));
    check(btl_job_endpoint(joined, !rank, &peer));
    check(btl_register(job.module, sink, LARGEST, BTL_READ | BTL_WRITE, &region));
    check(btl_region_key(region, mine.key));
    mine.address = (uintptr_t)sink;
    gather(&mine, targets, sizeof mine, NULL);
    /* A size just past a power of two is also past most of the library's thresholds. */
    for (const struct call *call = calls; call < calls + sizeof calls / sizeof *calls; call++) {
        for (size_t size = 1; size <= LARGEST; size *= 2) {
            measure(call, size);
            if (size >= 64 && size < LARGEST)
                measure(call, size + size / 8);
        }
    }
    check(btl_job_leave(joined));
    return ranks_end();
}
