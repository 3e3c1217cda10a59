/* btl_check: what its parts share.
 *
 * Each thread of each rank is a worker. It owns one slice of every rank's memories and one stream of messages to every
 * rank, so it knows what they must hold without asking anyone. Contents follow from the seed. */
#pragma once
#include <btl/btl.h>
#include <btl/collective.h>
#include <btl/window.h>
#include <stdatomic.h>
#include <stdbool.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

enum { MAX_THREADS = 16, PATIENCE_SECONDS = 60 };

/* The guide's first eight promises, in its order, and the layers built on them. */
enum promise {
    ORDER,
    STRANGERS,
    VISIBILITY,
    ATOMICITY,
    BOUNDS,
    HANDLERS,
    DELIVERY,
    MISUSE,
    MATCHING,
    WINDOWS,
    CHAINS,
    COLLECTIVES,
    PROMISES
};

/* A message's tag combines one of these topics with the worker that began the exchange. */
enum topic {
    PLAIN,
    ANNOUNCED,
    ECHO,
    QUESTION,
    ANSWER,
    NOTICE,
    REQUEST,
    REQUEST_ACK,
    GREETING,
    FLOOD,
    COMPLAINT,
};

enum memory { REGISTERED, ALLOCATED, REVOCABLE, WINDOW_ALLOCATED, WINDOW_OWN, MEMORIES };
enum { REGIONS = WINDOW_ALLOCATED, COUNTERS = 3 };

/* The layout of each memory. */
struct arena {
    uint64_t counters[COUNTERS];
    uint64_t signal, entered;
    _Atomic uint64_t flood_over;
    struct request_slot {
        uint64_t token, copy;
        _Atomic uint64_t done;
    } request_slots[MAX_THREADS];
    _Alignas(64) unsigned char slices[];
};

/* What each rank tells the others at the start. */
struct card {
    struct {
        uint64_t address;
        unsigned char key[BTL_MAX_KEY_SIZE];
    } regions[REGIONS];
    uint64_t slice_size;
    uint64_t address_size;
    unsigned char address[BTL_MAX_ADDRESS_SIZE];
};

/* A stretch of one rank's memory. */
struct span {
    int rank;
    enum memory memory;
    size_t offset, size;
};

struct worker {
    int index;
    btl_context *context;
    uint64_t random;
    unsigned char *model, *buffer; /* each of the size of a slice */
};

struct run {
    uint64_t seed;
    int threads;
    btl_job *job;
    struct btl_job_info info;
    struct btl_attributes attributes;
    btl_endpoint **endpoints; /* by rank */
    struct card *cards;       /* by rank */
    size_t slice_size;
    struct arena *arenas[MEMORIES];
    btl_window *window;
};

extern struct run run;

/* report.c: the operation in hand, the count of checks, and the verdict. */
void report_start(void);
void begin(enum promise promise, const char *format, ...) __attribute__((format(printf, 2, 3)));
_Noreturn void fail(const char *format, ...) __attribute__((format(printf, 1, 2)));
_Noreturn void fail_for(enum promise promise, const char *format, ...) __attribute__((format(printf, 2, 3)));
int must(int result);
void count_check(enum promise promise);
void verify_bytes(const void *found, const void *expected, size_t size);
void report_progress(double seconds, uint64_t rounds);
void report_kept(unsigned promises);
int report_verdict(int status);
void capture_start(void);
bool capture_end(void);

/* VERIFY charges a failure to the thread's current operation. Handlers and callbacks have none, so they name the
 * promise with VERIFY_FOR. */
#define VERIFY(condition, ...) ((condition) ? count_check(PROMISES) : fail(__VA_ARGS__))
#define VERIFY_FOR(promise, condition, ...) ((condition) ? count_check(promise) : fail_for(promise, __VA_ARGS__))

/* file.c: the file of --report, which rank 0 writes. `name` and `wanted_provider` may be NULL. */
void file_request(const char *name, const char *wanted_provider);
void file_begin(void);
void file_end(void);
/* Prints to standard output, and to that file. */
void say(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* common.c */
double now(void);
void *allocate(size_t count, size_t size);
void *map_pages(size_t size);
void describe_parameter(const char *name, struct btl_param *param);
uint64_t parameter(const char *name);
void listen_to(enum topic topic, btl_handler handler);
void wait_a_little(btl_context *context, double since, const char *what);
void await_completion(btl_context *context, struct btl_completion *completion);
btl_module *open_stranger(int rank, uint64_t proc, btl_endpoint **endpoint);

#define AWAIT(context, condition, what)        \
    for (double since_ = now(); !(condition);) \
    wait_a_little(context, since_, what)

/* Repeats a data call until it is accepted. */
#define POST(context, call)                                                 \
    do {                                                                    \
        int posted_;                                                        \
        AWAIT(context, (posted_ = (call)) != -EAGAIN, "room for the call"); \
        must(posted_);                                                      \
    } while (0)

static inline unsigned tag_of(enum topic topic, int worker)
{
    return topic * MAX_THREADS + (unsigned)worker;
}

static inline int worker_of(const struct btl_message *message)
{
    return (int)(message->tag % MAX_THREADS);
}

static inline size_t stream_count(void)
{
    return (size_t)run.info.ranks * (size_t)run.threads;
}

static inline size_t stream_of(int rank, int worker)
{
    return (size_t)rank * (size_t)run.threads + (size_t)worker;
}

static inline int neighbour(int distance)
{
    return (run.info.rank + 2 * run.info.ranks + distance) % run.info.ranks;
}

int rank_of(const struct btl_message *message);

/* model.c: numbers, sizes, bytes and arithmetic that both ends can work out. */
uint64_t mix(uint64_t a, uint64_t b);
uint64_t draw(uint64_t *random);
size_t draw_below(uint64_t *random, size_t limit);
size_t draw_size(uint64_t *random, size_t most);
void shuffle(uint64_t *random, int *numbers, size_t count);
void fill(void *data, size_t size, uint64_t seed);
size_t first_wrong(const void *data, size_t size, uint64_t seed);
uint64_t digest(const void *data, size_t size);
size_t type_size(enum btl_type type);
const char *type_name(enum btl_type type);
const char *op_name(enum btl_op op);
bool is_real(enum btl_type type);
enum btl_op draw_op(uint64_t *random, enum btl_type type, enum btl_op extra);
void store_number(void *element, enum btl_type type, int64_t number);
int64_t load_number(const void *element, enum btl_type type);
void fill_elements(void *data, size_t count, enum btl_type type, enum btl_op op, uint64_t seed);
void combine(void *into, const void *operand, size_t count, enum btl_type type, enum btl_op op);

/* memory.c: the memories, and questions to their owners. */
void memory_start(void);
void memory_finish(void);
const char *memory_name(enum memory memory);
struct span slice_of(int owner, int worker, int rank, enum memory memory);
struct span draw_span(struct worker *worker, enum memory memory, size_t size, size_t alignment);
unsigned char *local_bytes(const struct span *span);
uint64_t address_of(const struct span *span);
const void *key_of(const struct span *span);
void span_fill(struct worker *worker, const struct span *span, uint64_t seed);
bool span_holds(struct worker *worker, const struct span *span, const void *expected);
void span_await_notice(struct worker *worker, const struct span *span);

static inline bool in_window(const struct span *span)
{
    return span->memory >= WINDOW_ALLOCATED;
}

/* The exercises of one worker. */
void messages_start(void);
void exercise_messages(struct worker *worker);
void messages_flush(struct worker *worker);
void messages_audit(struct worker *worker);
void exercise_put(struct worker *worker, enum memory memory);
void exercise_get(struct worker *worker, enum memory memory);
void exercise_fence(struct worker *worker, enum memory memory);
void exercise_notify(struct worker *worker, enum memory memory);
void exercise_put_all(struct worker *worker, enum memory memory);
void atomics_start(void);
void exercise_atomics(struct worker *worker, enum memory memory);
void exercise_counters(struct worker *worker, enum memory memory, int rank);
void atomics_audit(void);
void handlers_start(void);
void exercise_handlers(struct worker *worker);

/* The exercises that all ranks do together. They draw from a random sequence that all ranks share. */
void exercise_signal(struct worker *worker, uint64_t *shared);
void exercise_tags(uint64_t *shared);
void exercise_chain(struct worker *worker, uint64_t *shared);
void exercise_collectives(struct worker *worker, uint64_t *shared);
void strangers_start(void);
bool is_strangers_end(const struct btl_error *error);
void exercise_strangers(struct worker *worker);
void exercise_misuse(struct worker *worker);
void verify_signals(void);

/* collective.c: for the checker's own bookkeeping. */
void meet(void);
void add_up(uint64_t *numbers, size_t count);
void share(void *blocks, size_t size);
void trade(void *blocks, size_t size);
