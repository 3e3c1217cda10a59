/* btl_disconnect. Each context ends its own channels to the peer, and the caller's watches until none is left. */
#include "module/module.h"
#include <stdlib.h>

struct parting {
    struct watch watch;
    struct btl_endpoint *endpoint;
    struct btl_completion *completion;
    uint64_t began_at;
};

/* A peer with which we have no channel fails here, so that the error handler hears of every parting. */
static void serve(struct watch *watch, enum watch_event event)
{
    struct parting *parting = CONTAINER_OF(watch, struct parting, watch);
    struct btl_endpoint *endpoint = parting->endpoint;
    struct btl_context *context = watch->context;
    uint64_t now = clock_now(), waited = now - parting->began_at;
    bool is_late = waited > context->worker.shared->params.close_timeout + IDLE_TIME;
    if (event != WATCH_CLOSING && atomic_load(&endpoint->channels) && !is_late) {
        watch_until(watch, now + min_u64(waited / 4, CHECK_PERIOD));
        return;
    }
    endpoint_fail(endpoint, is_late ? fail(-ETIMEDOUT, "a context that talks to it has made no progress")
                                    : fail(-ESHUTDOWN, "we have disconnected"));
    int status = endpoint_explain(endpoint);
    completion_end(&context->worker, parting->completion, status == -ESHUTDOWN ? 0 : status);
    context_rouse(context, false);
    watch_remove(watch);
    peers_delete(endpoint);
    endpoint_release(endpoint);
    free(parting);
}

static int begin(struct btl_context *context, struct btl_endpoint *endpoint, struct btl_completion *completion)
{
    struct parting *parting = malloc(sizeof *parting);
    struct channel *channel;
    int status = parting ? context_add_watch(context, &parting->watch, false, serve) : fail_memory();
    if (status < 0) {
        free(parting);
        return status;
    }
    if (!endpoint_end_connect(endpoint)) {
        watch_remove(&parting->watch);
        free(parting);
        completion_pass(&context->worker, completion);
        return 0;
    }
    endpoint_hold(endpoint);
    parting->endpoint = endpoint;
    parting->completion = completion;
    parting->began_at = clock_now();
    completion_add(completion, 1);
    /* The other side of btl_connect knows of us before any channel does, so it is owed a goodbye. */
    if (!atomic_load(&endpoint->channels) && (endpoint->name.session || load_relaxed(&endpoint->ticket)))
        channel_home(&context->worker, endpoint, &channel);
    endpoint_begin_leaving(endpoint);
    context_announce_change(context);
    watch_until(&parting->watch, parting->began_at);
    return 0;
}

int btl_disconnect(btl_context *context, btl_endpoint *endpoint, struct btl_completion *completion)
{
    REQUIRE_GIVEN(context);
    REQUIRE_GIVEN(endpoint);
    REQUIRE(endpoint->peers == &context->worker.shared->peers,
            "the endpoint belongs to another module than the context");
    REQUIRE(endpoint != endpoint->peers->self, "a module cannot disconnect from itself");
    REQUIRE(!endpoint_is_member(endpoint), "the peer is a rank of our job; call btl_job_leave");
    if (!completion && pool_is_calling_back(context->pool))
        return set_error(fail(-EDEADLK, "inside a handler or callback this call needs a completion"));
    struct btl_completion own = {0};
    int cancellation = cancellation_hold();
    enum hold hold = lock_take(&context->lock);
    int status = begin(context, endpoint, completion ? completion : &own);
    lock_leave(&context->lock, hold);
    cancellation_resume(cancellation);
    return set_error(status < 0 || completion ? status : context_wait_for(context, &own, NEVER));
}
