/* Two ranks work on each other, and check every byte, while the network between them misbehaves. */
#include "support/crew.h"
#include "support/hosts.h"
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { REQUEST_TAG = 1, REPLY_TAG, NOTIFY_TAG };
enum { LARGEST_SHIFT = 20, LARGEST = 1 << LARGEST_SHIFT, SHIFTS = 251, BATCH = 32, RESETS = 12, BRIEF_MS = 400 };
enum work { MESSAGES = 1, TRANSFERS = 2, ATOMICS = 4, EVERYTHING = 7 };

struct ordeal {
    enum work work;
    void (*begin)(void); /* makes a fault before the first contact, or is NULL */
    void (*faults)(void);
};

/* What each rank exposes. */
struct layout {
    uint64_t counter;
    unsigned char fenced[LARGEST], notified[LARGEST];
};

static struct shared {
    atomic_uint rounds[2], requests[2], notifications[2]; /* what each rank has done or taken */
    atomic_bool calm;
} * shared;

static struct exposed exposed;
static unsigned char *pattern, *copy;
static uint32_t requests_sent, replies_taken, notifications_sent;
static uint64_t added, seed;

/* Both ranks can tell the size and the bytes of anything from its number. Each power of two is as likely. */
static size_t size_of(uint64_t number)
{
    uint64_t state = number, limit = UINT64_C(1) << splitmix64(&state) % (LARGEST_SHIFT + 1);
    return 1 + splitmix64(&state) % limit;
}

static unsigned char *bytes_of(uint64_t number)
{
    return pattern + number % SHIFTS;
}

static void check_bytes(const void *data, size_t size, uint64_t number)
{
    CHECK_THAT(memcmp(data, bytes_of(number), size) == 0, "the %zu bytes of number %d are wrong", size, (int)number);
}

static size_t reply_size_of(uint32_t number)
{
    return size_of(number) % me.attributes.max_eager;
}

static void take_request(const struct btl_message *request, void *data)
{
    (void)data;
    uint32_t number = *(const uint32_t *)request->header;
    CHECK_EQ(number, shared->requests[me.rank]++);
    CHECK_EQ(request->size, size_of(number));
    check_bytes(request->data, request->size, number);
    MUST(btl_reply(request, REPLY_TAG, &number, sizeof number, request->data, reply_size_of(number), 0));
}

static void take_reply(const struct btl_message *reply, void *data)
{
    (void)data;
    uint32_t number = *(const uint32_t *)reply->header;
    CHECK_EQ(number, replies_taken++);
    CHECK_EQ(reply->size, reply_size_of(number));
    check_bytes(reply->data, reply->size, number);
}

static void take_notification(const struct btl_message *message, void *data)
{
    (void)data;
    uint64_t number = *(const uint64_t *)message->data;
    CHECK_EQ(number, shared->notifications[me.rank]);
    check_bytes(((struct layout *)exposed.memory)->notified, size_of(number), number);
    shared->notifications[me.rank]++;
}

static void send_requests(void)
{
    for (uint32_t end = requests_sent + BATCH; requests_sent < end; requests_sent++)
        RETRY(btl_send_any(me.context, me.next, REQUEST_TAG, &requests_sent, sizeof requests_sent,
                           bytes_of(requests_sent), size_of(requests_sent), 0, NULL));
}

/* A put that is repeated too late would overwrite the one after the fence. */
static void put_twice_and_get(void)
{
    uint64_t number = splitmix64(&seed), address = exposed.next->address + offsetof(struct layout, fenced);
    size_t size = size_of(number);
    struct btl_completion done = {0};
    RETRY(
        btl_put(me.context, me.next, bytes_of(number + 1), size_of(number + 1), address, exposed.next->key, 0, &done));
    RETRY(btl_fence(me.context, me.next));
    RETRY(btl_put(me.context, me.next, bytes_of(number), size, address, exposed.next->key, 0, &done));
    RETRY(btl_fence(me.context, me.next));
    RETRY(btl_get(me.context, me.next, copy, size, address, exposed.next->key, 0, &done));
    MUST(btl_wait(me.context, &done, -1));
    check_bytes(copy, size, number);
}

static void notify(void)
{
    uint32_t number = notifications_sent++;
    struct btl_piece piece = {bytes_of(number), exposed.next->address + offsetof(struct layout, notified),
                              size_of(number)};
    RETRY(btl_put_notify(me.context, me.next, &piece, 1, exposed.next->key, NOTIFY_TAG, number, 0, NULL));
    UNTIL(shared->notifications[!me.rank] == notifications_sent);
}

static int add_one(uint64_t *before, struct btl_completion *completion)
{
    return btl_atomic(me.context, me.next, BTL_ADD, BTL_UINT64, &(uint64_t){1}, before, exposed.next->address,
                      exposed.next->key, 0, completion);
}

static void add_exactly_once(void)
{
    uint64_t before[BATCH], seen = 0;
    struct btl_completion done = {0};
    for (int i = 0; i < BATCH; i++)
        RETRY(add_one(&before[i], &done));
    MUST(btl_wait(me.context, &done, -1));
    for (int i = 0; i < BATCH; i++) {
        CHECK_THAT(before[i] - added < BATCH, "an addition after %d others found %d", (int)added, (int)before[i]);
        seen |= UINT64_C(1) << (before[i] - added);
    }
    CHECK_EQ(seen, (UINT64_C(1) << BATCH) - 1);
    for (int i = 0; i < BATCH; i++)
        RETRY(add_one(NULL, &done));
    MUST(btl_wait(me.context, &done, -1));
    added += 2 * BATCH;
}

static void wait_for_a_round(void)
{
    for (int rank = 0; rank < 2; rank++)
        for (unsigned rounds = shared->rounds[rank]; shared->rounds[rank] == rounds;)
            usleep(1000);
}

/* Some resets follow each other so closely that they meet the reconnection itself. A lost peer leaves nothing to reset.
 */
static void resets(void)
{
    uint64_t state = 1;
    for (int done = 0; done < RESETS && !counters_of(me.module).peers_failed;) {
        done += reset_connections((int)(splitmix64(&state) % 2)) > 0;
        if (splitmix64(&state) % 3)
            usleep(splitmix64(&state) % 40000);
    }
}

static void take_link_down(void)
{
    set_link(0, "eth0", false);
}

static void bring_link_up(void)
{
    usleep(BRIEF_MS * 1000);
    set_link(0, "eth0", true);
}

static void outages(void)
{
    take_link_down();
    bring_link_up();
    wait_for_a_round();
    /* Neither host hears of the other's reset, and each begins to reconnect with no way through. */
    set_cable(1, "eth0", false);
    reset_connections(0);
    reset_connections(1);
    usleep(BRIEF_MS * 1000);
    set_cable(1, "eth0", true);
}

static void close_firewall(void)
{
    set_firewall(1, FIREWALL_RESETS);
}

static void open_firewall(void)
{
    usleep(BRIEF_MS * 1000);
    set_firewall(1, FIREWALL_OPEN);
}

static void refusals(void)
{
    close_firewall();
    open_firewall();
    wait_for_a_round();
    set_firewall(1, FIREWALL_PROHIBITS);
    reset_connections(0);
    open_firewall();
}

static void make_faults(int index)
{
    (void)index;
    const struct ordeal *ordeal = me.plan->data;
    if (!ordeal->begin)
        wait_for_a_round();
    ordeal->faults();
    wait_for_a_round();
    shared->calm = true;
}

static void work_through_faults(void (*round)(void))
{
    const struct ordeal *ordeal = me.plan->data;
    struct crew crew = {0};
    if (me.rank == 0 && ordeal->begin)
        ordeal->begin();
    quiet_barrier();
    if (me.rank == 0)
        start_crew(&crew, 1, make_faults);
    for (; !shared->calm; shared->rounds[me.rank]++)
        round();
    join_crew(&crew);
    MUST(btl_flush(me.context, NULL));
    barrier();

    struct btl_counters all[2], mine = counters_of(me.module);
    allgather(&mine, all, sizeof mine);
    CHECK_EQ(mine.peers_failed, 0);
    CHECK(ordeal->begin || all[0].reconnections + all[1].reconnections > 0);
}

static void mixed_round(void)
{
    enum work work = ((const struct ordeal *)me.plan->data)->work;
    if (work & MESSAGES) {
        UNTIL(requests_sent - replies_taken <= BATCH);
        send_requests();
    }
    if (work & TRANSFERS) {
        put_twice_and_get();
        notify();
    }
    if (work & ATOMICS)
        add_exactly_once();
}

static void check_counter(uint64_t least, uint64_t most)
{
    uint64_t bounds[2][2], counter = ((struct layout *)exposed.memory)->counter;
    allgather((uint64_t[]){least, most}, bounds, sizeof bounds[0]);
    CHECK_THAT(counter >= bounds[!me.rank][0] && counter <= bounds[!me.rank][1], "the counter is %d, not %d to %d",
               (int)counter, (int)bounds[!me.rank][0], (int)bounds[!me.rank][1]);
}

static void undergo(void)
{
    shared = me.scratch;
    seed = me.rank;
    pattern = new_pattern(LARGEST + SHIFTS, 1);
    copy = new_zeroed(LARGEST);
    MUST(btl_set_handler(me.module, REQUEST_TAG, take_request, NULL));
    MUST(btl_set_handler(me.module, REPLY_TAG, take_reply, NULL));
    MUST(btl_set_handler(me.module, NOTIFY_TAG, take_notification, NULL));
    exposed = expose(sizeof(struct layout), ALL_ACCESS, HEAP_MEMORY);
    work_through_faults(mixed_round);
    UNTIL(replies_taken == requests_sent);
    check_counter(added, added);
    withdraw(&exposed);
    free(pattern);
    free(copy);
}

#define ORDEAL(name, settings, ...)                                                                                 \
    Test(resending, name)                                                                                           \
    {                                                                                                               \
        RUN_ON_HOSTS(TWO_HOSTS, undergo, .params = "atomics=cpu " settings, .data = &(struct ordeal){__VA_ARGS__}); \
    }

ORDEAL(keeps_messages_and_replies_through_resets, "", MESSAGES, .faults = resets)
ORDEAL(keeps_transfers_through_resets, "", TRANSFERS, .faults = resets)
ORDEAL(keeps_unpacked_transfers_through_resets, "packing=off", TRANSFERS, .faults = resets)
ORDEAL(applies_atomics_once_through_resets, "", ATOMICS, .faults = resets)
ORDEAL(keeps_everything_through_resets_with_the_smallest_pools, SMALLEST_POOLS, EVERYTHING, .faults = resets)
ORDEAL(keeps_everything_through_resets_without_a_progress_thread, "progress_thread=off", EVERYTHING, .faults = resets)
ORDEAL(keeps_everything_through_outages, "", EVERYTHING, .faults = outages)
ORDEAL(keeps_everything_through_refusals, "", EVERYTHING, .faults = refusals)
ORDEAL(outlasts_an_outage_at_first_contact, "", EVERYTHING, take_link_down, bring_link_up)
ORDEAL(outlasts_a_refusal_at_first_contact, "", EVERYTHING, close_firewall, open_firewall)

static uint64_t in_doubt;

static void add_at_most_once(void)
{
    uint64_t before[BATCH];
    struct btl_completion done[BATCH] = {0};
    int status = 0, count = 0;
    for (; count < BATCH && status == 0; count += status == 0)
        UNTIL((status = add_one(&before[count], &done[count])) != -EAGAIN);
    CHECK_THAT(status == 0 || status == -ECONNRESET, "an atomic was refused with %d", status);
    for (int i = 0; i < count; i++) {
        UNTIL(btl_done(&done[i]));
        CHECK_THAT(done[i].status == 0 || done[i].status == -ECONNRESET, "an atomic gave %d", done[i].status);
        ++*(done[i].status ? &in_doubt : &added);
    }
}

HOSTS_TEST(resending, never_repeats_an_atomic_of_the_provider, TWO_HOSTS, .start = START_BARE,
           .data = &(struct ordeal){.faults = resets})
{
    shared = me.scratch;
    open_module(NULL);
    if (!(me.attributes.features & BTL_NATIVE_ATOMICS))
        SKIP("this provider has no atomics of its own");
    MUST(close_module());
    open_module("atomics=native");
    quiet_barrier();
    add_rank(!me.rank);
    exposed = expose(sizeof(struct layout), BTL_ATOMIC_64, HEAP_MEMORY);
    record_errors();
    add_at_most_once();
    struct crew crew = {0};
    barrier();
    if (me.rank == 0)
        start_crew(&crew, 1, make_faults);
    /* A provider that loses an atomic in silence costs us the peer, who hears of that only while we make progress. */
    for (; !shared->calm; shared->rounds[me.rank]++) {
        add_at_most_once();
        step(me.context);
    }
    join_crew(&crew);
    barrier();
    CHECK(counters_of(me.module).native_operations > 0);
    check_counter(added, added + in_doubt);
    close_module();
}
