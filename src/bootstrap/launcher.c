/* Choosing the launcher, and the two that need no protocol: the caller's allgather, and none. */
#include "bootstrap/launcher.h"
#include "base/clock.h"
#include "base/error.h"
#include <inttypes.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

int launcher_allocate_table(struct launcher *launcher, size_t stride)
{
    launcher->stride = stride;
    launcher->table = calloc(max_u64((size_t)launcher->ranks, 1), max_u64(stride, 1));
    return launcher->table ? 0 : fail_memory();
}

int launcher_name_missing(struct launcher *launcher, bool (*has_joined)(void *data, int rank), void *data,
                          const char *reason)
{
    enum { NAMED = 8 };
    char list[NAMED * 12] = "";
    int missing = 0;
    for (int rank = 0; rank < launcher->ranks && missing <= NAMED; rank++)
        if (!has_joined(data, rank) && missing++ < NAMED)
            snprintf(list + strlen(list), sizeof list - strlen(list), "%s%d", missing > 1 ? ", " : "", rank);
    if (!missing)
        return fail(-ETIMEDOUT, "a rank on another host did not join within job_timeout; see whether all %d started",
                    launcher->ranks);
    if (!reason)
        reason = missing > 1 ? "see whether they started" : "see whether it started";
    return fail(-ETIMEDOUT, "%s %s%s of %d did not join within job_timeout, %" PRIu64 " ms; %s",
                missing > 1 ? "ranks" : "rank", list, missing > NAMED ? " and more" : "", launcher->ranks,
                launcher->params->job_timeout / MILLISECOND, reason);
}

static int exchange_alone(struct launcher *launcher, const struct address *address, uint64_t deadline)
{
    (void)deadline;
    int status = address ? launcher_allocate_table(launcher, address->size) : 0;
    if (address && status == 0)
        memcpy(launcher->table, address, address->size);
    return status;
}

static int gather(const struct launcher *launcher, const void *mine, void *all, size_t size)
{
    int result = launcher->options.allgather(mine, all, size, launcher->options.data);
    return result == 0 ? 0 : fail(result < 0 ? result : -EIO, "the caller's allgather returned %d", result);
}

/* Addresses differ in length, so their sizes are gathered first. A rank that could not open its module sends 0. */
static int agree_on_stride(struct launcher *launcher, uint32_t size)
{
    uint32_t *sizes = calloc(max_u64((size_t)launcher->ranks, 1), sizeof *sizes), most = 0;
    int status = sizes ? gather(launcher, &size, sizes, sizeof size) : fail_memory();
    for (int rank = 0; rank < launcher->ranks && status == 0; rank++) {
        if (sizes[rank] == 0 || sizes[rank] > LARGEST_ADDRESS)
            status = fail(-EREMOTEIO, "rank %d could not open its module", rank);
        most = (uint32_t)max_u64(most, sizes[rank]);
    }
    free(sizes);
    return status < 0 ? status : launcher_allocate_table(launcher, most);
}

static int exchange_by_callback(struct launcher *launcher, const struct address *address, uint64_t deadline)
{
    (void)deadline;
    int status = agree_on_stride(launcher, address ? address->size : 0);
    if (status < 0 || !address)
        return status;
    char *mine = calloc(1, max_u64(launcher->stride, 1));
    if (!mine)
        return fail_memory();
    memcpy(mine, address, min_u64(address->size, launcher->stride));
    status = gather(launcher, mine, launcher->table, launcher->stride);
    free(mine);
    return status;
}

static const struct launcher_ops alone = {.name = "alone", .exchange = exchange_alone};
static const struct launcher_ops callback = {.name = "callback", .exchange = exchange_by_callback};

/* Fails under a launcher that we cannot talk to. Otherwise each of its processes would run as a job of one. */
static int refuse_unknown_launcher(void)
{
    static const char *const sizes[] = {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS", "FLUX_JOB_SIZE",
                                        "MV2_COMM_WORLD_SIZE"};
    static const char *const signs[] = {"PMI_PORT", "PALS_RANKID", "ALPS_APP_PE"};
    const char *found = NULL;
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        const char *value = getenv(sizes[i]);
        if (value && strtol(value, NULL, 10) > 1)
            found = sizes[i];
    }
    for (size_t i = 0; i < COUNT_OF(signs); i++)
        if (getenv(signs[i]))
            found = signs[i];
    if (!found)
        return 0;
    return fail(
        -ENOTSUP,
        "%s shows a launcher that offers neither PMIx nor PMI_FD; use %s, or set BTL_ROOT, BTL_RANK and BTL_SIZE",
        found, getenv("PALS_RANKID") ? "--pmi=pmix" : "srun --mpi=pmix or --mpi=pmi2");
}

static int choose(struct launcher *launcher)
{
    const struct params *params = launcher->params;
    if (launcher->options.allgather) {
        launcher->ops = &callback;
        launcher->rank = launcher->options.rank;
        launcher->ranks = launcher->options.ranks;
        return 0;
    }
    if (*params->root)
        return root_open(launcher);
    if (params->size != PARAM_UNSET && params->size > 1)
        return fail(-EINVAL, "size is set but root is not; set BTL_ROOT=HOST:PORT for the ranks to meet at");
    if (getenv("PMIX_RANK") || getenv("PMIX_NAMESPACE"))
        return pmix_open(launcher);
    if (getenv("PMI_FD"))
        return pmi1_open(launcher);
    launcher->ops = &alone;
    launcher->ranks = 1;
    return refuse_unknown_launcher();
}

int launcher_open(struct launcher *launcher, const struct btl_job_options *options, const struct params *params)
{
    *launcher = (struct launcher){.options = *options, .params = params};
    int status = choose(launcher);
    if (status == 0 && (launcher->rank < 0 || launcher->rank >= launcher->ranks || launcher->ranks > MOST_RANKS))
        status = fail(-EINVAL, "rank %d does not fit a job of size %d", launcher->rank, launcher->ranks);
    return status;
}

bool launcher_has_one_host(struct launcher *launcher)
{
    size_t ranks = (size_t)launcher->ranks;
    if (launcher->ops == &alone)
        return true;
    bool *is_local = launcher->ops->find_neighbours ? calloc(ranks, sizeof *is_local) : NULL;
    bool has_one = is_local && launcher->ops->find_neighbours(launcher, is_local) && !memchr(is_local, false, ranks);
    free(is_local);
    return has_one;
}

void launcher_close(struct launcher *launcher)
{
    if (launcher->ops && launcher->ops->close)
        launcher->ops->close(launcher);
    free(launcher->table);
}

static bool has_unread_bytes(int descriptor)
{
    struct stat file;
    int unread;
    return fstat(descriptor, &file) == 0 && S_ISFIFO(file.st_mode) && ioctl(descriptor, FIONREAD, &unread) == 0 &&
           unread > 0;
}

/* Hydra drops the output that it has not read when the request comes, so a launcher first gets a second to read it. */
void launcher_abort(const struct launcher *launcher, int code, const char *reason)
{
    if (!launcher->ops->abort)
        return;
    uint64_t end = clock_now() + SECOND;
    while ((has_unread_bytes(STDOUT_FILENO) || has_unread_bytes(STDERR_FILENO)) && clock_now() < end)
        usleep(1000);
    (*launcher->ops->abort)(code, reason);
}
