/* PMIx, which Open MPI's launchers and srun --mpi=pmix speak. */
#include "base/clock.h"
#include "base/error.h"
#include "bootstrap/launcher.h"

#ifdef HAVE_PMIX

#include "bootstrap/mpi.h"
#include <pmix.h>
#include <stdlib.h>
#include <unistd.h>

static pmix_proc_t self;
static atomic_uint exchanges;

static void name_key(const struct launcher *launcher, pmix_key_t key)
{
    snprintf(key, sizeof(pmix_key_t), "btlofi.address.%u", launcher->exchange);
}

/* Returns NULL if the key has no value of that type. `option` may be NULL. */
static pmix_value_t *get(pmix_rank_t rank, const char *key, pmix_data_type_t type, const pmix_info_t *option)
{
    pmix_proc_t proc = self;
    pmix_value_t *value = NULL;
    proc.rank = rank;
    if (PMIx_Get(&proc, key, option, option != NULL, &value) != PMIX_SUCCESS || !value)
        return NULL;
    if (value->type != type)
        PMIX_VALUE_RELEASE(value);
    return value;
}

static bool find_neighbours(struct launcher *launcher, bool *is_local)
{
    pmix_value_t *value = get(PMIX_RANK_WILDCARD, PMIX_LOCAL_PEERS, PMIX_STRING, NULL);
    if (!value)
        return false;
    for (char *at = value->data.string; at && *at; at += strspn(at, ",")) {
        unsigned long rank = strtoul(at, &at, 10);
        if (rank < (unsigned long)launcher->ranks)
            is_local[rank] = true;
        at += strcspn(at, ",");
    }
    PMIX_VALUE_RELEASE(value);
    return is_local[launcher->rank];
}

struct missing_search {
    struct launcher *launcher;
    bool *is_local;
};

/* Our PMIx server knows only the ranks on this host, so the others are taken to have joined. */
static bool has_joined(void *data, int rank)
{
    const struct missing_search *search = data;
    pmix_key_t key;
    if (!search->is_local[rank])
        return true;
    name_key(search->launcher, key);
    pmix_info_t at_once = {.key = PMIX_IMMEDIATE, .value = {.type = PMIX_BOOL, .data.flag = true}};
    pmix_value_t *value = get((pmix_rank_t)rank, key, PMIX_BYTE_OBJECT, &at_once);
    bool found = value;
    if (value)
        PMIX_VALUE_RELEASE(value);
    return found;
}

static int name_missing(struct launcher *launcher)
{
    struct missing_search search = {launcher, calloc((size_t)launcher->ranks, sizeof *search.is_local)};
    if (!search.is_local)
        return fail_memory();
    find_neighbours(launcher, search.is_local);
    int status = launcher_name_missing(launcher, has_joined, &search, NULL);
    free(search.is_local);
    return status;
}

/* The status is static, because a fence that we have given up on may still call fence_ended. */
static atomic_int fence_status;
static atomic_bool has_left_fence;
enum { FENCE_PENDING = 1 };

static void fence_ended(pmix_status_t status, void *data)
{
    (void)data;
    atomic_store(&fence_status, status);
}

/* A small job's fence collects the addresses, so that no first contact waits for the launcher. In a large job that
 * would cost each host more than it saves, and look_up fetches an address when it is first needed. Before PMIx 3.2 that
 * finds only a process's first address, so later fences always collect. */
static int exchange(struct launcher *launcher, const struct address *address, uint64_t deadline)
{
    enum { MOST_COLLECTED = 1024 };
    static const pmix_info_t collect = {.key = PMIX_COLLECT_DATA, .value = {.type = PMIX_BOOL, .data.flag = true}};
    bool collects = launcher->ranks <= MOST_COLLECTED || atomic_load(&exchanges) > 0;
    pmix_key_t key;
    if (!address)
        return 0;
    launcher->exchange = atomic_fetch_add(&exchanges, 1);
    name_key(launcher, key);
    pmix_value_t value = {.type = PMIX_BYTE_OBJECT, .data.bo = {(char *)address, address->size}};
    pmix_status_t status = PMIx_Put(PMIX_GLOBAL, key, &value);
    if (status == PMIX_SUCCESS)
        status = PMIx_Commit();
    atomic_store(&fence_status, FENCE_PENDING);
    if (status == PMIX_SUCCESS &&
        (status = PMIx_Fence_nb(NULL, 0, collects ? &collect : NULL, collects, fence_ended, NULL)) == PMIX_SUCCESS) {
        struct timespec pause = timespec_of(MILLISECOND);
        while ((status = atomic_load(&fence_status)) == FENCE_PENDING && clock_now() < deadline)
            nanosleep(&pause, NULL);
    }
    if (status == FENCE_PENDING || status == PMIX_ERR_TIMEOUT) {
        has_left_fence = true;
        return name_missing(launcher);
    }
    if (status != PMIX_SUCCESS && status != PMIX_OPERATION_SUCCEEDED)
        return fail(-EIO, "PMIx could not exchange addresses: %s", PMIx_Error_string(status));
    return 0;
}

static int look_up(struct launcher *launcher, int rank, char *address)
{
    pmix_key_t key;
    name_key(launcher, key);
    int seconds = (int)min_u64(launcher->params->job_timeout / SECOND + 1, INT32_MAX);
    pmix_info_t timeout = {.key = PMIX_TIMEOUT, .value = {.type = PMIX_INT, .data.integer = seconds}};
    pmix_value_t *value = get((pmix_rank_t)rank, key, PMIX_BYTE_OBJECT, &timeout);
    if (!value)
        return fail(-EIO, "PMIx gave no address for rank %d within job_timeout", rank);
    size_t size = min_u64(value->data.bo.size, LARGEST_ADDRESS);
    copy_bytes(address, value->data.bo.bytes, size);
    PMIX_VALUE_RELEASE(value);
    return (int)size;
}

/* The process that has put off one PMIx_Finalize until its exit, or 0. A forked child is another process. */
static _Atomic pid_t finalises_at_exit;

/* In a static link, the priority puts this after the destructors that may leave a job. */
__attribute__((destructor(101))) static void finalise_at_exit(void)
{
    if (atomic_exchange(&finalises_at_exit, 0) == getpid() && PMIx_Initialized())
        PMIx_Finalize(NULL, 0);
}

/* PMIx forgets the job's data when it is finalised, and an MPI_Init that came later would fail for lack of them. */
static bool put_off_for_mpi(void)
{
    return mpi_find() == MPI_MAY_START && atomic_exchange(&finalises_at_exit, getpid()) == 0;
}

/* A rank that failed to join does not finalise, so that the launcher ends the others. If it joins a later job, it makes
 * up for the calls that it left out. */
static void close_pmix(struct launcher *launcher)
{
    static atomic_uint unfinished;
    atomic_fetch_add(&unfinished, 1);
    for (unsigned count = launcher->joined ? atomic_exchange(&unfinished, 0) : 0; count; count--)
        if (!put_off_for_mpi())
            PMIx_Finalize(NULL, 0);
}

/* PMIx counts its users, and only the last call reaches the launcher. */
static void detach(struct launcher *launcher)
{
    (void)launcher;
    while (PMIx_Initialized() && PMIx_Finalize(NULL, 0) == PMIX_SUCCESS)
        continue;
}

static void abort_job(int code, const char *reason)
{
    PMIx_Abort(code, reason, NULL, 0);
}

int pmix_open(struct launcher *launcher)
{
    static const struct launcher_ops ops = {"pmix", exchange, look_up, find_neighbours, close_pmix, abort_job, detach};
    /* The server counts arrivals at a fence, and would take a second one of ours for that of a missing rank. */
    if (has_left_fence)
        return fail(-ENOTSUP, "a join has timed out under this PMIx launcher, so this process cannot join again");
    pmix_status_t status = PMIx_Init(&self, NULL, 0);
    pmix_value_t *size = status == PMIX_SUCCESS ? get(PMIX_RANK_WILDCARD, PMIX_JOB_SIZE, PMIX_UINT32, NULL) : NULL;
    if (!size) {
        if (PMIx_Initialized())
            PMIx_Finalize(NULL, 0);
        return fail(-ENOTSUP, "the environment names a PMIx launcher, but its server does not answer (%s)",
                    PMIx_Error_string(status));
    }
    launcher->ops = &ops;
    launcher->rank = (int)self.rank;
    launcher->ranks = (int)size->data.uint32;
    PMIX_VALUE_RELEASE(size);
    return 0;
}

#else

int pmix_open(struct launcher *launcher)
{
    (void)launcher;
    return fail(-ENOTSUP,
                "the launcher speaks PMIx, but libbtlofi was built without it; install libpmix-dev and build again");
}

#endif
