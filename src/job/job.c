/* Joining and leaving a job. */
#include "job/job.h"
#include "base/sized.h"
#include <stdlib.h>

/* `*bytes` is the caller's to free where the launcher has no table. */
static int find_address(struct btl_job *job, int rank, char **bytes)
{
    struct launcher *launcher = &job->launcher;
    if (launcher->table) {
        *bytes = launcher->table + (size_t)rank * launcher->stride;
        return (int)launcher->stride;
    }
    return (*bytes = malloc(LARGEST_ADDRESS)) ? launcher->ops->look_up(launcher, rank, *bytes) : fail_memory();
}

int job_read_address(struct btl_job *job, int rank, struct address *head, struct btl_endpoint **endpoint)
{
    struct peers *peers = &job->module->shared.peers;
    char *bytes;
    int size = find_address(job, rank, &bytes);
    int status = size < 0 ? size : address_parse(peers->address, bytes, (size_t)size, head);
    if (status == 0 && head->proc != (uint64_t)rank)
        status = fail(-EINVAL, "the address in the place of rank %d is another's; gather in the order of ranks", rank);
    if (status == 0 && endpoint)
        status = peers_add(peers, bytes, (size_t)size, endpoint);
    if (!job->launcher.table)
        free(bytes);
    return status;
}

int job_make_endpoint(struct btl_job *job, int rank, struct btl_endpoint **endpoint)
{
    struct address head;
    guard_take(&job->guard);
    int status = job_read_address(job, rank, &head, endpoint);
    if (status == 0) {
        const struct failure *known =
            load_acquire(&job->failures.abort_has_spread) ? load_acquire(&job->failures.abort) : NULL;
        if (known || (known = load_acquire(&job->failures.ranks[rank].lost)))
            endpoint_fail(*endpoint, failure_explain(known));
        endpoint_hold(*endpoint); /* keeps it until close, even if the program deletes it */
        store_release(&job->endpoints[rank], *endpoint);
    }
    guard_leave(&job->guard);
    return status;
}

static int open_module(struct btl_job *job, struct btl_options *options)
{
    size_t ranks = (size_t)job->launcher.ranks;
    options->flags &= ~(uint64_t)BTL_OPEN_ONE_HOST;
    options->flags |= BTL_OPEN_PROC | (launcher_has_one_host(&job->launcher) ? BTL_OPEN_ONE_HOST : 0);
    options->proc = (uint64_t)job->launcher.rank;
    job->everyone = (struct btl_team){&job->home, job->launcher.rank, job->launcher.ranks, .is_permanent = true};
    if (!(job->endpoints = calloc(ranks, sizeof *job->endpoints)))
        return fail_memory();
    int status = module_open(options, &job->params, ranks, &job->module);
    if (status < 0)
        return status;
    guard_init(&job->guard, job->module->shared.threads);
    job->endpoints[job->launcher.rank] = job->module->shared.peers.self;
    job->context = job->module->pool.contexts[0];
    job->matcher = job->module->matchers;
    job->home = (struct team_home){&job_home_ops, job->context, .job = job};
    if ((status = failures_open(job)) < 0)
        return status;
    job_enter_team(&job->everyone);
    /* The first thread to ask is bound to the job's context, whose lock then costs that thread nothing. */
    return pool_current(&job->module->pool) ? 0 : -ENOMEM;
}

/* `status` says whether this rank is ready. If not, the others are told so, and the call returns it. */
static int exchange(struct btl_job *job, int status)
{
    struct launcher *launcher = &job->launcher;
    uint64_t deadline = clock_now() + job->params.job_timeout;
    if (status == 0)
        return launcher->ops->exchange(launcher, job->module->shared.peers.address, deadline);
    struct saved_error cause;
    error_save(&cause, status);
    launcher->ops->exchange(launcher, NULL, deadline);
    return error_take(&cause);
}

/* The job's module has closed by now. */
static void free_job(struct btl_job *job)
{
    teams_close(job);
    failures_close(job);
    while (job->deferred_frees) {
        struct deferred_free *deferred = job->deferred_frees;
        job->deferred_frees = deferred->next;
        free(deferred);
    }
    free(job->local_ranks);
    free(job->local_pids);
    free((void *)job->endpoints);
    launcher_close(&job->launcher);
    free(job);
}

/* Returns 1 if a confined rank cannot be reached by another, as a wrapper can arrange behind the launcher's back. Every
 * rank compares all with rank 0, and so finds the same. */
static int find_rank_out_of_reach(struct btl_job *job)
{
    char *first = NULL, *bytes = NULL;
    struct address head;
    int status = 0;
    for (int rank = 0; rank < job->launcher.ranks && status == 0; rank++) {
        int size = find_address(job, rank, &bytes);
        first = first ? first : bytes;
        if ((status = size < 0 ? size : address_read(bytes, (size_t)size, &head)) == 0)
            status = address_is_too_narrow(first, bytes) || address_is_too_narrow(bytes, first);
        if (!job->launcher.table && bytes != first)
            free(bytes);
    }
    if (!job->launcher.table)
        free(first);
    return status;
}

static int meet(struct btl_job *job, struct btl_options *options)
{
    int status = exchange(job, open_module(job, options));
    if (status == 0 && (options->flags & BTL_OPEN_ONE_HOST) && (status = find_rank_out_of_reach(job)) > 0)
        status = exchange(job, module_open_fabric(job->module));
    if (status < 0 || (status = job_find_local_ranks(job)) < 0)
        return status;
    launcher_note_joined(&job->launcher);
    return job->launcher.ranks > 1 || job->params.progress_handlers ? background_start(&job->module->pool) : 0;
}

int btl_job_join(const struct btl_job_options *given, btl_job **joined)
{
    struct btl_job_options options;
    struct btl_options module_options;
    REQUIRE(joined, "job is NULL");
    struct btl_job *job = *joined = calloc(1, sizeof *job);
    if (!job)
        return set_error(fail_memory());
    int status = sized_read(&options, sizeof options, given);
    if (status == 0 && (status = module_read_options(options.module, &module_options, &job->params)) == 0 &&
        (status = launcher_open(&job->launcher, &options, &job->params)) == 0)
        status = meet(job, &module_options);
    if (status == 0)
        return 0;
    struct saved_error cause;
    error_save(&cause, error_check_descriptors(status));
    if (job->module)
        module_destroy(job->module);
    free_job(job);
    *joined = NULL;
    return set_error(error_take(&cause));
}

static int explain_lateness(int status)
{
    return status == -ETIME ? fail(-ETIMEDOUT, "not every rank came to leave within job_timeout") : status;
}

static uint64_t count_posts(btl_module *module)
{
    struct btl_counters counters = {.size = sizeof counters};
    btl_get_counters(module, &counters);
    return counters.messages_sent + counters.puts + counters.gets + counters.atomics;
}

int btl_job_leave(btl_job *job)
{
    REQUIRE_GIVEN(job);
    int status = home_may_block(&job->home);
    if (status < 0)
        return set_error(status);
    struct saved_error first = {0};
    struct pool *pool = &job->module->pool;
    uint64_t deadline = clock_now() + job->params.job_timeout;
    uint64_t posts = count_posts(job->module);
    /* Each rank flushes before the barrier, so that none closes while another's traffic is on its way there. */
    for (unsigned i = 0; i < load_acquire(&pool->count); i++)
        error_save_first(&first, explain_lateness(context_flush(pool->contexts[i], NULL, deadline)));
    error_save_first(&first, explain_lateness(job_meet_to_leave(job, deadline)));
    /* Unless a handler has posted more, only the exchange itself can be unconfirmed now. The goodbye that confirms it
     * is lost when a rank that was slow to run finds the connection reset. */
    bool flushed = count_posts(job->module) == posts;
    status = module_close(job->module);
    error_save_first(&first, status == -ECONNRESET && flushed ? 0 : status);
    job->module = NULL;
    job->context = NULL;
    free_job(job);
    return set_error(error_take(&first));
}

__attribute__((weak)) void add_leak_root(const void *start, size_t size) __asm__("__lsan_register_root_region");

/* LeakSanitizer does not look into pages from mmap, so it would take all that an open module holds for leaks. */
static void show_to_leak_checker(const btl_module *module)
{
    if (!add_leak_root)
        return;
    add_leak_root(module, sizeof *module);
    for (unsigned i = 0; i < load_acquire(&module->pool.count); i++)
        add_leak_root(module->pool.contexts[i], sizeof(struct btl_context));
}

int btl_job_detach(btl_job *job)
{
    REQUIRE_GIVEN(job);
    int status = home_may_block(&job->home);
    if (status < 0)
        return set_error(status);
    background_stop(&job->module->pool);
    show_to_leak_checker(job->module);
    if (job->launcher.ops->detach)
        job->launcher.ops->detach(&job->launcher);
    return 0;
}

void job_defer_free(struct btl_job *job, struct deferred_free *deferred)
{
    deferred->next = job->deferred_frees;
    job->deferred_frees = deferred;
}

int btl_job_describe(btl_job *job, struct btl_job_info *info)
{
    REQUIRE_GIVEN(job);
    REQUIRE_GIVEN(info);
    struct btl_job_info ours = {.rank = job->launcher.rank,
                                .ranks = job->launcher.ranks,
                                .local_ranks = job->local_ranks,
                                .local_count = job->local_count,
                                .launcher = job->launcher.ops->name,
                                .module = job->module,
                                .context = job->context,
                                .team = &job->everyone};
    return set_error(sized_write(info, &ours, sizeof ours));
}

int btl_job_endpoint(btl_job *job, int rank, btl_endpoint **endpoint)
{
    REQUIRE_GIVEN(job);
    REQUIRE_GIVEN(endpoint);
    int status = team_check_rank(&job->everyone, rank);
    return set_error(status < 0 ? status : job_endpoint(job, rank, endpoint));
}
