/* Opening, describing and closing modules. */
#include "support/harness.h"
#include "support/notes.h"
#include <fcntl.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

RANKS_TEST(module, greets_itself_with_no_options, BARE_PROCESS)
{
    MUST(btl_open(NULL, &me.module));
    me.context = btl_context_current(me.module);
    struct inbox *inbox = open_inbox();
    struct stream stream = {.context = me.context, .endpoint = btl_self(me.module)};
    MUST(try_note(&stream, 0));
    UNTIL(inbox->total == 1);
    CHECK(btl_endpoint_proc(btl_self(me.module)) == attributes_of(me.module).proc);
}

RANKS_TEST(module, reports_its_identity_and_limits, .params = "max_eager=2k max_message=3m receivers=2",
           .with_fabric = true)
{
    CHECK_EQ(me.attributes.proc, me.rank);
    CHECK(strcmp(me.attributes.provider, link_provider()) == 0 || link_is_shimmed());
    CHECK(*me.attributes.domain);
    CHECK(me.attributes.fabric_major > 1 || me.attributes.fabric_minor >= 17);
    CHECK_EQ(me.attributes.max_eager, 2 * KIB);
    CHECK_EQ(me.attributes.max_message, 3 * MIB);
    CHECK(me.attributes.max_header > 0);
    CHECK(me.attributes.key_size > 0 && me.attributes.key_size <= BTL_MAX_KEY_SIZE);
    CHECK_EQ(me.attributes.address_size, address_of(me.rank).size);
    CHECK_EQ(me.attributes.receivers, 2);
    CHECK_EQ(me.attributes.contexts, 2);
    CHECK_EQ(!!(me.attributes.features & BTL_SCALABLE_ENDPOINT), link_is("sockets"));
    warm_up();
    CHECK_EQ(strcmp(btl_link_name(me.context, me.next), link_is("local") ? "local" : "fabric"), 0);
}

RANKS_TEST(module, serves_structs_of_older_and_newer_programs, .ranks = 1)
{
    struct btl_attributes older = {.size = offsetof(struct btl_attributes, domain)};
    MUST(btl_get_attributes(me.module, &older));
    CHECK(older.provider);
    CHECK(all_zero(&older.domain, sizeof older - offsetof(struct btl_attributes, domain)));

    struct {
        struct btl_counters known;
        uint64_t later[4];
    } newer = {.known.size = sizeof newer};
    MUST(btl_get_counters(me.module, &newer.known));
    CHECK_EQ(newer.known.endpoints, counters_of(me.module).endpoints);
    CHECK(all_zero(newer.later, sizeof newer.later));

    btl_module *module;
    const char *const unread[] = {"nonsense=1", NULL};
    struct btl_options options = {.size = offsetof(struct btl_options, params), .params = unread};
    MUST(btl_open(&options, &module));
    MUST(btl_close(module));
}

RANKS_TEST(module, several_in_a_process_stay_apart, .start = START_BARE)
{
    enum { MODULES = 3, NOTES = 50 };
    static struct inbox inboxes[MODULES];
    btl_module *modules[MODULES];
    struct stream streams[MODULES];
    for (int i = 0; i < MODULES; i++) {
        open_module(NULL);
        MUST(btl_set_handler(me.module, NOTE_TAG, take_note, &inboxes[i]));
        quiet_barrier();
        modules[i] = me.module;
        streams[i] = (struct stream){.context = me.context, .endpoint = add_rank(!me.rank), .id = i};
        quiet_barrier();
    }
    for (int i = 0; i < MODULES; i++) {
        me.context = streams[i].context;
        send_notes(&streams[i], NOTES + i);
        UNTIL(inboxes[i].next[i] == NOTES + (unsigned)i);
        MUST(btl_flush(me.context, NULL));
        barrier();
    }
    for (int i = 0; i < MODULES; i++) {
        CHECK_EQ(inboxes[i].total, NOTES + i);
        me.module = modules[i];
        MUST(close_module());
    }
}

static void live_once(void)
{
    open_module(NULL);
    quiet_barrier();
    add_rank(!me.rank);
    warm_up();
    /* We leave these objects open on purpose: closing the module must free them. */
    void *memory;
    btl_region *region;
    btl_context *context;
    struct btl_fragment *fragment;
    MUST(btl_allocate(me.module, MIB, ALL_ACCESS, &memory, &region));
    MUST(btl_context_create(me.module, BTL_CONTEXT_PRIVATE, &context));
    MUST(btl_fragment_alloc(me.context, &fragment));
    MUST(close_module());
    quiet_barrier();
}

/* Counts descriptors, except the provider's connections, which lack FD_CLOEXEC. The provider leaks a connection whose
 * request is still unread when it closes. */
static int count_descriptors(void)
{
    int count = 0;
    for (int descriptor = 0; descriptor < 1024; descriptor++) {
        struct sockaddr_storage address = {0};
        int flags = fcntl(descriptor, F_GETFD), listens = 0;
        getsockname(descriptor, (struct sockaddr *)&address, &(socklen_t){sizeof address});
        getsockopt(descriptor, SOL_SOCKET, SO_ACCEPTCONN, &listens, &(socklen_t){sizeof listens});
        count += flags >= 0 && (address.ss_family != AF_INET || listens || (flags & FD_CLOEXEC));
    }
    return count;
}

RANKS_TEST(module, reopens_and_leaves_nothing_behind, .start = START_BARE)
{
    live_once();
    int descriptors = count_descriptors(), threads = count_entries("/proc/self/task");
    for (int life = 0; life < 3; life++)
        live_once();
    CHECK_EQ(count_descriptors(), descriptors);
    QUIETLY_UNTIL(count_entries("/proc/self/task") <= threads);

    char pattern[64];
    glob_t found;
    snprintf(pattern, sizeof pattern, "/dev/shm/%d[!0-9]*", getpid());
    CHECK_EQ(glob(pattern, 0, NULL, &found), GLOB_NOMATCH);
}

RANKS_TEST(module, open_that_runs_out_of_descriptors_undoes_itself, BARE_PROCESS)
{
    if (link_is("shm") || link_is("sockets"))
        SKIP("this provider crashes when it finds no descriptor");
    struct rlimit usual, tight;
    CHECK_EQ(getrlimit(RLIMIT_NOFILE, &usual), 0);
    open_module(NULL);
    MUST(close_module());
    int descriptors = count_entries("/proc/self/fd"), failures = 0;

    for (tight = (struct rlimit){descriptors - 1, usual.rlim_max};; tight.rlim_cur++, failures++) {
        CHECK_EQ(setrlimit(RLIMIT_NOFILE, &tight), 0);
        int status = open_with("receivers=2", 0, 0, &me.module);
        CHECK_EQ(setrlimit(RLIMIT_NOFILE, &usual), 0);
        if (status == 0)
            break;
        CHECK(strstr(btl_last_error(), "btl_open"));
        CHECK_EQ(count_entries("/proc/self/fd"), descriptors);
    }
    CHECK(failures > 0);
}

RANKS_TEST(module, counts_what_it_did, .ranks = 2)
{
    struct exposed exposed = expose(KIB, ALL_ACCESS, HEAP_MEMORY);
    const struct remote *remote = exposed.next;
    struct inbox *inbox = open_inbox();
    struct stream stream = {.context = me.context, .endpoint = me.next, .size = 100};
    char buffer[30] = "";
    uint64_t one = 1;
    CHECK_EQ(counters_of(me.module).messages_sent, 0);
    barrier();

    send_notes(&stream, 7);
    for (int i = 0; i < 3; i++)
        RETRY(btl_put(me.context, me.next, buffer, 10, remote->address + 16 * i + 8, remote->key, 0, NULL));
    RETRY(btl_get(me.context, me.next, buffer + 10, 20, remote->address + 512, remote->key, 0, NULL));
    RETRY(btl_atomic(me.context, me.next, BTL_ADD, BTL_UINT64, &one, NULL, remote->address, remote->key, 0, NULL));
    withdraw(&exposed);
    UNTIL(inbox->total == 7);

    struct btl_counters counters = counters_of(me.module);
    CHECK_EQ(counters.messages_sent, 7);
    CHECK_EQ(counters.messages_received, 7);
    CHECK_EQ(counters.bytes_sent, 700);
    CHECK_EQ(counters.bytes_received, 700);
    CHECK(counters.packets_sent > 0 && counters.packets_received > 0);
    CHECK_EQ(counters.packets_dropped, 0);
    CHECK_EQ(counters.puts, 3);
    CHECK_EQ(counters.bytes_put, 30);
    CHECK_EQ(counters.gets, 1);
    CHECK_EQ(counters.bytes_got, 20);
    CHECK_EQ(counters.atomics, 1);
    CHECK_EQ(counters.peers_failed, 0);
}

RANKS_TEST(module, counts_cache_hits, .ranks = 1, .params = "cache=on cache_monitor=off", .with_fabric = true)
{
    static char memory[64 * KIB];
    if (!link_has_rma())
        SKIP("this provider is given no RMA");
    struct btl_counters before = counters_of(me.module);
    for (int i = 0; i < 3; i++) {
        btl_region *region;
        MUST(btl_register(me.module, memory, sizeof memory, BTL_READ, &region));
        MUST(btl_deregister(region));
    }
    CHECK_EQ(counters_of(me.module).cache_misses - before.cache_misses, 1);
    CHECK_EQ(counters_of(me.module).cache_hits - before.cache_hits, 2);
}
