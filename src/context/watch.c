/* Descriptors and deadlines of higher floors, which a context serves among its chores and when it wakes. */
#include "context/context.h"
#include <sys/epoll.h>

enum { EVENTS_PER_TURN = 64 };

static int open_watches(struct btl_context *context, struct watches *watches)
{
    if (context->worker.closing)
        return fail(-ESHUTDOWN, "the module is closing");
    if (watches->epoll >= 0)
        return 0;
    watches->epoll = epoll_create1(EPOLL_CLOEXEC);
    if (watches->epoll >= 0 && context_extend_descriptor(context, watches->epoll) == 0)
        return 0;
    int status = fail_errno("making an epoll");
    close_descriptor(&watches->epoll);
    return status;
}

int context_add_watch(struct btl_context *context, struct watch *watch, bool calls_program,
                      void (*serve)(struct watch *watch, enum watch_event event))
{
    struct watches *watches = &context->watches[calls_program];
    int status = open_watches(context, watches);
    if (status < 0)
        return status;
    *watch = (struct watch){
        .context = context, .serve = serve, .calls_program = calls_program, .descriptor = -1, .deadline = NEVER};
    DL_APPEND(watches->all, watch);
    context_rouse(context, false);
    return 0;
}

static struct watches *watches_of(const struct watch *watch)
{
    return &watch->context->watches[watch->calls_program];
}

int watch_descriptor(struct watch *watch, int descriptor, unsigned events)
{
    int epoll = watches_of(watch)->epoll;
    if (watch->descriptor >= 0)
        epoll_ctl(epoll, EPOLL_CTL_DEL, watch->descriptor, NULL);
    watch->descriptor = descriptor;
    struct epoll_event event = {.events = events, .data.ptr = watch};
    return descriptor < 0 || epoll_ctl(epoll, EPOLL_CTL_ADD, descriptor, &event) == 0 ? 0 : fail_errno("epoll_ctl");
}

void watch_until(struct watch *watch, uint64_t deadline)
{
    watch->deadline = deadline;
    watches_of(watch)->due = min_u64(watches_of(watch)->due, deadline);
}

void watch_remove(struct watch *watch)
{
    watch_descriptor(watch, -1, 0);
    DL_DELETE(watches_of(watch)->all, watch);
}

int watch_hand_to_program(struct watch *watch, void (*serve)(struct watch *watch, enum watch_event event))
{
    struct btl_context *context = watch->context;
    int status = open_watches(context, &context->watches[true]);
    if (status < 0)
        return status;
    watch_remove(watch);
    context_add_watch(context, watch, true, serve);
    watch_until(watch, clock_now());
    return 0;
}

/* Serving one watch may remove any other, so each is looked for afresh. */
static struct watch *find_overdue(struct watches *watches, uint64_t now)
{
    struct watch *watch;
    watches->due = NEVER;
    DL_FOREACH(watches->all, watch) {
        watches->due = min_u64(watches->due, watch->deadline);
        if (watch->deadline <= now)
            return watch;
    }
    return NULL;
}

static unsigned serve_kind(struct watches *watches)
{
    struct epoll_event event;
    struct watch *watch;
    unsigned count = 0;
    for (; count < EVENTS_PER_TURN && epoll_wait(watches->epoll, &event, 1, 0) == 1; count++) {
        watch = event.data.ptr;
        watch->serve(watch, WATCH_READY);
    }
    for (uint64_t now = clock_now(); watches->due <= now && (watch = find_overdue(watches, now)); count++) {
        watch->deadline = NEVER;
        watch->serve(watch, WATCH_OVERDUE);
    }
    return count;
}

unsigned context_serve_watches(struct btl_context *context)
{
    const struct turn_state *turn = &context->worker.turn;
    unsigned count = context->watches[false].all && turn->depth == 1 ? serve_kind(&context->watches[false]) : 0;
    return count + (context->watches[true].all && turn->may_handle ? serve_kind(&context->watches[true]) : 0);
}

void context_end_watches(struct btl_context *context)
{
    for (struct watches *watches = context->watches; watches < context->watches + COUNT_OF(context->watches);
         watches++) {
        while (watches->all)
            watches->all->serve(watches->all, WATCH_CLOSING);
        close_descriptor(&watches->epoll);
    }
}
