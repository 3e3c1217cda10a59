/* What a module is waiting for: as a list, in words, and unasked once a wait has stalled. */
#include "module/module.h"
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

enum { KINDS = BTL_PENDING_COLLECTIVE + 1, MOST_SHOWN = 16 };

void module_add_pending_source(struct btl_context *first, struct pending_source *source,
                               void (*list)(const struct pending_source *, btl_pending_visitor, void *))
{
    btl_module *module = CONTAINER_OF(first->pool, btl_module, pool);
    *source = (struct pending_source){list, module->pending_sources};
    module->pending_sources = source;
}

/* The context is locked. */
static void list_pending(const btl_module *module, struct btl_context *context, btl_pending_visitor visit, void *data)
{
    const struct matcher *matcher = matcher_of(&context->worker);
    if (matcher)
        matcher_list_pending(matcher, visit, data);
    if (context == module->pool.contexts[0])
        for (const struct pending_source *source = module->pending_sources; source; source = source->next)
            source->list(source, visit, data);
}

int btl_list_pending(btl_module *module, btl_pending_visitor visit, void *data)
{
    REQUIRE_GIVEN(module);
    REQUIRE_GIVEN(visit);
    bool is_whole = true;
    for (size_t i = 0; i < module->shared.params.receivers; i++) {
        struct btl_context *context = module->pool.contexts[i];
        enum hold hold = context_visit_patiently(context);
        is_whole &= hold != HOLD_NONE;
        if (hold == HOLD_NONE)
            continue;
        list_pending(module, context, visit, data);
        lock_leave(&context->lock, hold);
    }
    return is_whole ? 0 : set_error(fail(-EBUSY, "another thread will not let go of a context"));
}

/* The lines of one context. */
struct listing {
    FILE *stream;
    size_t counts[KINDS];
};

static void print_tagged(const struct btl_pending *pending, FILE *stream)
{
    static const char *const openings[] = {
        [BTL_PENDING_RECEIVE] = "posted receive from",
        [BTL_PENDING_ARRIVAL] = "arriving message from",
        [BTL_PENDING_MESSAGE] = "unmatched message from",
        [BTL_PENDING_SEND] = "waiting send to",
    };
    fprintf(stream, "  %s ", openings[pending->kind]);
    if (pending->peer)
        fprintf(stream, "proc %" PRIu64, pending->peer->address.proc);
    else
        fputs("anyone", stream);
    fprintf(stream, ", tag %#" PRIx64, pending->tag);
    if (pending->mask != BTL_TAG_EXACT)
        fprintf(stream, " under mask %#" PRIx64, pending->mask);
    fprintf(stream, ", %zu bytes\n", pending->size);
}

static void print_collective(const struct btl_pending *pending, FILE *stream)
{
    fprintf(stream, "  %s on team %#" PRIx64 " of %zu ranks", pending->name, pending->tag, pending->size);
    if (pending->peer)
        fprintf(stream, " waits for rank %d, proc %" PRIu64 "\n", pending->rank, pending->peer->address.proc);
    else
        fputs(" is running\n", stream);
}

static void print_pending(const struct btl_pending *pending, void *data)
{
    struct listing *listing = data;
    if (++listing->counts[pending->kind] <= MOST_SHOWN)
        (pending->kind == BTL_PENDING_COLLECTIVE ? print_collective : print_tagged)(pending, listing->stream);
}

static void dump_context(const btl_module *module, struct btl_context *context, FILE *stream)
{
    static const char *const plurals[KINDS] = {"posted receives", "arriving messages", "unmatched messages",
                                               "waiting sends", "collectives"};
    struct listing listing = {.stream = stream};
    worker_dump(&context->worker, stream);
    list_pending(module, context, print_pending, &listing);
    for (size_t kind = 0; kind < KINDS; kind++)
        if (listing.counts[kind] > MOST_SHOWN)
            fprintf(stream, "  and %zu more %s\n", listing.counts[kind] - MOST_SHOWN, plurals[kind]);
}

static void dump(btl_module *module, FILE *stream)
{
    const struct peers *peers = &module->shared.peers;
    const struct fabric_facts *facts = module_facts(module);
    fprintf(stream, "proc %" PRIu64 " on %s (%s): %" PRIu64 " endpoints, %" PRIu64 " failed\n",
            peers->self->address.proc, facts->provider, facts->domain, load_relaxed(&peers->count),
            load_relaxed(&peers->failed));
    for (unsigned i = 0; i < load_acquire(&module->pool.count); i++) {
        struct btl_context *context = module->pool.contexts[i];
        enum hold hold = context_visit_patiently(context);
        if (hold == HOLD_NONE) {
            fprintf(stream, "context %u: private, or in another thread's hands\n", i);
            continue;
        }
        dump_context(module, context, stream);
        lock_leave(&context->lock, hold);
    }
}

int btl_dump(btl_module *module, FILE *stream)
{
    REQUIRE_GIVEN(module);
    REQUIRE_GIVEN(stream);
    dump(module, stream);
    return fflush(stream) == 0 ? 0 : set_error(fail_errno("writing the dump"));
}

int btl_set_stall_handler(btl_module *module, btl_stall_handler handler, void *data)
{
    REQUIRE_GIVEN(module);
    module->stall_handler = handler;
    module->stall_data = data;
    return 0;
}

/* The text goes out in one write, so that the ranks of a job do not mix their lines. */
static void print_stall(btl_module *module, double seconds)
{
    char *text = NULL;
    size_t size;
    FILE *gathered = open_memstream(&text, &size), *stream = gathered ? gathered : stderr;
    fprintf(stream, "btlofi[%d]: a call has waited for %.1f s\n", getpid(), seconds);
    dump(module, stream);
    if (gathered && fclose(gathered) == 0)
        fputs(text, stderr);
    free(text);
}

void module_report_stall(struct shared_state *shared, uint64_t waited)
{
    btl_module *module = CONTAINER_OF(shared, btl_module, shared);
    double seconds = (double)waited / SECOND;
    if (module->stall_handler)
        module->stall_handler(module, seconds, module->stall_data);
    else
        print_stall(module, seconds);
}
