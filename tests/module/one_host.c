/* BTL_OPEN_ONE_HOST: a module that begins with no port on a NIC, and opens the fabric when it first needs one. */
#include "support/crew.h"
#include "support/hosts.h"
#include "support/joined.h"
#include "support/notes.h"
#include "support/shell.h"
#include <arpa/inet.h>
#include <poll.h>
#include <unistd.h>

enum { OPENER, NEIGHBOUR, FAR, RANKS };
enum { SIZE = 256 << 10, NOTES = 20 };

#define TWO_NEAR_ONE_FAR NETWORK(.hosts = 2, .ranks_per_host = 2)
#define NOTHING_SET "env -u BTL_PROVIDER -u BTL_LOCAL -u BTL_INTERFACE -u IPATH_NO_BACKTRACE "

RANKS_TEST(unit_one_host, loads_libfabric_late_and_keeps_the_signal_handlers, BARE_PROCESS)
{
    const char *output = SHELL(0, NOTHING_SET "\"$BUILD/tests/homebody\"");
    CHECK_CONTAINS(output, "at home: no libfabric, no sockets, 0 handlers changed");
    CHECK_CONTAINS(output, "abroad: libfabric, sockets, 0 handlers changed");
}

struct scene {
    btl_endpoint *(*open_late)(
        void); /* all ranks call it; it gives the opener and the far rank each other's endpoint */
    bool names_provider;
    bool has_sleeper;
};

/* The harness names the provider of the link under test, and a module with none named has no fabric at first. It then
 * sizes its packets by the host's devices. The shim's provider has none, so there the ranks must agree on a size. */
static void choose_provider(bool is_named)
{
    unsetenv("BTL_INTERFACE");
    if (is_named && link_is_shimmed() && !shim_is("verbs") && !shim_is("connected") && !shim_is("unknown"))
        SKIP("the provider has no loopback address, so naming it opens the NIC at once");
    if (!is_named)
        unsetenv("BTL_PROVIDER");
    if (!is_named && link_is_shimmed())
        setenv("BTL_MAX_EAGER", "4096", 1);
}

static void open_ranks(bool names_provider)
{
    static struct plan plan;
    plan = *me.plan;
    plan.flags = me.rank == FAR ? 0 : BTL_OPEN_ONE_HOST;
    me.plan = &plan;
    choose_provider(names_provider);
    open_module(NULL);
    quiet_barrier();
}

static int ports_on_nic(void)
{
    return on_host(0, "ss -Hltn 'not src 127.0.0.0/8 and not src [::1]'");
}

/* The opener publishes its address as it is now, and the far rank adds that. */
static btl_endpoint *introduce_opener(void)
{
    char bytes[MAX_SHARE] = {0};
    struct btl_address address;
    btl_endpoint *opener = NULL;
    if (me.rank == OPENER) {
        MUST(btl_get_address(me.module, &address));
        CHECK(address.size <= sizeof bytes);
        memcpy(bytes, address.bytes, address.size);
    }
    broadcast(OPENER, bytes, sizeof bytes);
    if (me.rank == FAR)
        MUST(btl_add_procs(me.module, 1, &(struct btl_address){bytes, sizeof bytes}, &opener, NULL));
    return opener;
}

static btl_endpoint *by_asking(void)
{
    if (me.rank == OPENER)
        MUST(btl_open_fabric(me.module));
    btl_endpoint *opener = introduce_opener();
    return me.rank == OPENER ? add_rank(FAR) : opener;
}

static btl_endpoint *by_adding(void)
{
    btl_endpoint *far = me.rank == OPENER ? add_rank(FAR) : NULL, *opener = introduce_opener();
    return far ? far : opener;
}

static int keep_client(struct btl_client *client, void *endpoint)
{
    *(btl_endpoint * _Atomic *)endpoint = client->endpoint;
    return btl_endpoint_keep(client->endpoint);
}

static btl_endpoint *connect_to(int server, int client)
{
    static btl_endpoint *_Atomic accepted;
    struct btl_listen_options options = {.size = sizeof options, .handler = keep_client, .data = (void *)&accepted};
    struct btl_connection connection = {.size = sizeof connection};
    const char *where = server == OPENER ? "192.0.2.1:7000" : "192.0.2.2:7000";
    if (me.rank == server)
        MUST(btl_listen(me.context, where, &options, &(btl_listener *){0}));
    barrier();
    if (me.rank == client)
        MUST(btl_connect(me.context, where, &connection, -1, NULL));
    barrier();
    return me.rank == server ? accepted : connection.endpoint;
}

static btl_endpoint *by_listening(void)
{
    return connect_to(OPENER, FAR);
}

static btl_endpoint *by_connecting(void)
{
    return connect_to(FAR, OPENER);
}

/* Each peer of the opener has a part of its memory, and in that a word to count on. */
static void use_memory(btl_endpoint *opener, const struct remote *remote, uint64_t uses_before)
{
    uint64_t part = remote->address + (uint64_t)(me.rank - 1) * 2 * SIZE, one = 1, before;
    void *data = new_pattern(SIZE, uses_before), *back = new_zeroed(SIZE);
    RETRY(btl_put(me.context, opener, data, SIZE, part, remote->key, 0, NULL));
    RETRY(btl_atomic(me.context, opener, BTL_ADD, BTL_UINT64, &one, &before, part + SIZE, remote->key, 0, NULL));
    MUST(btl_flush(me.context, opener));
    RETRY(btl_get(me.context, opener, back, SIZE, part, remote->key, 0, NULL));
    MUST(btl_flush(me.context, opener));
    CHECK_PATTERN(back, SIZE, uses_before);
    CHECK_EQ(before, uses_before);
    free(data);
    free(back);
}

static void send_stream(btl_context *context, btl_endpoint *peer, uint32_t id)
{
    send_notes(&(struct stream){.context = context, .endpoint = peer, .id = id}, NOTES);
    MUST(btl_flush(context, peer));
}

static struct inbox *inbox;

/* The descriptor was made before the fabric's port, and must cover it all the same. */
static void sleep_until_far_notes(int index)
{
    (void)index;
    btl_context *context = btl_context_current(me.module);
    struct pollfd file = {MUST(btl_descriptor(context)), POLLIN, 0};
    while (MUST(btl_progress(context)), inbox->next[FAR] < NOTES)
        if (btl_arm(context) == 0 && inbox->next[FAR] < NOTES)
            poll(&file, 1, -1);
}

static void open_late_and_talk(void)
{
    const struct scene *scene = me.plan->data;
    struct crew sleepers;
    btl_context *early;
    open_ranks(scene->names_provider);
    inbox = open_inbox();
    MUST(btl_context_create(me.module, BTL_CONTEXT_SHARED, &early));
    struct exposed exposed = expose((size_t)4 * SIZE, ALL_ACCESS, HEAP_MEMORY);
    btl_endpoint *near = me.rank == FAR ? NULL : add_rank(!me.rank);
    if (near)
        send_stream(me.context, near, NEIGHBOUR);
    if (me.rank == NEIGHBOUR)
        use_memory(near, &exposed.remotes[OPENER], 0);
    start_crew(&sleepers, me.rank == OPENER && scene->has_sleeper, sleep_until_far_notes);
    step_for(me.context, 20);
    CHECK_EQ(ports_on_nic(), 0);
    barrier();

    btl_endpoint *far = scene->open_late();
    struct remote renewed = remote_of(exposed.region, exposed.memory);
    broadcast(OPENER, &renewed, sizeof renewed);
    if (me.rank == FAR)
        send_stream(me.context, far, FAR);
    join_crew(&sleepers);
    if (me.rank == OPENER)
        send_stream(early, far, FAR);
    if (near)
        send_stream(early, near, RANKS);
    if (me.rank != OPENER) {
        use_memory(near ? near : far, &exposed.remotes[OPENER], near != NULL);
        use_memory(near ? near : far, &renewed, 1 + (near != NULL));
    }
    UNTIL(inbox->total == (me.rank == OPENER ? 3 : near ? 2 : 1) * (unsigned)NOTES);
    MUST(btl_context_destroy(early));
    withdraw(&exposed);
}

/* Defines a test with no provider named, and the same with that of the link under test. ThreadSanitizer lets no rank
 * on a host start a thread, so these suites are not among its own. */
#define LATE_TEST(name, settings, way, sleeps)                                                                        \
    Test(one_host, name)                                                                                              \
    {                                                                                                                 \
        RUN_ON_HOSTS(TWO_NEAR_ONE_FAR, open_late_and_talk, .ranks = RANKS, .start = START_BARE, .params = (settings), \
                     .data = &(struct scene){way, false, sleeps});                                                    \
    }                                                                                                                 \
    Test(one_host_named, name)                                                                                        \
    {                                                                                                                 \
        RUN_ON_HOSTS(TWO_NEAR_ONE_FAR, open_late_and_talk, .ranks = RANKS, .start = START_BARE, .params = (settings), \
                     .data = &(struct scene){way, true, sleeps});                                                     \
    }

LATE_TEST(opens_the_fabric_when_asked, NULL, by_asking, false)
LATE_TEST(opens_it_for_a_far_address, NULL, by_adding, false)
LATE_TEST(opens_it_to_listen, NULL, by_listening, false)
LATE_TEST(opens_it_to_connect, NULL, by_connecting, false)
LATE_TEST(opens_it_for_every_receiver, "contexts=3 receivers=3", by_asking, false)
LATE_TEST(opens_it_beside_a_sleeper_on_the_descriptor, "contexts=1", by_asking, true)
LATE_TEST(opens_it_beside_further_flows, "contexts=2 receivers=2 rails=2", by_asking, false)

/* The second flow on loopback has a port from the start, which must stay, and the NIC then gets two as well. */
HOSTS_TEST(one_host_named, keeps_its_ports_and_adds_the_flows, TWO_HOSTS, .ranks = 1, .start = START_BARE,
           .params = "contexts=2 receivers=2 rails=2")
{
    if (!link_is("tcp"))
        SKIP("only the tcp provider has flows, and a listener for each");
    open_ranks(true);
    int on_loopback = on_host(0, "ss -Hltn src 127.0.0.0/8");
    MUST(btl_open_fabric(me.module));
    CHECK_EQ(on_host(0, "ss -Hltn src 127.0.0.0/8"), on_loopback);
    CHECK_EQ(on_host(0, "ss -Hltn src 192.0.2.1"), on_loopback);
}

HOSTS_TEST(one_host_named, stays_confined_while_no_port_is_free_on_the_nic, TWO_HOSTS, .ranks = 1, .start = START_BARE,
           .params = "ports=7100-7100")
{
    struct sockaddr_in place = {AF_INET, htons(7100), {inet_addr("192.0.2.1")}, {0}};
    if (!link_is("tcp"))
        SKIP("the test takes a port of the tcp provider's");
    open_ranks(true);
    int squatter = socket(AF_INET, SOCK_STREAM, 0);
    CHECK(bind(squatter, (struct sockaddr *)&place, sizeof place) == 0 && listen(squatter, 1) == 0);
    REFUSED(btl_open_fabric(me.module), -EADDRINUSE, "widen the ports parameter");
    close(squatter);
    MUST(btl_open_fabric(me.module));
    CHECK_EQ(ports_on_nic(), 1);
}

static void add_confined_address(void)
{
    open_ranks(*(const bool *)me.plan->data);
    struct btl_address address = address_of(OPENER);
    if (me.rank == FAR)
        REFUSED(btl_add_procs(me.module, 1, &address, &(btl_endpoint *){0}, NULL), -EHOSTUNREACH, "btl_open_fabric");
}

Test(one_host, a_confined_address_is_refused_elsewhere)
{
    RUN_ON_HOSTS(TWO_NEAR_ONE_FAR, add_confined_address, .ranks = RANKS, .start = START_BARE, .data = &(bool){false});
    RUN_ON_HOSTS(TWO_NEAR_ONE_FAR, add_confined_address, .ranks = RANKS, .start = START_BARE, .data = &(bool){true});
}

/* With no launcher the opener is a job of its own, which keeps to one host. */
static void reach_a_job(void)
{
    struct btl_job_info info = {.size = sizeof info};
    btl_job *job = NULL;
    choose_provider(*(const bool *)me.plan->data);
    if (me.rank == OPENER) {
        MUST(btl_job_join(NULL, &job));
        MUST(btl_job_describe(job, &info));
        me.module = info.module;
        me.context = info.context;
        inbox = open_inbox();
        CHECK_EQ(ports_on_nic(), 0);
    } else if (me.rank == FAR) {
        open_module(NULL);
    }
    btl_endpoint *opener = introduce_opener();
    if (opener)
        send_stream(me.context, opener, FAR);
    UNTIL(!job || inbox->total == NOTES);
    barrier();
    us.job = job;
    if (job)
        MUST(leave_our_job());
}

Test(one_host, a_job_opens_the_fabric_to_give_its_address)
{
    RUN_ON_HOSTS(TWO_NEAR_ONE_FAR, reach_a_job, .ranks = RANKS, .start = START_BARE, .data = &(bool){false});
    RUN_ON_HOSTS(TWO_NEAR_ONE_FAR, reach_a_job, .ranks = RANKS, .start = START_BARE, .data = &(bool){true});
}
