#include "base/log.h"
#include "channel/channel.h"
#include <inttypes.h>
#include <stdlib.h>

static bool is_stated(const struct saved_error *saved, int status)
{
    return saved->status == status && strncmp(saved->cause, error_cause(), sizeof saved->cause - 1) == 0;
}

uint32_t worker_save_cause(struct worker *worker, int status)
{
    struct worker_errors *errors = &worker->errors;
    /* Only the newer half is searched, so that a number which is given out stays good for a while. */
    for (uint32_t age = 0; age < min_u64(errors->cause_count, KEPT_CAUSES / 2); age++)
        if (is_stated(&errors->causes[(errors->cause_count - age) % KEPT_CAUSES], status))
            return errors->cause_count - age;
    error_save(&errors->causes[++errors->cause_count % KEPT_CAUSES], status);
    return errors->cause_count;
}

int worker_restate(const struct worker *worker, uint32_t cause, int status)
{
    const struct saved_error *saved = &worker->errors.causes[cause % KEPT_CAUSES];
    if (cause && worker->errors.cause_count - cause < KEPT_CAUSES && saved->status == status)
        return error_restate(saved);
    return fail(status, "an operation has failed: %s", strerror(-status));
}

void worker_keep_unreported(struct worker *worker, int status)
{
    struct saved_error *unreported = &worker->errors.unreported;
    if (unreported->status)
        status = fail(unreported->status, "%s; %s", unreported->cause, error_cause());
    error_save(unreported, status);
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

void worker_note_port_status(struct worker *worker, enum link_kind kind, int status)
{
    const uint64_t episode = 10 * SECOND;
    struct worker_errors *errors = &worker->errors;
    if (status < 0 && (!errors->port_failed_at[kind] || worker->clock.now - errors->port_failed_at[kind] > episode)) {
        log_print(LOG_ERROR, "%s", error_cause());
        error_save(&errors->port_error, status);
    }
    if (status < 0)
        errors->port_failed_at[kind] = worker->clock.now;
    if (errors->port_error.status && worker->turn.may_handle)
        worker_report(worker, worker->shared->peers.self, error_take(&errors->port_error), false);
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
    struct btl_endpoint *endpoint;
    for (unsigned news; (endpoint = peers_next_lost(&worker->shared->peers, &news)); endpoint_release(endpoint)) {
        int status = endpoint_explain(endpoint);
        if ((news & NEWS_OF_LOSS) && (!worker->closing || status != -ESHUTDOWN))
            worker_report(worker, endpoint, status, true);
        if (news & NEWS_OF_DROP)
            report_drop(worker, endpoint);
    }
}

static void keep_loss(struct channel *channel, int status)
{
    struct worker_errors *errors = &channel->worker->errors;
    uint64_t owner = channel->endpoint->owner;
    for (unsigned i = 0; i < errors->loss_count; i++)
        if (errors->losses[i].owner == owner)
            return;
    if (errors->loss_count == KEPT_LOSSES) {
        errors->losses_overflowed = true;
        return;
    }
    errors->losses[errors->loss_count].owner = owner;
    error_save(&errors->losses[errors->loss_count++].error, status);
}

void channel_keep_error(struct channel *channel, int status)
{
    struct flush *flush = &channel->flush;
    worker_add_events(channel->worker, 1);
    if (channel_has_failed(channel)) {
        keep_loss(channel, status);
        return;
    }
    channel_mark_unflushed(channel);
    if (flush->status)
        return;
    flush->status = status;
    if (flush->error || (flush->error = malloc(sizeof *flush->error)))
        error_save(flush->error, status);
}

static int take_channel_error(struct channel *channel)
{
    int status = channel->flush.status;
    channel->flush.status = 0;
    return channel->flush.error ? error_take(channel->flush.error) : fail(status, "an operation has failed");
}

void channel_pass_error_to_worker(struct channel *channel)
{
    if (channel_is_unconfirmed(channel)) {
        int status = endpoint_explain(channel->endpoint);
        keep_loss(channel, fail(status, "%s, and has not confirmed all that was sent to it", error_cause()));
    } else if (channel->flush.status) {
        keep_loss(channel, take_channel_error(channel));
    }
}

/* Reports the losses that concern `endpoint`, or anyone, in one text, and forgets them. */
static int take_losses(struct worker_errors *errors, const struct btl_endpoint *endpoint)
{
    int status = 0;
    unsigned kept = 0;
    for (unsigned i = 0; i < errors->loss_count; i++) {
        /* After an overflow the last entry stands for the unnamed peers too, so only a flush of everyone takes it. */
        bool stands_for_more = errors->losses_overflowed && i == errors->loss_count - 1;
        if (endpoint && (errors->losses[i].owner != endpoint->owner || stands_for_more))
            errors->losses[kept++] = errors->losses[i];
        else if (status == 0)
            status = error_restate(&errors->losses[i].error);
        else
            error_format("%s; %s", error_cause(), errors->losses[i].error.cause);
    }
    errors->loss_count = kept;
    errors->losses_overflowed &= endpoint != NULL;
    return status;
}

int worker_take_flush_error(struct worker *worker, const struct btl_endpoint *endpoint)
{
    int status = worker->errors.loss_count ? take_losses(&worker->errors, endpoint) : 0;
    FLUSHED_CHANNELS_FOREACH(worker, endpoint, channel) {
        if (!channel->flush.status || channel_has_failed(channel))
            continue;
        if (status == 0)
            status = take_channel_error(channel);
        channel->flush.status = 0;
    }
    /* A peer that closed after confirming everything is no error. After an overflow we cannot tell that it did. */
    if (status == 0 && endpoint && (worker->errors.losses_overflowed || load_acquire(&endpoint->status) != -ESHUTDOWN))
        status = endpoint_check(endpoint);
    return status;
}
