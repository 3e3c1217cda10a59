/* PMI-1 against a mock launcher: a thread in each rank, with one store for all in the scratch memory. */
#include "support/joined.h"
#include <pthread.h>
#include <sys/socket.h>
#include <unistd.h>

enum { KEY_SIZE = 64, VALUE_SIZE = 1024, MOST_ENTRIES = 256 };

struct store {
    atomic_int count, arrivals;
    struct {
        atomic_bool written;
        char key[KEY_SIZE], value[VALUE_SIZE];
    } entries[MOST_ENTRIES];
};

static struct {
    pthread_t thread;
    int socket, client;
    bool reversed; /* reverse the order of an answer's fields, after the first */
    const char *mapping;
    const char *hangs_up_at, *ignores;
    atomic_int address_gets, barriers;
    atomic_bool finalised;
} mock;

static void answer(const char *command, const char *first, const char *second)
{
    dprintf(mock.socket, "cmd=%s %s %s\n", command, mock.reversed ? second : first, mock.reversed ? first : second);
}

static const char *value_of(const char *key)
{
    struct store *store = me.scratch;
    if (strcmp(key, "PMI_process_mapping") == 0)
        return mock.mapping;
    mock.address_gets++;
    for (int i = 0; i < store->count; i++)
        if (store->entries[i].written && strcmp(store->entries[i].key, key) == 0)
            return store->entries[i].value;
    return NULL;
}

/* Stores a value. Like MPICH's launcher Hydra, the mock silently cuts it at a space or at 1,023 characters. */
static void put(const char *request)
{
    struct store *store = me.scratch;
    int i = store->count++;
    CHECK(i < MOST_ENTRIES);
    CHECK_EQ(
        sscanf(request, "cmd=put kvsname=mock key=%63s value=%1023s", store->entries[i].key, store->entries[i].value),
        2);
    store->entries[i].written = true;
    answer("put_result", "rc=0", "msg=success");
}

static void get(const char *request)
{
    char key[KEY_SIZE], field[VALUE_SIZE + 8];
    CHECK_EQ(sscanf(request, "cmd=get kvsname=mock key=%63s", key), 1);
    const char *value = value_of(key);
    snprintf(field, sizeof field, "value=%s", value ? value : "unknown");
    answer("get_result", value ? "rc=0 old_value=decoy" : "rc=-1 msg=key_not_found", field);
}

static bool is_command(const char *request, const char *name)
{
    return name && strncmp(request + 4, name, strlen(name)) == 0 && strchr(" \n", request[4 + strlen(name)]);
}

static void serve_request(const char *request)
{
    struct store *store = me.scratch;
    if (is_command(request, "init")) {
        answer("response_to_init", "pmi_version=1 pmi_subversion=1", "rc=0");
    } else if (is_command(request, "get_my_kvsname")) {
        answer("my_kvsname", "kvsname=mock", "rc=0");
    } else if (is_command(request, "put")) {
        put(request);
    } else if (is_command(request, "get")) {
        get(request);
    } else if (is_command(request, "barrier_in")) {
        int expected = ++mock.barriers * me.ranks;
        store->arrivals++;
        QUIETLY_UNTIL(store->arrivals >= expected);
        answer("barrier_out", "", "");
    } else {
        CHECK_THAT(is_command(request, "finalize"), "the launcher was sent %s", request);
        mock.finalised = true;
        answer("finalize_ack", "", "");
    }
}

static void *serve(void *unused)
{
    char request[4096];
    FILE *requests = fdopen(mock.socket, "r");
    CHECK(requests);
    while (fgets(request, sizeof request, requests) && !is_command(request, mock.hangs_up_at))
        if (!is_command(request, mock.ignores))
            serve_request(request);
    fclose(requests);
    return unused;
}

static void export_number(const char *variable, int number)
{
    char text[16];
    snprintf(text, sizeof text, "%d", number);
    setenv(variable, text, 1);
}

static void start_mock(void)
{
    int ends[2];
    MUST(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
    mock.socket = ends[0];
    mock.client = ends[1];
    export_number("PMI_FD", mock.client);
    export_number("PMI_RANK", me.rank);
    export_number("PMI_SIZE", me.ranks);
    CHECK_EQ(pthread_create(&mock.thread, NULL, serve, NULL), 0);
}

static void stop_mock(void)
{
    close(mock.client);
    pthread_join(mock.thread, NULL);
}

RANKS_TEST(unit_pmi1, reads_fields_in_any_order_and_carries_long_addresses, .ranks = 3, .start = START_BARE,
           .rank_params = {[1] = "receivers=24 contexts=24 posted_receives=2"})
{
    mock.reversed = me.rank != 0;
    start_mock();
    MUST(try_join(NULL, " "));
    CHECK(strcmp(us.info.launcher, "pmi1") == 0);
    CHECK_EQ(us.info.rank, me.rank);
    CHECK_EQ(us.info.local_count, me.ranks);
    CHECK(me.rank != 1 || 2 * me.attributes.address_size > VALUE_SIZE);
    greet_everyone();
    MUST(leave_our_job());
    CHECK(mock.finalised);
    REFUSED(try_join(NULL, " "), -ENOTSUP, "again");
    stop_mock();
}

RANKS_TEST(unit_pmi1, learns_its_neighbours_without_fetching_an_address, .ranks = 5, .start = START_BARE)
{
    static const int hosts[] = {0, 1, 2, 2, 0};
    mock.mapping = "(vector,(0,2,1),(2,1,2))";
    start_mock();
    MUST(try_join(NULL, " "));
    CHECK_EQ(mock.address_gets, 0);
    size_t count = 0;
    for (int rank = 0; rank < me.ranks; rank++)
        if (hosts[rank] == hosts[me.rank])
            CHECK(count < us.info.local_count && us.info.local_ranks[count++] == rank);
    CHECK_EQ(us.info.local_count, count);
    MUST(leave_our_job());
    stop_mock();
}

RANKS_TEST(unit_pmi1, passes_over_a_mapping_that_it_cannot_read, .ranks = 3, .start = START_BARE)
{
    mock.mapping = (const char *[]){"(vector,(0,0,0))", "(vector,(0,1", "(matrix,(0,3,1))"}[me.rank];
    start_mock();
    MUST(try_join(NULL, " "));
    CHECK_EQ(us.info.local_count, me.ranks);
    MUST(leave_our_job());
    stop_mock();
}

RANKS_TEST(unit_pmi1, serves_two_jobs_at_once, .start = START_BARE)
{
    start_mock();
    MUST(try_join(NULL, " "));
    btl_job *first = us.job;
    MUST(try_join(NULL, " "));
    MUST(btl_job_leave(first));
    CHECK(!mock.finalised);
    greet_everyone();
    MUST(leave_our_job());
    CHECK(mock.finalised);
    stop_mock();
}

RANKS_TEST(unit_pmi1, reports_a_launcher_that_hangs_up_or_keeps_silent, .ranks = 3, .start = START_BARE)
{
    mock.hangs_up_at = (const char *[]){"init", "barrier_in", NULL}[me.rank];
    mock.ignores = "barrier_in";
    start_mock();
    if (me.rank == 2)
        REFUSED(try_join(NULL, "job_timeout=%dms", 500 * slowness()), -ETIMEDOUT, "did not join");
    else
        REFUSED(try_join(NULL, " "), me.rank ? -EIO : -ENOTSUP, "PMI_FD");
    CHECK(!mock.finalised);
    stop_mock();
}

RANKS_TEST(unit_pmi1, lets_a_rank_try_again_whose_module_did_not_open, .start = START_BARE)
{
    start_mock();
    if (me.rank == 1)
        REFUSED(try_join(NULL, "provider=none"), -ENODEV, "none");
    MUST(try_join(NULL, " "));
    greet_everyone();
    MUST(leave_our_job());
    CHECK(mock.finalised);
    stop_mock();
}
