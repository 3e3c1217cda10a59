/* The hot paths, for callgrind to count: drivers/count runs this. One process sends to itself on the local link.
 * usage: instructions one|many */
#include <btl/btl.h>
#include <btl/tag.h>
#include <btl/window.h>
#include <stdlib.h>
#include <string.h>
#include <valgrind/callgrind.h>

enum { BURST = 200, ROUNDS = 50 };

static void check(int result)
{
    if (result < 0) {
        fprintf(stderr, "%s\n", btl_last_error());
        exit(1);
    }
}

static void ignore(const struct btl_message *message, void *data)
{
    (void)message;
    (void)data;
}

/* Has callgrind count the statement `counted`, run `times` times in each round, under the label "NAME CALLS". `before`
 * and `after` run around it and are not counted. */
#define COUNT(name, calls, before, times, counted, after)             \
    do {                                                              \
        char label[64];                                               \
        for (int round = 0; round <= ROUNDS; round++) {               \
            before;                                                   \
            if (round == 1)                                           \
                CALLGRIND_ZERO_STATS;                                 \
            CALLGRIND_TOGGLE_COLLECT;                                 \
            for (int i = 0; i < (times); i++)                         \
                (counted);                                            \
            CALLGRIND_TOGGLE_COLLECT;                                 \
            after;                                                    \
        }                                                             \
        snprintf(label, sizeof label, "%s %d", name, (calls)*ROUNDS); \
        CALLGRIND_DUMP_STATS_AT(label);                               \
    } while (0)

static void send_burst(btl_context *context, btl_endpoint *self, int count)
{
    uint64_t word = 1;
    for (int i = 0; i < count; i++)
        check(btl_send(context, self, 0, &word, sizeof word, 0));
}

/* Sends a burst in which no two consecutive messages have the same tag. */
static void send_unlike(btl_context *context, btl_endpoint *self)
{
    uint64_t word = 1;
    for (unsigned i = 0; i < BURST; i++)
        check(btl_send(context, self, i % 2, &word, sizeof word, 0));
}

static struct btl_completion receipts[BURST];

static int send_tagged(btl_context *context, btl_endpoint *self, int index)
{
    static struct btl_completion sent;
    return btl_tag_send(context, self, (uint64_t)index, &(uint64_t){1}, 8, BTL_TAG_AT_ONCE, &sent);
}

static int post_receive(btl_context *context, btl_endpoint *self, int index)
{
    static uint64_t words[BURST];
    return btl_tag_receive(context, self, (uint64_t)index, UINT64_MAX, &words[index], 8, NULL, 0, &receipts[index]);
}

static void each(int (*call)(btl_context *, btl_endpoint *, int), btl_context *context, btl_endpoint *self)
{
    for (int i = 0; i < BURST; i++)
        check(call(context, self, i));
}

static void await_receipts(btl_context *context)
{
    while (!btl_done(&receipts[BURST - 1]))
        check(btl_progress(context));
}

/* A receive's count has its posting, its matching and its completion. */
static void count_tagged(btl_context *context, btl_endpoint *self)
{
    static struct btl_completion never;
    COUNT("tagged_send", BURST, each(post_receive, context, self), BURST, send_tagged(context, self, i),
          await_receipts(context));
    COUNT("tagged_receive", BURST, each(send_tagged, context, self), 1,
          (each(post_receive, context, self), await_receipts(context)), (void)0);
    COUNT("tagged_receive_unexpected", BURST, each(send_tagged, context, self), 1,
          (btl_flush(context, NULL), each(post_receive, context, self), await_receipts(context)), (void)0);
    for (uint64_t tag = BURST; tag < 1000 + BURST; tag++)
        check(btl_tag_receive(context, NULL, tag, UINT64_MAX, NULL, 0, NULL, 0, &never));
    COUNT("tagged_receive_beside_wildcards", BURST, each(send_tagged, context, self), 1,
          (each(post_receive, context, self), await_receipts(context)), (void)0);
    check(btl_tag_cancel(context, &never));
    btl_wait(context, &never, -1);
}

int main(int argc, char **argv)
{
    struct btl_options options = {.size = sizeof options,
                                  .flags = argc > 1 && strcmp(argv[1], "one") == 0 ? BTL_OPEN_ONE_THREAD : 0,
                                  .params = (const char *const[]){"local=on", "interface=lo", "shared_heap=1m", NULL}};
    struct btl_job_info me = {.size = sizeof me};
    struct btl_segment segment = {.size = 4096};
    btl_job *job;
    btl_window *window;
    btl_region *region;
    void *memory;
    char key[BTL_MAX_KEY_SIZE];
    uint64_t word = 1;
    check(btl_job_join(&(struct btl_job_options){.size = sizeof(struct btl_job_options), .module = &options}, &job));
    check(btl_job_describe(job, &me));
    check(btl_window_create(me.team, &segment, 1, &window));
    check(btl_allocate(me.module, 4096, BTL_WRITE, &memory, &region));
    check(btl_region_key(region, key));
    check(btl_set_handler(me.module, 0, ignore, NULL));
    check(btl_set_handler(me.module, 1, ignore, NULL));
    btl_context *context = me.context;
    btl_endpoint *self = btl_self(me.module);
    send_burst(context, self, 1);
    check(btl_flush(context, NULL));

    /* A burst's first record leaves at once, and its second opens a packet. */
    COUNT("packed_send", BURST, send_burst(context, self, 2), BURST, btl_send(context, self, 0, &word, 8, 0),
          check(btl_flush(context, NULL)));
    COUNT("deliver", BURST, send_burst(context, self, BURST), 1, btl_progress(context),
          check(btl_flush(context, NULL)));
    COUNT("deliver_unlike", BURST, send_unlike(context, self), 1, btl_progress(context),
          check(btl_flush(context, NULL)));
    /* No flush stands between these, or its question and answer would be counted too. */
    COUNT("lone_send", 1, (void)0, 1, btl_send(context, self, 0, &word, 8, 0), check(btl_progress(context)));
    COUNT("lone_deliver", 1, send_burst(context, self, 1), 1, btl_progress(context), check(btl_progress(context)));
    COUNT("idle_progress", BURST, (void)0, BURST, btl_progress(context), (void)0);
    COUNT("put", BURST, (void)0, BURST, btl_put(context, self, &word, 8, (uintptr_t)memory, key, 0, NULL), (void)0);
    COUNT("window_put", BURST, (void)0, BURST, btl_window_put(context, window, 0, 0, &word, 8, NULL), (void)0);
    count_tagged(context, self);
    check(btl_window_destroy(window));
    check(btl_job_leave(job));
    return 0;
}
