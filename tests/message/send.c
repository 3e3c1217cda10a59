/* Promise 1: messages arrive once, whole and in order, whichever call sent them and whatever their size. */
#include "support/harness.h"
#include "support/notes.h"
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum way { COPY, GATHER, FRAGMENT, ANY_SIZE, WAYS };
enum { MAX_ENTRIES = 2048 };

struct entry {
    enum way way;
    size_t size, header_size;
    unsigned flags;
};

/* Every rank writes the same script, so that a receiver knows what must come next. */
static struct entry script[MAX_ENTRIES];
static size_t entries, received[MAX_RANKS];

static void add_entry(enum way way, size_t size, size_t header_size, unsigned flags)
{
    CHECK(entries < MAX_ENTRIES);
    if (way == ANY_SIZE || size <= me.attributes.max_eager)
        script[entries++] = (struct entry){way, size, way == GATHER || way == ANY_SIZE ? header_size : 0, flags};
}

static uint64_t seed_of(uint64_t sender, size_t number)
{
    return sender << 32 | number;
}

static void check_message(const struct btl_message *message, void *data)
{
    (void)data;
    uint64_t sender = btl_endpoint_proc(message->source);
    CHECK(sender < (uint64_t)me.ranks && message->source == me.peers[sender]);
    size_t number = received[sender]++;
    CHECK(number < entries);
    CHECK_EQ(message->tag, number % BTL_TAGS);
    CHECK_EQ(message->size, script[number].size);
    CHECK_EQ(message->header_size, script[number].header_size);
    CHECK(message->context == me.context && !message->payload && message->can_reply);
    CHECK((uintptr_t)message->data % 8 == 0 && (uintptr_t)message->header % 8 == 0);
    CHECK_PATTERN(message->data, message->size, seed_of(sender, number));
    CHECK_PATTERN(message->header, message->header_size, ~seed_of(sender, number));
}

static void spoil_and_free(void *data, size_t size)
{
    explicit_bzero(data, size);
    free(data);
}

struct send_buffer {
    struct btl_completion completion;
    char *block;
    size_t size;
};

static void free_send_buffer(struct btl_completion *completion)
{
    struct send_buffer *buffer = completion->data;
    CHECK_EQ(completion->status, 0);
    spoil_and_free(buffer->block, buffer->size);
    free(buffer);
}

static void send_entry(btl_endpoint *to, size_t number)
{
    const struct entry *entry = &script[number];
    size_t size = entry->size, skew = number % 8, third = size / 3;
    unsigned tag = number % BTL_TAGS, flags = entry->flags;
    char *header = new_pattern(entry->header_size, ~seed_of(me.rank, number));
    char *block = new_zeroed(size + skew), *data = block + skew;
    fill_pattern(data, size, seed_of(me.rank, number));

    if (entry->way == COPY) {
        RETRY(btl_send(me.context, to, tag, data, size, flags));
    } else if (entry->way == GATHER) {
        struct iovec pieces[] = {{data, third}, {NULL, 0}, {data + third, size - third}};
        RETRY(btl_sendv(me.context, to, tag, header, entry->header_size, pieces, COUNT_OF(pieces), flags, NULL));
    } else if (entry->way == FRAGMENT) {
        struct btl_fragment *fragment;
        RETRY(btl_fragment_alloc(me.context, &fragment));
        memcpy(fragment->data, data, size);
        memset(fragment->room, 0xff, BTL_FRAGMENT_ROOM);
        RETRY(btl_fragment_send(me.context, to, tag, fragment, size, flags, NULL));
        MUST(btl_fragment_free(fragment));
    } else {
        struct send_buffer *buffer = new_zeroed(sizeof *buffer);
        *buffer = (struct send_buffer){{.callback = free_send_buffer, .data = buffer}, block, size + skew};
        RETRY(btl_send_any(me.context, to, tag, header, entry->header_size, data, size, flags, &buffer->completion));
    }
    if (entry->way != ANY_SIZE)
        spoil_and_free(block, size + skew);
    spoil_and_free(header, entry->header_size);
}

/* Everyone sends the script to everyone, oneself included. */
static void play_script(void)
{
    for (unsigned tag = 0; tag < BTL_TAGS; tag++)
        MUST(btl_set_handler(me.module, tag, check_message, NULL));
    barrier();
    for (size_t number = 0; number < entries; number++)
        for (int rank = 0; rank < me.ranks; rank++)
            send_entry(me.peers[rank], number);
    MUST(btl_flush(me.context, NULL));
    for (int rank = 0; rank < me.ranks; rank++)
        UNTIL(received[rank] == entries);
}

static void add_sizes_around(size_t threshold)
{
    for (size_t size = threshold - 1; size <= threshold + 1; size++)
        for (enum way way = 0; way < WAYS; way++)
            add_entry(way, size, size % 2 ? me.attributes.max_header : 0, 0);
}

RANKS_TEST(send, every_way_at_every_threshold, .ranks = 2)
{
    /* Try every small size, because the providers' inject limits, less our headers, lie in this range. */
    for (size_t size = 0; size < 270; size++)
        add_entry(size % WAYS, size, size % 11, 0);
    for (size_t threshold = 1; threshold <= MIB; threshold *= 2)
        add_sizes_around(threshold);
    add_sizes_around(me.attributes.max_eager);
    play_script();
}

static void play_random_script(void)
{
    uint64_t random = 7;
    while (entries < 600) {
        size_t limit = (size_t)1 << splitmix64(&random) % 18;
        size_t size = splitmix64(&random) % limit;
        size_t header_size = splitmix64(&random) % (me.attributes.max_header + 1);
        unsigned flags = splitmix64(&random) % 4 ? 0 : BTL_LOCAL;
        if (splitmix64(&random) % 32 == 0 && size <= me.attributes.max_eager)
            flags |= BTL_NOW;
        add_entry(splitmix64(&random) % WAYS, size, header_size, flags);
    }
    play_script();
}

Test(send, a_random_mix_among_three)
{
    RUN_RANKS(play_random_script, .ranks = 3);
}

Test(send, a_random_mix_with_the_smallest_pools)
{
    RUN_RANKS(play_random_script, .params = SMALLEST_POOLS " max_eager=256");
}

Test(send, a_random_mix_unpacked_and_without_locks)
{
    RUN_RANKS(play_random_script, .params = "packing=off cross_memory=off", .flags = BTL_OPEN_ONE_THREAD);
}

Test(send, a_random_mix_between_unlike_peers)
{
    RUN_RANKS(play_random_script, .params = link_is_shimmed() ? NULL : "max_eager=60k",
              .rank_params = {"credits=1 posted_receives=2", "credits=200 backlog=100 packing=off"});
}

RANKS_TEST(send, a_fragment_can_be_sent_again_and_to_many, .ranks = 3)
{
    enum { ROUNDS = 20 };
    struct inbox *inbox = open_inbox();
    struct btl_fragment *fragment;
    size_t size = me.attributes.max_eager;
    MUST(btl_fragment_alloc(me.context, &fragment));
    CHECK((uintptr_t)fragment->data % 8 == 0 && (uintptr_t)fragment->room % 16 == 0);
    fill_pattern(fragment->room, BTL_FRAGMENT_ROOM, 1);
    barrier();
    for (uint32_t round = 0; round < ROUNDS; round++) {
        struct btl_completion done = {0};
        struct note *note = fragment->data;
        *note = (struct note){me.rank, round};
        fill_pattern(note + 1, size - sizeof *note, round);
        for (int rank = 0; rank < me.ranks; rank++)
            RETRY(
                btl_fragment_send(me.context, me.peers[rank], NOTE_TAG, fragment, size, round % 2 * BTL_LOCAL, &done));
        MUST(btl_wait(me.context, &done, -1));
    }
    CHECK_PATTERN(fragment->room, BTL_FRAGMENT_ROOM, 1);
    MUST(btl_fragment_free(fragment));
    UNTIL(inbox->total == ROUNDS * 3);
}

/* The source is sparse memory with a mark in each stretch, so that a size past 32 bits needs real memory for only one
 * copy. */
#define HUGE_SIZE (((size_t)4 << 30) + 4099)
#define STRETCH (16 * MIB)
enum { MARK = 4099 };

static void check_marks(const char *memory)
{
    for (size_t at = 0; at < HUGE_SIZE; at += STRETCH)
        CHECK_PATTERN(memory + at, MARK, at);
}

static void fetch_huge(const struct btl_message *message, void *data)
{
    struct btl_completion *fetched = data;
    CHECK_EQ(message->size, HUGE_SIZE);
    MUST(btl_fetch(message->payload, fetched->data, message->size, fetched));
    MUST(btl_release(message->context, fetched));
}

RANKS_TEST(slow_send, past_4_gib, .seconds = 300)
{
    if (sanitized() || (me.attributes.features & BTL_PINS_MEMORY))
        SKIP("4 GiB is too much to shadow or to pin");
    if ((size_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) < HUGE_SIZE / 2 * 3)
        SKIP("it needs 6 GiB of memory");
    char *memory = mmap(NULL, HUGE_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    CHECK(memory != MAP_FAILED);
    struct btl_completion done = {.data = memory};
    if (me.rank == 0) {
        for (size_t at = 0; at < HUGE_SIZE; at += STRETCH)
            fill_pattern(memory + at, MARK, at);
        barrier();
        RETRY(btl_send_any(me.context, me.next, 1, NULL, 0, memory, HUGE_SIZE, 0, &done));
    } else {
        madvise(memory, HUGE_SIZE, MADV_HUGEPAGE);
        MUST(btl_hold(me.context, &done));
        MUST(btl_set_announce_handler(me.module, 1, fetch_huge, &done));
        barrier();
    }
    MUST(btl_wait(me.context, &done, -1));
    check_marks(memory);
}
