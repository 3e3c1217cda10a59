/* btl_check: a seeded random mix of every operation, all to all, verified against a model. */
#include "check.h"
#include "common/launch.h"
#include "common/text.h"
#include <getopt.h>
#include <pthread.h>
#include <stdlib.h>
#include <time.h>

static const char usage[] =
    "usage: btl_check [-p PROVIDER] [-n PROCS] [--seconds S] [--seed N] [--threads N] [--report FILE]\n"
    "\n"
    "Checks the library's promises on a provider, with a random mix of every operation between all processes.\n"
    "Run it under mpirun, mpiexec or srun to check a cluster. By itself it starts processes on this host.\n"
    "\n"
    "  -p, --provider NAME  the libfabric provider; with none, peers on one host take the local link\n"
    "  -n, --procs N        how many processes to start when there is no launcher (2)\n"
    "      --seconds S      how long to go on; there is always one whole round (5)\n"
    "      --seed N         repeats the operations of an earlier run, though not their timing (from the clock)\n"
    "      --threads N      threads in each process, up to 16 (1)\n"
    "      --report FILE    also writes rank 0's versions, hardware and settings, and the results, for a bug report;\n"
    "                       keys and tokens are left out\n"
    "      --version        prints the version\n"
    "  -h, --help           prints this\n"
    "\n"
    "BTL_* variables apply as in any program. The exit status is 0 if all is well, 1 if not, and 2 for bad usage.\n";

enum { MAX_PROCS = 1024 };

enum exercise { MESSAGES, PUT, GET, FENCE, NOTIFY_OR_PUT_ALL, ATOMICS, COUNTING, EXERCISES };

struct run run;
static double seconds = 5;
static atomic_bool stopping;
static atomic_int helpers_running;

static void read_options(int count, char **words, struct launch *launch)
{
    static const struct option options[] = {{"provider", required_argument, NULL, 'p'},
                                            {"procs", required_argument, NULL, 'n'},
                                            {"seconds", required_argument, NULL, 's'},
                                            {"seed", required_argument, NULL, 'r'},
                                            {"threads", required_argument, NULL, 't'},
                                            {"report", required_argument, NULL, 'f'},
                                            {"version", no_argument, NULL, 'V'},
                                            {"help", no_argument, NULL, 'h'},
                                            {0}};
    const char *report = NULL;
    char *end;
    for (int option; (option = getopt_long(count, words, ":p:n:h", options, NULL)) != -1;) {
        switch (option) {
        case 'p':
            launch->provider = optarg;
            break;
        case 'n':
            launch->procs = (int)tool_number("-n", optarg, 1, MAX_PROCS);
            break;
        case 's':
            seconds = strtod(optarg, &end);
            if (end == optarg || *end || !(seconds >= 0))
                tool_misuse("--seconds is \"%s\", but takes a number from 0", optarg);
            break;
        case 'r':
            run.seed = tool_number("--seed", optarg, 0, UINT64_MAX);
            break;
        case 't':
            run.threads = (int)tool_number("--threads", optarg, 1, MAX_THREADS);
            break;
        case 'f':
            report = optarg;
            break;
        case 'V':
            tool_show_version();
        case 'h':
            fputs(usage, stdout);
            exit(EXIT_SUCCESS);
        default:
            tool_refuse_option(words);
        }
    }
    if (optind < count)
        tool_misuse("\"%s\" is not an option", words[optind]);
    file_request(report, launch->provider);
}

static void exercise(struct worker *worker, enum exercise which, enum memory memory, uint64_t round)
{
    switch (which) {
    case MESSAGES:
        exercise_messages(worker);
        break;
    case PUT:
        exercise_put(worker, memory);
        break;
    case GET:
        exercise_get(worker, memory);
        break;
    case FENCE:
        exercise_fence(worker, memory);
        break;
    case NOTIFY_OR_PUT_ALL:
        (memory < WINDOW_ALLOCATED ? exercise_notify : exercise_put_all)(worker, memory);
        break;
    case ATOMICS:
        exercise_atomics(worker, memory);
        break;
    default:
        exercise_counters(worker, memory, (int)(round % (uint64_t)run.info.ranks));
    }
}

/* Runs every exercise on every kind of memory, in a shuffled order. */
static void play_round(struct worker *worker, uint64_t round)
{
    int deck[EXERCISES * MEMORIES];
    shuffle(&worker->random, deck, COUNT_OF(deck));
    for (size_t i = 0; i < COUNT_OF(deck); i++)
        exercise(worker, (enum exercise)(deck[i] / MEMORIES), (enum memory)(deck[i] % MEMORIES), round);
    exercise_handlers(worker);
    messages_flush(worker);
}

static void worker_start(struct worker *worker)
{
    worker->context = btl_context_current(run.info.module);
    if (!worker->context)
        fail("%s", btl_last_error());
    worker->random = mix(run.seed, stream_of(run.info.rank, worker->index));
    worker->model = allocate(1, run.slice_size);
    worker->buffer = allocate(1, run.slice_size);
}

static void worker_finish(struct worker *worker)
{
    free(worker->model);
    free(worker->buffer);
}

static void *help(void *index)
{
    struct worker worker = {.index = (int)(intptr_t)index};
    worker_start(&worker);
    for (uint64_t round = 0; round == 0 || !stopping; round++)
        play_round(&worker, round);
    worker_finish(&worker);
    helpers_running--;
    return NULL;
}

/* Runs a rank's first worker. The first workers of all ranks keep in step, because they do the collective exercises.
 * Rank 0's clock ends the run. */
static void lead(struct worker *worker)
{
    uint64_t shared = mix(run.seed, UINT64_MAX), over = 0;
    double start = now(), interval = seconds > 100 ? 10 : 1, shown = 0;
    for (uint64_t round = 0; !over; round++) {
        play_round(worker, round);
        exercise_signal(worker, &shared);
        exercise_tags(&shared);
        exercise_chain(worker, &shared);
        exercise_collectives(worker, &shared);
        double elapsed = now() - start;
        over = run.info.rank == 0 && elapsed >= seconds;
        add_up(&over, 1);
        if (run.info.rank == 0 && (over || elapsed >= shown + interval)) {
            report_progress(elapsed, round + 1);
            shown = elapsed;
        }
    }
}

static void play(struct worker *worker)
{
    pthread_t helpers[MAX_THREADS] = {0};
    helpers_running = run.threads - 1;
    for (int index = 1; index < run.threads; index++)
        if (pthread_create(&helpers[index], NULL, help, (void *)(intptr_t)index) != 0)
            fail("cannot start a thread");
    lead(worker);
    stopping = true;
    begin(DELIVERY, "ending the run");
    AWAIT(worker->context, helpers_running == 0, "the other threads");
    for (int index = 1; index < run.threads; index++)
        pthread_join(helpers[index], NULL);
}

static void set_up(struct worker *worker)
{
    run.attributes.size = sizeof run.attributes;
    must(btl_get_attributes(run.info.module, &run.attributes));
    run.endpoints = allocate((size_t)run.info.ranks, sizeof *run.endpoints);
    for (int rank = 0; rank < run.info.ranks; rank++)
        must(btl_job_endpoint(run.job, rank, &run.endpoints[rank]));
    report_start();
    messages_start();
    atomics_start();
    handlers_start();
    strangers_start();

    /* Under a launcher each rank has taken a default seed from its own clock, so all adopt rank 0's. */
    uint64_t seed = run.info.rank == 0 ? run.seed : 0;
    add_up(&seed, 1);
    run.seed = seed;
    memory_start();
    worker_start(worker);
    meet();
}

static void print_heading(struct worker *worker)
{
    const char *link = btl_link_name(worker->context, run.endpoints[neighbour(1)]);
    say("btl_check: %d x %d threads on %s (%s, libfabric %u.%u), %s link to the next rank, sizes up to %zu, "
        "seed %llu\n",
        run.info.ranks, run.threads, run.attributes.provider, run.attributes.domain, run.attributes.fabric_major,
        run.attributes.fabric_minor, link ? link : "no", run.slice_size, (unsigned long long)run.seed);
}

int main(int count, char **words)
{
    struct launch launch = {.procs = 2};
    run.seed = (uint64_t)time(NULL);
    run.threads = 1;
    read_options(count, words, &launch);
    launch.one_thread = run.threads == 1;
    tool_launch(&launch, &run.info, &run.job);
    file_begin();

    struct worker worker = {0};
    set_up(&worker);
    if (run.info.rank == 0)
        print_heading(&worker);

    exercise_strangers(&worker);
    report_kept(1 << STRANGERS | 1 << BOUNDS);
    play(&worker);
    messages_audit(&worker);
    atomics_audit();
    exercise_misuse(&worker);
    verify_signals();
    meet();
    memory_finish();
    report_kept((1 << PROMISES) - 1);
    worker_finish(&worker);
    int status = report_verdict(tool_finish(run.job, EXIT_SUCCESS));
    file_end();
    return status;
}
