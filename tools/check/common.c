/* Memory, parameters and waiting. */
#include "check.h"
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

enum { NAP_MS = 2, MAX_PARAMS = 128 };

double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

void *allocate(size_t count, size_t size)
{
    void *memory = calloc(count ? count : 1, size ? size : 1);
    if (!memory)
        fail("no memory for %zu times %zu bytes", count, size);
    return memory;
}

void *map_pages(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        fail("cannot map %zu bytes: %s", size, strerror(errno));
    return memory;
}

void describe_parameter(const char *name, struct btl_param *param)
{
    size_t index = 0;
    do
        must(btl_describe_param(run.info.module, index++, param));
    while (strcmp(param->name, name) != 0);
}

/* A size or count among the module's parameters. */
uint64_t parameter(const char *name)
{
    struct btl_param param = {.size = sizeof param};
    describe_parameter(name, &param);
    char *unit;
    uint64_t value = strtoull(param.value, &unit, 0);
    const char *units = "kmg", *place = *unit ? strchr(units, *unit | ' ') : NULL;
    return place ? value << 10 * (place - units + 1) : value;
}

void listen_to(enum topic topic, btl_handler handler)
{
    for (int worker = 0; worker < run.threads; worker++)
        must((topic == ANNOUNCED ? btl_set_announce_handler : btl_set_handler)(run.info.module, tag_of(topic, worker),
                                                                               handler, NULL));
}

int rank_of(const struct btl_message *message)
{
    uint64_t proc = btl_endpoint_proc(message->source);
    if (proc >= (uint64_t)run.info.ranks || message->source != run.endpoints[proc])
        fail_for(ORDER, "a message with tag %u names a wrong sender, proc %llu", message->tag,
                 (unsigned long long)proc);
    return (int)proc;
}

static void keep_patience(double since, const char *what)
{
    if (now() - since > PATIENCE_SECONDS)
        fail("waited %d s for %s", PATIENCE_SECONDS, what);
}

void wait_a_little(btl_context *context, double since, const char *what)
{
    int result = btl_wait(context, NULL, NAP_MS);
    if (result != -ETIME)
        must(result);
    keep_patience(since, what);
}

void await_completion(btl_context *context, struct btl_completion *completion)
{
    double since = now();
    int result;
    while ((result = btl_wait(context, completion, 1000)) == -ETIME)
        keep_patience(since, "the completion");
    must(result);
    if (!btl_done(completion))
        fail("the wait ended with operations pending");
}

/* Opens a second module like the job's, which knows one rank and is known to none. Returns NULL after an error. */
btl_module *open_stranger(int rank, uint64_t proc, btl_endpoint **endpoint)
{
    struct btl_param param = {.size = sizeof param};
    char texts[MAX_PARAMS][2 * sizeof param.value];
    const char *params[MAX_PARAMS + 1] = {0};
    for (size_t i = 0; i < MAX_PARAMS && btl_describe_param(run.info.module, i, &param) == 0; i++) {
        snprintf(texts[i], sizeof texts[i], "%s=%s", param.name, param.value);
        params[i] = texts[i];
    }
    struct btl_options options = {.size = sizeof options, .flags = BTL_OPEN_PROC, .proc = proc, .params = params};
    struct btl_address address = {run.cards[rank].address, run.cards[rank].address_size};
    btl_module *module;
    if (btl_open(&options, &module) < 0)
        return NULL;
    return btl_add_procs(module, 1, &address, endpoint, NULL) < 0 ? NULL : module;
}
