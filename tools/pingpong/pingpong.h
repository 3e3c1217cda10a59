/* btl_pingpong: one process drives and measures, and another serves. */
#pragma once
#include "common/launch.h"
#include <btl/window.h>
#include <stdatomic.h>

enum op { OP_SEND, OP_TAG, OP_PUT, OP_GET, OP_FADD, OP_BARRIER, OP_ALLREDUCE };
enum { MOST_THREADS = 64 };

extern const char *const op_names[];

/* What to measure. The driver tells it to the others. */
struct plan {
    uint64_t least_size, most_size, window, iterations;
    enum op op;
    unsigned threads;
    bool check, in_window, sleeps;
};

struct options {
    struct plan plan;
    const char *provider, *listen, *connect;
    bool json;
};

/* One thread's share. The server keeps one for each of the driver's threads. */
struct lane {
    _Alignas(128) struct bench *bench;
    btl_context *context;
    uint32_t index;
    size_t size;
    uint64_t round;
    uint64_t tally; /* of additions at the driver, and of labelled messages at the server */
    char *source, *destination;
    size_t remote; /* where its slots begin in the server's memory */
    struct btl_completion sent, fetched;
    struct btl_tag_info matched;
    atomic_bool answered;
};

struct bench {
    struct plan plan;
    btl_job *job;
    struct btl_job_info info;
    int driver, server;
    btl_endpoint *peer;
    size_t max_eager;
    size_t lane_bytes;

    /* The server's memory, for put, get and fadd. */
    char *memory;
    btl_region *region;
    btl_window *window;
    struct {
        uint64_t address;
        char key[BTL_MAX_KEY_SIZE];
    } target;

    atomic_bool done;
    struct lane lanes[MOST_THREADS];
};

/* One kind of measurement. Only `step` is timed; the other two run with --check, and may be NULL. */
struct exercise {
    void (*prepare)(struct lane *lane);
    void (*step)(struct lane *lane);
    void (*verify)(struct lane *lane);
};

/* Seconds for one step. */
struct timing {
    double median, p99;
};

/* options.c */
struct options read_options(int argc, char **argv);

/* measure.c. In a collective, every rank calls it. */
struct timing measure(struct lane *lane, const struct exercise *exercise);

/* rails.c. Prints the rails that a context has used to a peer, as lines of text or as one field of a JSON object. */
void print_rails(btl_context *context, btl_endpoint *peer, bool json);

/* pattern.c */
void pattern_fill(void *bytes, size_t size, uint64_t seed);
/* Exits at the first wrong byte. */
void pattern_verify(const void *bytes, size_t size, uint64_t seed, const char *what);

/* messages.c */
enum tag { TAG_PING, TAG_LAST_PING, TAG_PONG, TAG_VERIFY, TAG_DONE };
extern const struct exercise send_exercise;
void messages_listen(struct bench *bench);
void await_answer(struct lane *lane);

/* tagged.c */
extern const struct exercise tag_exercise;
void tagged_listen(struct bench *bench);

/* onesided.c */
extern const struct exercise put_exercise, get_exercise, fadd_exercise;
void memory_open(struct bench *bench);
void memory_close(struct bench *bench);

/* collective.c */
extern const struct exercise barrier_exercise, allreduce_exercise;

static inline bool is_two_sided(const struct plan *plan)
{
    return plan->op <= OP_TAG;
}

static inline bool is_collective(const struct plan *plan)
{
    return plan->op >= OP_BARRIER;
}

/* Returns how many slots a window uses. Its operations use different bytes while that is cheap, and always when they
 * are checked. */
static inline size_t slots_for(const struct plan *plan, size_t size)
{
    enum { CHEAP = 64 << 10 };
    return plan->check || plan->window * size <= CHEAP ? plan->window : 1;
}

static inline size_t slot_stride(const struct plan *plan, size_t size)
{
    return slots_for(plan, size) > 1 ? size : 0;
}

/* Passes the time in a thread that has nothing to do until something arrives. */
static inline void idle(const struct bench *bench, btl_context *context)
{
    tool_check(bench->plan.sleeps ? btl_wait(context, NULL, -1) : btl_progress(context));
}

/* Makes a data call until it is not refused. */
#define POST(lane, call)                                          \
    do {                                                          \
        int posted;                                               \
        while (__builtin_expect((posted = (call)) == -EAGAIN, 0)) \
            idle((lane)->bench, (lane)->context);                 \
        tool_check(posted);                                       \
    } while (0)

/* place.c. Returns our own address on the route to HOST:PORT, which identifies the interface that can reach it; or
 * NULL. Nothing is sent. */
const char *address_toward(const char *place);
/* Says so on standard error if every address of HOST:PORT refuses a connection. */
void warn_if_closed(const char *place);
