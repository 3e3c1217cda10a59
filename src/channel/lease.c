#include "channel/budget.h"

/* The tag byte of a RECORD_LEASE, whose head is a number of credits. */
enum lease_step { LEASE_ASK, LEASE_GRANT, LEASE_RETURN };

void round_trip_begin(struct channel *channel, enum lane lane)
{
    struct round_trip *trip = &channel->round_trip;
    trip->is_due = false;
    trip->began_at = clock_now();
    trip->lane = (uint8_t)lane;
    trip->sequence = channel->transmit.lanes[lane].sent;
}

void round_trip_note(struct round_trip *round_trip, uint64_t time)
{
    round_trip->latest = time;
    round_trip->least = round_trip->least ? min_u64(round_trip->least, time) : time;
}

static void tell(struct channel *channel, enum lease_step step, uint64_t credits)
{
    struct record_parts parts = {.record = {.kind = RECORD_LEASE, .tag = step, .head = sizeof credits},
                                 .head = &credits};
    int status = channel_post(channel, LANE_RESULT, &parts, POST_FORCED | POST_LATER);
    if (status < 0)
        channel_fail(channel, status);
}

/* No peer gets more than it leaves to the others. */
static uint16_t take_from_pool(struct worker *worker, uint64_t wanted, unsigned has)
{
    unsigned *spare = &worker->transmit.spare_credits;
    uint16_t taken = (uint16_t)min_u64(wanted, *spare > has ? (*spare - has) / 2 : 0);
    *spare -= taken;
    return taken;
}

static void add_to_limits(struct channel *channel, int credits)
{
    for (enum lane lane = 0; lane < LANES; lane++) {
        channel->lease.held.limit[lane] = (uint16_t)(channel->lease.held.limit[lane] + credits);
        channel->transmit.theirs.limit[lane] = (uint16_t)(channel->transmit.theirs.limit[lane] + credits);
    }
}

bool lease_note_shortage(struct channel *channel)
{
    struct round_trip *trip = &channel->round_trip;
    channel->lease.was_needed = true;
    if (trip->began_at || (trip->least < LONG_WIRE && !trip->is_due))
        return false;
    return trip->is_due = trip->had_last_credit = true;
}

/* A full window that takes twice the least round trip is waiting for the wire or the receiver, and not for credits. */
void lease_note_acknowledgement(struct channel *channel)
{
    struct round_trip *trip = &channel->round_trip;
    struct lease *lease = &channel->lease;
    if (channel_acknowledged(channel, trip->lane) < trip->sequence)
        return;
    round_trip_note(trip, clock_now() - trip->began_at);
    bool grows = trip->had_last_credit && trip->least >= LONG_WIRE && trip->latest < 2 * trip->least;
    unsigned held = lease->held.limit[0];
    trip->began_at = 0;
    trip->had_last_credit = false;
    if (grows && !lease->asked && !channel->route->link->bars_leases && channel_takes_records(channel) &&
        (lease->asked = take_from_pool(channel->worker, 2 * held + 4 * channel->worker->shared->params.credits, held)))
        tell(channel, LEASE_ASK, lease->asked);
}

static bool uses_lease(const struct channel *channel)
{
    const struct transmit *transmit = &channel->transmit;
    for (enum lane lane = 0; lane < LANES; lane++)
        if ((uint16_t)(transmit->theirs.limit[lane] - transmit->sent.received[lane]) < channel->lease.held.limit[lane])
            return true;
    return channel->lease.budgets[SPACE_JOB].spent > BUDGET || channel->lease.budgets[SPACE_PROGRAM].spent > BUDGET;
}

void lease_check(struct channel *channel)
{
    struct lease *lease = &channel->lease;
    uint16_t held = lease->held.limit[0];
    if (held && !lease->was_needed && !lease->asked && channel_takes_records(channel) && !uses_lease(channel)) {
        add_to_limits(channel, -held);
        channel->worker->transmit.spare_credits += held;
        tell(channel, LEASE_RETURN, held);
    }
    lease->was_needed = false;
    channel->round_trip.is_due = !channel->round_trip.began_at;
}

void lease_end(struct channel *channel)
{
    struct lease *lease = &channel->lease;
    channel->worker->transmit.spare_credits += (unsigned)lease->held.limit[0] + lease->asked + lease->lent;
    *lease = (struct lease){0};
}

/* A peer whose packets are waiting for us gains nothing from more credits. */
static void lend(struct channel *channel, uint64_t wanted)
{
    uint16_t lent = take_from_pool(channel->worker, channel->lists.is_holding ? 0 : wanted, channel->lease.lent);
    channel->lease.lent += lent;
    tell(channel, LEASE_GRANT, lent);
}

const char *lease_read(struct channel *channel, enum lane lane, const char *at, const char *end)
{
    struct lease *lease = &channel->lease;
    unsigned *spare = &channel->worker->transmit.spare_credits;
    struct record record;
    uint64_t credits;
    const char *next = record_take(at, end, &record);
    (void)lane;
    if (!next || record.head != sizeof credits)
        return NULL;
    memcpy(&credits, record_head(at), sizeof credits);
    /* An honest peer asks once in a round trip, so the grants cannot pile up. */
    if (record.tag == LEASE_ASK && channel->transmit.lanes[LANE_RESULT].queued <= LARGEST_CREDIT_POOL) {
        lend(channel, credits);
    } else if (record.tag == LEASE_GRANT && credits <= lease->asked) {
        add_to_limits(channel, (int)credits);
        *spare += lease->asked - (unsigned)credits;
        lease->asked = 0;
        channel_mark_busy(channel);
    } else if (record.tag == LEASE_RETURN && credits <= lease->lent) {
        lease->lent -= (uint16_t)credits;
        *spare += (unsigned)credits;
    } else {
        return NULL;
    }
    return next;
}

void budget_send_refund(struct channel *channel, enum space space, enum lane lane)
{
    struct budget *budget = &channel->lease.budgets[space];
    uint64_t refund = budget->to_refund;
    struct record_parts parts = {{.kind = RECORD_REFUND, .tag = space, .head = sizeof refund}, .head = &refund};
    if (channel_post(channel, lane, &parts, POST_FORCED | (channel->transmit.in_place ? 0U : POST_LATER)) < 0)
        return;
    budget->owed -= refund;
    budget->to_refund = 0;
    /* A receive may have taken an unexpected message, and its caller may go on with no progress for long. */
    if (lane == LANE_RESULT)
        channel_transmit(channel, lane);
}

const char *budget_read_refund(struct channel *channel, enum lane lane, const char *at, const char *end)
{
    struct record record;
    uint64_t refund;
    const char *next = record_take(at, end, &record);
    (void)lane;
    if (!next || record.head != sizeof refund || record.tag >= SPACES)
        return NULL;
    memcpy(&refund, record_head(at), sizeof refund);
    if (refund > channel->lease.budgets[record.tag].spent)
        return NULL;
    channel->lease.budgets[record.tag].spent -= refund;
    if (channel->waiters)
        channel_mark_busy(channel);
    return next;
}
