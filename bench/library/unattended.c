/* What the background thread gives and costs. Rank 0 asks, and rank 1 is the target; each has one core.
 *   answer     a fetch-add by record, at a target that makes one progress call and then computes for 5 ms
 *   polling    half a round trip between two ranks that poll, with the thread off and on; the best of five
 *   server     the target's share of its core at 1,000 requests a second, asleep in btl_wait or on the descriptor
 *   idle       how often the target's threads wake with nothing to do
 * BTL_PROVIDER chooses the link. */
#include "ranks.h"
#include <poll.h>
#include <sys/resource.h>

enum { TAG = 1, ANSWERS = 300, STEPS = 50000, PAIRS = 5, REQUESTS = 1000 };

static struct btl_job_info job;
static btl_endpoint *peer;
static int arrived;

static void on_message(const struct btl_message *message, void *unused)
{
    (void)message;
    (void)unused;
    arrived++;
}

static btl_job *begin(const char *param)
{
    btl_job *joined = join((const char *[]){param, NULL}, &job);
    check(btl_job_endpoint(joined, !rank, &peer));
    check(btl_set_handler(job.module, TAG, on_message, NULL));
    check(btl_barrier(job.team, BTL_BLOCKING));
    return joined;
}

static void pingpong(void)
{
    if (rank == 0)
        check(btl_send(job.context, peer, TAG, "8 bytes", 8, 0));
    while (!arrived)
        check(btl_progress(job.context));
    arrived--;
    if (rank == 1)
        check(btl_send(job.context, peer, TAG, "8 bytes", 8, 0));
}

static void time_polling(void)
{
    double times[2][PAIRS];
    for (int i = 0; i < 2 * PAIRS; i++) {
        btl_job *joined = begin(i % 2 ? "progress_thread=on" : "progress_thread=off");
        times[i % 2][i / 2] = median_step(pingpong, STEPS) / 2 * 1e6;
        check(btl_job_leave(joined));
    }
    for (int on = 0; on < 2; on++) {
        qsort(times[on], PAIRS, sizeof(double), ascending);
        report(on ? "polling_thread_on" : "polling_thread_off", times[on][0], "us");
    }
}

static void time_answers(void)
{
    static _Atomic uint64_t word;
    char keys[2][BTL_MAX_KEY_SIZE], key[BTL_MAX_KEY_SIZE];
    double times[ANSWERS];
    btl_region *region;
    check(btl_register(job.module, &word, sizeof word, BTL_ATOMIC | BTL_REVOCABLE, &region));
    check(btl_region_key(region, key));
    gather(key, keys, sizeof key, NULL);
    while (rank == 1 && word < ANSWERS) {
        check(btl_progress(job.context));
        for (double end = now() + 5e-3; now() < end;)
            continue;
    }
    for (int i = 0; rank == 0 && i < ANSWERS; i++) {
        struct btl_completion done = {0};
        uint64_t before;
        usleep(1000 + (unsigned)i * 7 % 1000);
        double start = now();
        check(btl_atomic(job.context, peer, BTL_ADD, BTL_UINT64, &(uint64_t){1}, &before, (uintptr_t)&word, keys[1], 0,
                         &done));
        check(btl_wait(job.context, &done, -1));
        times[i] = (now() - start) * 1e6;
    }
    meet();
    if (rank == 0) {
        qsort(times, ANSWERS, sizeof *times, ascending);
        report("answer_median", times[ANSWERS / 2], "us");
        report("answer_99_percent", times[ANSWERS * 99 / 100], "us");
    }
    check(btl_deregister(region));
}

static double processor_time(void)
{
    struct timespec time;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void report_the_targets(const char *name, double value, const char *unit)
{
    double both[2];
    gather(&value, both, sizeof value, NULL);
    report(name, both[1], unit);
}

static void sleep_once(int on_descriptor)
{
    if (!on_descriptor)
        check(btl_wait(job.context, NULL, -1));
    else if (btl_arm(job.context) == 0)
        poll(&(struct pollfd){.fd = btl_descriptor(job.context), .events = POLLIN}, 1, -1);
    check(btl_progress(job.context));
}

static void time_server(const char *name, int on_descriptor)
{
    double start = now(), used = processor_time();
    for (int i = 0; rank == 0 && i < REQUESTS; i++) {
        usleep(940);
        pingpong();
    }
    for (int i = 0; rank == 1 && i < REQUESTS; i++) {
        while (!arrived)
            sleep_once(on_descriptor);
        pingpong();
    }
    report_the_targets(name, (processor_time() - used) / (now() - start) * 100, "%");
}

static void count_idle_wakes(void)
{
    struct rusage before, after;
    btl_wait(job.context, NULL, 500);
    getrusage(RUSAGE_SELF, &before);
    double start = now();
    while (now() < start + 2)
        btl_wait(job.context, NULL, 2000);
    getrusage(RUSAGE_SELF, &after);
    report_the_targets("idle_wakes", (double)(after.ru_nvcsw - before.ru_nvcsw) / (now() - start), "/s");
}

int main(void)
{
    ranks_fork(2);
    use_cores(rank, 1);
    time_polling();
    btl_job *joined = begin(NULL);
    time_answers();
    time_server("server_in_wait", 0);
    time_server("server_on_descriptor", 1);
    count_idle_wakes();
    check(btl_job_leave(joined));
    return ranks_end();
}
