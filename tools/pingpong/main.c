/* Starting the processes and threads, and printing the rows. */
#include "common/cores.h"
#include "common/text.h"
#include "pingpong/pingpong.h"
#include <btl/collective.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const struct exercise *const exercises[] = {&send_exercise, &tag_exercise,     &put_exercise,      &get_exercise,
                                                   &fadd_exercise, &barrier_exercise, &allreduce_exercise};

static struct options options;
static struct bench bench;
static struct btl_attributes attributes = {.size = sizeof attributes};
static struct timing timings[MOST_THREADS];
static pthread_barrier_t in_step;
static const char *link_name;

static void print_heading(void)
{
    const struct plan *plan = &bench.plan;
    printf("# %s, link %s, provider %s on %s (libfabric %u.%u), window %" PRIu64 ", %u thread%s%s\n",
           op_names[plan->op], link_name, attributes.provider, attributes.domain, attributes.fabric_major,
           attributes.fabric_minor, plan->window, plan->threads, plan->threads > 1 ? "s" : "",
           plan->check ? ", checked" : "");
    printf("%12s %12s %12s %12s %12s\n", "bytes", "median us", "p99 us", "million/s", "GB/s");
}

static void print_row(btl_context *context, size_t size)
{
    const struct plan *plan = &bench.plan;
    double trips = is_two_sided(plan) && plan->window == 1 ? 2 : 1, median = 0, p99 = 0, rate = 0;
    for (size_t i = 0; i < plan->threads; i++) {
        median += timings[i].median / trips / plan->threads * 1e6;
        p99 = timings[i].p99 / trips * 1e6 > p99 ? timings[i].p99 / trips * 1e6 : p99;
        rate += (double)plan->window * trips / timings[i].median;
    }
    if (options.json) {
        printf("{\"op\":\"%s\",", op_names[plan->op]);
        json_field("provider", attributes.provider);
        printf(",\"link\":\"%s\",\"size\":%zu,\"window\":%" PRIu64
               ",\"threads\":%u,\"latency_us\":%.6g,\"p99_us\":%.6g,"
               "\"million_per_s\":%.6g,\"gb_per_s\":%.6g,",
               link_name, size, plan->window, plan->threads, median, p99, rate / 1e6, rate * (double)size / 1e9);
        print_rails(context, bench.peer, true);
        puts("}");
    } else {
        printf("%12zu %12.3f %12.3f %12.3f %12.3f\n", size, median, p99, rate / 1e6, rate * (double)size / 1e9);
        if (size == plan->most_size)
            print_rails(context, bench.peer, false);
    }
    fflush(stdout);
}

static size_t next_size(size_t size)
{
    size_t doubled = size ? 2 * size : 1;
    return size < bench.plan.most_size && doubled > bench.plan.most_size ? bench.plan.most_size : doubled;
}

static btl_context *take_context(size_t index)
{
    btl_context *context = (bench.plan.op == OP_TAG ? btl_tag_context : btl_context_current)(bench.info.module);
    if (!context)
        tool_fail("%s", btl_last_error());
    if (options.plan.threads > 1)
        tool_pin(bench.info.rank * (int)options.plan.threads + (int)index);
    return context;
}

static void *drive(void *argument)
{
    struct lane *lane = argument;
    lane->context = take_context(lane->index);
    tool_check(btl_expect(lane->context, bench.peer, !is_collective(&bench.plan)));
    for (size_t size = bench.plan.least_size; size <= bench.plan.most_size; size = next_size(size)) {
        pthread_barrier_wait(&in_step);
        lane->size = size;
        timings[lane->index] = measure(lane, exercises[bench.plan.op]);
        tool_check(btl_flush(lane->context, NULL));
        pthread_barrier_wait(&in_step);
        if (lane->index == 0 && bench.info.rank == bench.driver)
            print_row(lane->context, size);
    }
    tool_check(btl_expect(lane->context, bench.peer, 0));
    return NULL;
}

static void *serve(void *argument)
{
    const struct lane *lane = argument;
    btl_context *context = take_context(lane->index);
    tool_check(btl_expect(context, bench.peer, 1));
    while (!atomic_load_explicit(&bench.done, memory_order_relaxed)) {
        /* The wait has a time limit, because another thread may be the one that receives the message to stop. */
        int result = bench.plan.sleeps ? btl_wait(context, NULL, 100) : btl_progress(context);
        tool_check(result == -ETIME ? 0 : result);
    }
    tool_check(btl_expect(context, bench.peer, 0));
    return NULL;
}

static void on_done(const struct btl_message *message, void *unused)
{
    (void)message;
    (void)unused;
    atomic_store(&bench.done, true);
}

static void run_threads(void *(*body)(void *), unsigned count)
{
    pthread_t threads[MOST_THREADS];
    pthread_barrier_init(&in_step, NULL, count);
    for (unsigned i = 1; i < count; i++)
        if (pthread_create(&threads[i], NULL, body, &bench.lanes[i]) != 0)
            tool_fail("thread %u cannot start", i);
    body(&bench.lanes[0]);
    for (unsigned i = 1; i < count; i++)
        pthread_join(threads[i], NULL);
    pthread_barrier_destroy(&in_step);
}

static char *touched_buffer(bool wanted)
{
    char *buffer = wanted ? aligned_alloc(4096, bench.lane_bytes) : NULL;
    if (wanted && !buffer)
        tool_fail("no memory for %zu bytes; lower --size or --window", bench.lane_bytes);
    return wanted ? memset(buffer, 1, bench.lane_bytes) : NULL;
}

static void open_lanes(void)
{
    const struct plan *plan = &bench.plan;
    size_t bytes = 1;
    for (size_t size = plan->least_size; size <= plan->most_size; size = next_size(size))
        bytes = size * slots_for(plan, size) > bytes ? size * slots_for(plan, size) : bytes;
    bench.lane_bytes = (bytes + 4095) & ~(size_t)4095;
    bool drives = bench.info.rank == bench.driver || is_collective(plan);
    bool receives = is_two_sided(plan) ? drives || bench.info.rank == bench.server : drives && plan->op != OP_PUT;
    for (uint32_t i = 0; i < MOST_THREADS; i++)
        bench.lanes[i] = (struct lane){.bench = &bench,
                                       .index = i,
                                       .remote = i * bench.lane_bytes,
                                       .source = touched_buffer(i < plan->threads && drives),
                                       .destination = touched_buffer(i < plan->threads && receives)};
}

static void join(void)
{
    char receivers[32], contexts[32], root[300];
    unsigned threads = options.plan.threads;
    snprintf(receivers, sizeof receivers, "receivers=%u", threads);
    snprintf(contexts, sizeof contexts, "contexts=%u", threads);
    const char *params[4] = {receivers, contexts,
                             options.listen && !getenv("BTL_JOB_TIMEOUT") ? "job_timeout=60min" : NULL};
    struct launch launch = {options.provider, 2, .pin = threads == 1, .one_thread = threads == 1, .params = params};
    const char *place = options.listen ? options.listen : options.connect;
    if (place) {
        bool any_address = options.listen && !strchr(place, ':');
        snprintf(root, sizeof root, "%s%s", any_address ? "0.0.0.0:" : "", place);
        launch.root = root;
        launch.root_rank = !options.listen;
        /* One address would leave no second rail for someone who has asked for several. */
        if (strncmp(root, "0.0.0.0:", 8) != 0 && !getenv("BTL_RAILS"))
            launch.interface = address_toward(place);
    }
    if (options.connect)
        warn_if_closed(options.connect);
    tool_launch(&launch, &bench.info, &bench.job);
    if (bench.info.ranks < 2)
        tool_fail("it needs two ranks, and the job has one");
    bench.driver = place != NULL;
    bench.server = !bench.driver;
}

int main(int argc, char **argv)
{
    options = read_options(argc, argv);
    bench.plan = options.plan;
    join();
    int rank = bench.info.rank;
    tool_check(btl_broadcast(bench.info.team, &bench.plan, sizeof bench.plan, bench.driver, NULL));
    tool_check(btl_job_endpoint(bench.job, rank == bench.driver ? bench.server : bench.driver, &bench.peer));
    tool_check(btl_get_attributes(bench.info.module, &attributes));
    if (!(link_name = btl_link_name(bench.info.context, bench.peer)))
        tool_fail("%s", btl_last_error());
    bench.max_eager = attributes.max_eager;
    open_lanes();
    messages_listen(&bench);
    tool_check(btl_set_handler(bench.info.module, TAG_DONE, on_done, NULL));
    if (bench.plan.op == OP_TAG && rank == bench.server)
        tagged_listen(&bench);
    if (!is_two_sided(&bench.plan) && !is_collective(&bench.plan))
        memory_open(&bench);
    tool_check(btl_barrier(bench.info.team, NULL));

    if (rank == bench.driver && !options.json)
        print_heading();
    if (rank == bench.driver || is_collective(&bench.plan))
        run_threads(drive, bench.plan.threads);
    else if (rank == bench.server)
        run_threads(serve, options.plan.threads);
    if (rank == bench.driver)
        POST(&bench.lanes[0], btl_send(bench.info.context, bench.peer, TAG_DONE, NULL, 0, 0));

    tool_check(btl_barrier(bench.info.team, NULL));
    memory_close(&bench);
    int status = tool_finish(bench.job, 0);
    for (size_t i = 0; i < MOST_THREADS; i++) {
        free(bench.lanes[i].source);
        free(bench.lanes[i].destination);
    }
    return status;
}
