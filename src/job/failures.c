/* The failures that a rank knows of: its own findings, other ranks' notices, and an abort. */
#include "base/host.h"
#include "base/log.h"
#include "job/agreement.h"
#include <stdlib.h>

int failure_explain(const struct failure *failure)
{
    return team_failure_explain(&failure->cause);
}

bool failure_breaks(const struct failure *failure, const struct btl_team *team)
{
    if (failure->kind == NOTICE_LOST)
        return team_find(team, failure->head.rank) >= 0;
    return failure->kind == NOTICE_ABORTED || (failure->kind == NOTICE_REVOKED && failure->head.id == team->id);
}

const struct failure *failure_of_team(const struct btl_team *team)
{
    const struct failure *failure = team->home->job->failures.first;
    while (failure && !failure_breaks(failure, team))
        failure = failure->next;
    return failure;
}

static bool is_news(const struct btl_job *job, enum notice_kind kind, const struct notice_head *head)
{
    const struct failure *known;
    if (load_relaxed(&job->failures.abort))
        return false;
    /* A rank that is said to be lost finds that out when the others refuse it. */
    if (kind == NOTICE_LOST)
        return head->rank != job->everyone.rank && !job->failures.ranks[head->rank].lost;
    if (kind == NOTICE_DEAD)
        return head->rank != job->everyone.rank && !job->failures.ranks[head->rank].is_dead;
    LL_FOREACH(job->failures.first, known)
        if (known->kind == kind && known->head.id == head->id)
            return false;
    return true;
}

/* Records a failure with the stated cause as its text. It sends nothing, and takes no lock. */
static int record_failure(struct btl_job *job, enum notice_kind kind, struct notice_head head)
{
    struct failures *failures = &job->failures;
    struct btl_team *team;
    if (!is_news(job, kind, &head))
        return 0;
    struct failure *failure = malloc(sizeof *failure);
    if (!failure)
        return -ENOMEM;
    *failure = (struct failure){.place = failures->last ? failures->last->place + 1 : 1, .kind = kind, .head = head};
    team_failure_set(&failure->cause, kind == NOTICE_ABORTED ? -ECANCELED : head.status);
    *(failures->last ? &failures->last->next : &failures->first) = failure;
    failures->last = failure;
    if (kind == NOTICE_LOST)
        store_release(&failures->ranks[head.rank].lost, failure);
    if (kind == NOTICE_DEAD)
        failures->ranks[head.rank].is_dead = true;
    if (kind == NOTICE_ABORTED) {
        failures->aborted_at = clock_now();
        peers_note_abort(&job->module->shared.peers, failure->cause.text);
        store_release(&failures->abort, failure);
    }
    if (kind == NOTICE_LOST || kind == NOTICE_ABORTED)
        store_release(&failures->latest, failure);
    DL_FOREACH(job->home.teams, team)
        if (!load_relaxed(&team->failure) && failure_breaks(failure, team))
            team_take_failure(team, &failure->cause);
    return 0;
}

int failures_add_loss(struct btl_job *job, int rank, int status)
{
    struct notice_head head = {.rank = rank, .status = status};
    if (!is_news(job, NOTICE_LOST, &head))
        return 0;
    if (record_failure(job, NOTICE_LOST, head) < 0)
        return -ENOMEM;
    peers_give_up(&job->module->shared.peers, (uint64_t)rank, fail(status, "so another rank says (%s)", error_cause()));
    return 0;
}

int failures_add_death(struct btl_job *job, int rank)
{
    return record_failure(job, NOTICE_DEAD, (struct notice_head){.rank = rank, .status = -ESHUTDOWN});
}

void failures_act(struct btl_job *job)
{
    const struct failure *abort = load_relaxed(&job->failures.abort);
    notices_spread(job);
    home_interrupt_waits(&job->home, abort ? &abort->cause : NULL);
    worker_add_events(&job->context->worker, 1);
}

void team_revoke(struct btl_team *team, int rank, int status)
{
    struct saved_error cause;
    error_save(&cause, status);
    if (!load_relaxed(&team->failure) &&
        record_failure(team->home->job, NOTICE_REVOKED,
                       (struct notice_head){.id = team->id, .rank = rank, .status = status}) == 0)
        failures_act(team->home->job);
    error_restate(&cause);
}

static int record_endpoint(void *data, const struct btl_endpoint *endpoint)
{
    struct btl_job *job = data;
    int rank = (int)endpoint->address.proc;
    job->failures.ranks[rank].has_ended |= endpoint->has_ended;
    if (!endpoint->is_lost)
        return 0;
    return record_failure(job, NOTICE_LOST, (struct notice_head){.rank = rank, .status = endpoint_explain(endpoint)});
}

static bool abort_has_spread(struct btl_job *job)
{
    struct channel *channel;
    /* The neighbours get a limited time to hear of the abort, before we fail every endpoint. */
    if (clock_now() - job->failures.aborted_at >= VERDICT_TIME)
        return true;
    IDS_FOREACH(&job->context->worker.channels.by_index, channel)
        if (!channel_has_failed(channel) &&
            channel_acknowledged(channel, LANE_RESULT) < channel->transmit.lanes[LANE_RESULT].made)
            return false;
    return true;
}

/* Makes the program's own puts and messages fail too. */
static void fail_endpoints_after_abort(struct btl_job *job)
{
    const struct failure *abort = load_relaxed(&job->failures.abort);
    if (!abort || !abort_has_spread(job))
        return;
    store_release(&job->failures.abort_has_spread, true);
    peers_fail_members(&job->module->shared.peers, 0, (uint64_t)job->everyone.size, failure_explain(abort));
}

static void tick(struct worker *worker)
{
    struct btl_job *job = worker->shared->upcalls.job;
    struct failures *failures = &job->failures;
    struct peers *peers = &worker->shared->peers;
    if (worker != &job->context->worker)
        return;
    const struct failure *before = failures->last;
    unsigned changed = atomic_load(&peers->changes) + atomic_load(&peers->ends);
    if (changed != failures->endpoints_changed && peers_visit_failed_members(peers, record_endpoint, job) == 0)
        failures->endpoints_changed = changed;
    deaths_look_at_lost(job);
    if (failures->last != before)
        failures_act(job);
    else if (failures->first) /* a neighbour may have closed, or a send may have failed */
        notices_spread(job);
    waits_tick(job);
    agreements_tick(job);
    fail_endpoints_after_abort(job);
}

static bool take_failure(struct btl_job *job, enum notice_kind kind, struct notice_head head, const char *text,
                         int length)
{
    if ((unsigned)head.rank >= (unsigned)job->everyone.size)
        return false;
    if (!is_news(job, kind, &head))
        return true;
    head.status = kind == NOTICE_ABORTED ? head.status : status_from_wire(head.status);
    error_format("%.*s", length, text);
    if ((kind == NOTICE_LOST ? failures_add_loss(job, head.rank, head.status) : record_failure(job, kind, head)) < 0)
        return false;
    failures_act(job);
    return true;
}

static const char *read_notice(struct channel *channel, enum lane lane, const char *at, const char *end)
{
    struct btl_job *job = channel->worker->shared->upcalls.job;
    struct record record;
    struct notice_head head;
    const char *next = record_take(at, end, &record);
    int sender = job_rank_on(channel);
    (void)lane;
    if (!next || sender < 0 || record.head != sizeof head || record.tag >= NOTICE_KINDS)
        return NULL;
    memcpy(&head, record_head(at), sizeof head);
    const char *body = record_body(at, record);
    if (record.tag < NOTICE_PARKED)
        return take_failure(job, record.tag, head, body, record.body) ? next : NULL;
    if (record.tag > NOTICE_PARKED)
        return agreement_take(job, sender, record.tag, &head, body, record.body) ? next : NULL;
    job->failures.ranks[sender].parked = (struct parked){(unsigned)head.status, head.id, head.number};
    return next;
}

int failures_open(struct btl_job *job)
{
    struct shared_state *shared = &job->module->shared;
    if (!(job->failures.ranks = calloc((size_t)job->everyone.size, sizeof *job->failures.ranks)))
        return fail_memory();
    int status = ledger_open(job);
    if (status < 0)
        return status;
    shared->upcalls.job = job;
    shared->upcalls.job_tick = tick;
    shared_set_reader(shared, LANE_RESULT, RECORD_NOTICE, read_notice);
    return 0;
}

void failures_close(struct btl_job *job)
{
    struct failure *failure, *following;
    LL_FOREACH_SAFE(job->failures.first, failure, following)
        free(failure);
    agreements_free(job);
    if (job->failures.ranks)
        close_descriptor(&job->failures.ledger);
    free(job->failures.ranks);
}

int btl_job_lost(btl_job *job, int *ranks, size_t room)
{
    REQUIRE_GIVEN(job);
    REQUIRE(ranks || !room, "ranks is NULL");
    int count = 0;
    for (int rank = 0; rank < job->everyone.size && load_acquire(&job->failures.latest); rank++) {
        if (!load_acquire(&job->failures.ranks[rank].lost))
            continue;
        if ((size_t)count < room)
            ranks[count] = rank;
        count++;
    }
    return count;
}

static int check_abort_has_spread(struct btl_context *context, struct wait *wait)
{
    (void)context;
    return abort_has_spread(wait->data);
}

int btl_job_abort(btl_job *job, int code, const char *reason)
{
    REQUIRE_GIVEN(job);
    struct btl_context *context = job->context;
    struct saved_error cause;
    /* shmem/runtime.c reads the code out of this text. */
    error_save(&cause, fail(-ECANCELED, "rank %d has aborted the job with code %d%s%s", job->everyone.rank, code,
                            reason ? ": " : "", reason ? reason : ""));
    log_print(LOG_ERROR, "%s", cause.cause);
    launcher_abort(&job->launcher, code, cause.cause);

    /* A launcher may be slow to act, or may leave the ranks running, so they are told in any case. */
    enum hold hold = lock_take(&context->lock);
    error_restate(&cause);
    int status = record_failure(job, NOTICE_ABORTED, (struct notice_head){.rank = job->everyone.rank, .status = code});
    failures_act(job);
    lock_leave(&context->lock, hold);
    if (status < 0)
        return set_error(fail_memory());
    context_wait(context,
                 &(struct wait){.check = check_abort_has_spread, .deadline = NEVER, .turn = TURN_OWN, .data = job});
    hold = lock_take(&context->lock);
    fail_endpoints_after_abort(job);
    lock_leave(&context->lock, hold);
    return 0;
}
