/* The memories that ranks expose, and questions to their owners, who look with plain loads and stores. */
#include "check.h"
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum {
    HOST_BUDGET = 40 << 20,  /* bytes of each memory, summed over the ranks of a host */
    LARGEST_SLICE = 9 << 20, /* above the largest transfer of verbs */
    PAGE = 4096,
    ACCESS = BTL_READ | BTL_WRITE | BTL_ATOMIC,
};

struct question {
    enum { FILL, DIGEST, TAKE_NOTICE } what;
    struct span span;
    uint64_t seed;
};

/* What the owner of a memory remembers about each worker that uses it. */
static struct guest {
    struct span filled;
    atomic_uint notices;
} * guests;

static struct {
    atomic_bool ready;
    uint64_t value;
} answers[MAX_THREADS];

static btl_region *regions[REGIONS];

static size_t arena_size(void)
{
    return PAGE + stream_count() * run.slice_size;
}

const char *memory_name(enum memory memory)
{
    return (const char *[]){"registered memory", "allocated memory", "a revocable region", "an allocated segment",
                            "a segment of the program's"}[memory];
}

/* The slice that a worker of rank `owner` has in `rank`. */
struct span slice_of(int owner, int worker, int rank, enum memory memory)
{
    return (struct span){rank, memory, sizeof(struct arena) + stream_of(owner, worker) * run.slice_size,
                         run.slice_size};
}

struct span draw_span(struct worker *worker, enum memory memory, size_t size, size_t alignment)
{
    int rank = (int)draw_below(&worker->random, (size_t)run.info.ranks);
    struct span span = slice_of(run.info.rank, worker->index, rank, memory);
    span.offset += draw_below(&worker->random, (span.size - size) / alignment + 1) * alignment;
    span.size = size;
    return span;
}

unsigned char *local_bytes(const struct span *span)
{
    return (unsigned char *)run.arenas[span->memory] + span->offset;
}

/* An address in a region, or a place in the window: by pointer in its first segment, and by offset in its second. */
uint64_t address_of(const struct span *span)
{
    if (span->memory == WINDOW_ALLOCATED)
        return BTL_AT(local_bytes(span));
    if (span->memory == WINDOW_OWN)
        return arena_size() + span->offset;
    return run.cards[span->rank].regions[span->memory].address + span->offset;
}

const void *key_of(const struct span *span)
{
    return run.cards[span->rank].regions[span->memory].key;
}

static void on_question(const struct btl_message *message, void *unused)
{
    (void)unused;
    const struct question *question = message->data;
    struct guest *guest = &guests[stream_of(rank_of(message), worker_of(message))];
    uint64_t answer = 0;
    if (question->what == FILL) {
        guest->filled = question->span;
        fill(local_bytes(&question->span), question->span.size, question->seed);
    } else if (question->what == DIGEST) {
        answer = digest(local_bytes(&question->span), question->span.size);
    } else {
        answer = atomic_exchange(&guest->notices, 0);
    }
    int result = btl_reply(message, tag_of(ANSWER, worker_of(message)), NULL, 0, &answer, sizeof answer, 0);
    VERIFY_FOR(HANDLERS, result == 0, "a reply was refused: %s", btl_last_error());
}

static void on_answer(const struct btl_message *message, void *unused)
{
    (void)unused;
    answers[worker_of(message)].value = *(const uint64_t *)message->data;
    answers[worker_of(message)].ready = true;
}

/* Handles the notification of a put. It carries the digest that the most recently filled span must now have. */
static void on_notice(const struct btl_message *message, void *unused)
{
    (void)unused;
    int rank = rank_of(message);
    struct guest *guest = &guests[stream_of(rank, worker_of(message))];
    VERIFY_FOR(VISIBILITY, *(const uint64_t *)message->data == digest(local_bytes(&guest->filled), guest->filled.size),
               "btl_put_notify from rank %d into %zu bytes of %s: the handler ran, but the bytes are wrong", rank,
               guest->filled.size, memory_name(guest->filled.memory));
    guest->notices++;
}

static uint64_t ask(struct worker *worker, const struct question *question)
{
    btl_endpoint *owner = run.endpoints[question->span.rank];
    answers[worker->index].ready = false;
    POST(worker->context,
         btl_send(worker->context, owner, tag_of(QUESTION, worker->index), question, sizeof *question, 0));
    must(btl_expect(worker->context, owner, 1));
    AWAIT(worker->context, answers[worker->index].ready, "the target's answer");
    must(btl_expect(worker->context, owner, 0));
    return answers[worker->index].value;
}

/* Has the owner fill a span, and fills the worker's model alike. */
void span_fill(struct worker *worker, const struct span *span, uint64_t seed)
{
    ask(worker, &(struct question){FILL, *span, seed});
    fill(worker->model, span->size, seed);
}

bool span_holds(struct worker *worker, const struct span *span, const void *expected)
{
    return ask(worker, &(struct question){DIGEST, *span, 0}) == digest(expected, span->size);
}

void span_await_notice(struct worker *worker, const struct span *span)
{
    uint64_t count;
    AWAIT(worker->context, (count = ask(worker, &(struct question){TAKE_NOTICE, *span, 0})) > 0, "the notification");
    VERIFY(count == 1, "the handler ran %llu times", (unsigned long long)count);
}

/* Agrees on the size of a slice: the largest that every host can afford. */
static void agree_on_slice_size(struct card *mine)
{
    size_t affordable = HOST_BUDGET / run.info.local_count / stream_count(), least = 2 * run.attributes.max_eager;
    mine->slice_size = affordable < LARGEST_SLICE ? affordable : LARGEST_SLICE;
    share(run.cards, sizeof *mine);
    size_t size = LARGEST_SLICE;
    for (int rank = 0; rank < run.info.ranks; rank++)
        if (run.cards[rank].slice_size < size)
            size = run.cards[rank].slice_size;
    run.slice_size = ((size > least ? size : least) / PAGE + 2) * PAGE;
}

static void open_regions(struct card *mine)
{
    for (enum memory memory = 0; memory < (enum memory)REGIONS; memory++) {
        begin(VISIBILITY, "opening %zu bytes as %s", arena_size(), memory_name(memory));
        void *base = memory == ALLOCATED ? NULL : map_pages(arena_size());
        if (base)
            must(btl_register(run.info.module, base, arena_size(), ACCESS | (memory == REVOCABLE ? BTL_REVOCABLE : 0),
                              &regions[memory]));
        else
            must(btl_allocate(run.info.module, arena_size(), ACCESS, &base, &regions[memory]));
        run.arenas[memory] = base;
        mine->regions[memory].address = (uintptr_t)base;
        must(btl_region_key(regions[memory], mine->regions[memory].key));
    }
}

static void open_window(void)
{
    begin(WINDOWS, "creating a window of twice %zu bytes", arena_size());
    struct btl_segment segments[] = {{NULL, arena_size()}, {map_pages(arena_size()), arena_size()}};
    must(btl_window_create(run.info.team, segments, COUNT_OF(segments), &run.window));
    void *object;
    must(btl_window_alloc(run.window, arena_size(), PAGE, &object));
    run.arenas[WINDOW_ALLOCATED] = object;
    run.arenas[WINDOW_OWN] = segments[1].base;
}

void memory_start(void)
{
    guests = allocate(stream_count(), sizeof *guests);
    listen_to(QUESTION, on_question);
    listen_to(ANSWER, on_answer);
    listen_to(NOTICE, on_notice);

    run.cards = allocate((size_t)run.info.ranks, sizeof *run.cards);
    struct card *mine = &run.cards[run.info.rank];
    struct btl_address address;
    must(btl_get_address(run.info.module, &address));
    if (address.size > sizeof mine->address)
        fail("an address of %zu bytes is too long", address.size);
    memcpy(mine->address, address.bytes, address.size);
    mine->address_size = address.size;
    agree_on_slice_size(mine);

    open_regions(mine);
    open_window();
    share(run.cards, sizeof *mine);
}

void memory_finish(void)
{
    begin(WINDOWS, "destroying the window");
    must(btl_window_free(run.window, run.arenas[WINDOW_ALLOCATED]));
    must(btl_window_destroy(run.window));
    munmap(run.arenas[WINDOW_OWN], arena_size());
    begin(VISIBILITY, "releasing the regions");
    for (int memory = 0; memory < REGIONS; memory++) {
        must(btl_deregister(regions[memory]));
        if (memory != ALLOCATED)
            munmap(run.arenas[memory], arena_size());
    }
}
