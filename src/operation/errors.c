#include "base/log.h"
#include "operation/operation.h"
#include <inttypes.h>
#include <stdlib.h>

uint32_t worker_save_cause(struct worker *worker)
{
    struct worker_errors *errors = errors_of(worker);
    /* Only the newer half is searched, so that a number which is given out stays good for a while. */
    for (uint32_t age = 0; age < min_u64(errors->cause_count, KEPT_CAUSES / 2); age++) {
        const struct cause *cause = worker_cause(worker, errors->cause_count - age);
        if (cause && strcmp(cause->text, error_cause()) == 0)
            return errors->cause_count - age;
    }
    struct cause **place = &errors->causes[++errors->cause_count % KEPT_CAUSES];
    cause_release(*place);
    *place = cause_make();
    return errors->cause_count;
}

struct cause *worker_cause(const struct worker *worker, uint32_t number)
{
    const struct worker_errors *errors = errors_of(worker);
    return number && errors->cause_count - number < KEPT_CAUSES ? errors->causes[number % KEPT_CAUSES] : NULL;
}

void worker_forget_errors(struct worker *worker)
{
    struct worker_errors *errors = errors_of(worker);
    for (size_t i = 0; i < KEPT_CAUSES; i++)
        cause_release(errors->causes[i]);
    for (size_t i = 0; i < errors->loss_count; i++)
        cause_release(errors->losses[i].error.cause);
    cause_release(errors->unreported.cause);
}

void worker_keep_unreported(struct worker *worker, int status)
{
    struct pending_error *unreported = &errors_of(worker)->unreported;
    if (unreported->status)
        status = fail(unreported->status, "%s; %s", cause_text(unreported->cause, unreported->status), error_cause());
    pending_error_set(unreported, status);
}

void worker_report(struct worker *worker, struct btl_endpoint *endpoint, int status, bool peer_lost)
{
    struct error_handler handler = peers_error_handler(&worker->shared->peers);
    if (handler.function) {
        struct saved_error copy; /* the handler's own calls may state other causes */
        error_save(&copy, status);
        handler.function(&(struct btl_error){endpoint, endpoint->address.proc, status, peer_lost, copy.cause},
                         handler.data);
    } else if (status != -ESHUTDOWN) {
        worker_keep_unreported(worker, status);
    }
    worker_add_events(worker, 1);
}

static void report_drop(struct worker *worker, struct btl_endpoint *endpoint)
{
    error_format("the tagged messages that proc %" PRIu64 " left unreceived were dropped, because those of departed "
                 "clients passed an eighth of client_memory; receive them sooner, or raise it",
                 endpoint->address.proc);
    log_print(LOG_ERROR, "%s", error_cause());
    worker_report(worker, endpoint, -ENOBUFS, false);
}

void worker_report_lost_peers(struct worker *worker)
{
    struct peers *peers = &worker->shared->peers;
    struct btl_endpoint *endpoint;
    for (unsigned news; (endpoint = peers_next_lost(peers, &news)); endpoint_release(endpoint)) {
        int status = endpoint_explain(endpoint);
        /* A job closes once all its ranks have met to leave, and a rank that is slow to run may miss their goodbyes. */
        bool has_left = status == -ESHUTDOWN || (status == -ECONNRESET && endpoint_is_member(endpoint));
        bool is_parting = worker->closing || (status == -ECONNRESET && load_relaxed(&peers->members_part));
        if ((news & NEWS_OF_LOSS) && !(is_parting && has_left))
            worker_report(worker, endpoint, status, true);
        if (news & NEWS_OF_DROP)
            report_drop(worker, endpoint);
    }
}

static void keep_loss(struct channel *channel, int status)
{
    struct worker_errors *errors = errors_of(channel->worker);
    uint64_t owner = endpoint_mark(channel->endpoint);
    for (unsigned i = 0; i < errors->loss_count; i++)
        if (errors->losses[i].owner == owner)
            return;
    if (errors->loss_count == KEPT_LOSSES) {
        errors->losses_overflowed = true;
        return;
    }
    errors->losses[errors->loss_count++] = (struct loss){owner, {status, cause_make()}};
}

void channel_keep_error(struct channel *channel, int status)
{
    struct pending_error *error = &operations_of(channel)->flush.error;
    worker_add_events(channel->worker, 1);
    if (channel_has_failed(channel)) {
        keep_loss(channel, status);
        return;
    }
    channel_mark_unflushed(channel);
    if (!error->status)
        pending_error_set(error, status);
}

void channel_pass_error_to_worker(struct channel *channel)
{
    int status = pending_error_take(&operations_of(channel)->flush.error);
    if (channel_is_unconfirmed(channel)) {
        status = endpoint_explain(channel->endpoint);
        error_format("%s, and has not confirmed all that was sent to it", error_cause());
    }
    if (status)
        keep_loss(channel, status);
}

/* Reports the losses that concern `endpoint`, or anyone, in one text, and forgets them. */
static int take_losses(struct worker_errors *errors, const struct btl_endpoint *endpoint)
{
    int status = 0;
    unsigned kept = 0;
    for (unsigned i = 0; i < errors->loss_count; i++) {
        /* After an overflow the last entry stands for the unnamed peers too, so only a flush of everyone takes it. */
        bool stands_for_more = errors->losses_overflowed && i == errors->loss_count - 1;
        struct pending_error error = errors->losses[i].error;
        if (endpoint && (errors->losses[i].owner != endpoint_mark(endpoint) || stands_for_more)) {
            errors->losses[kept++] = errors->losses[i];
            continue;
        }
        status = status ? fail(status, "%s; %s", error_cause(), cause_text(error.cause, error.status))
                        : cause_restate(error.cause, error.status);
        cause_release(error.cause);
    }
    errors->loss_count = kept;
    errors->losses_overflowed &= endpoint != NULL;
    return status;
}

int worker_take_flush_error(struct worker *worker, const struct btl_endpoint *endpoint)
{
    int status = errors_of(worker)->loss_count ? take_losses(errors_of(worker), endpoint) : 0;
    FLUSHED_CHANNELS_FOREACH(worker, endpoint, channel) {
        struct pending_error *error = &operations_of(channel)->flush.error;
        if (!error->status || channel_has_failed(channel))
            continue;
        if (status == 0)
            status = pending_error_take(error);
        pending_error_set(error, 0);
    }
    /* A peer that closed after confirming everything is no error. After an overflow we cannot tell that it did. */
    if (status == 0 && endpoint &&
        (errors_of(worker)->losses_overflowed || load_acquire(&endpoint->status) != -ESHUTDOWN))
        status = endpoint_check(endpoint);
    return status;
}
