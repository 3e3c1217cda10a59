/* Records that the library's calls would refuse, sent over a real channel by a peer that skips those checks. */
#include "atomics/accumulate.h"
#include "atomics/atomics.h"
#include "support/harness.h"
#include "support/inside.h"
#include "support/notes.h"
#include "tag/peer.h"

enum { SIZE = 4096, TAG = 1, ATOMIC_TYPE_SHIFT = 3 };

/* Rank 1 registers the middle third of this memory. No bad record may change any of it. */
static _Alignas(8) unsigned char memory[3 * SIZE];

static struct channel *channel_to_target(void)
{
    return channel_peek(&me.context->worker, me.next);
}

/* Sends a record alone, cut to `span` if that is not 0, and returns what the target said of it. */
static int send_record(enum lane lane, struct record record, const void *head, const void *body, size_t span)
{
    _Alignas(8) char bytes[256] = {0};
    if (span) {
        memcpy(bytes, &record, sizeof record);
    } else {
        record_write(bytes, RECORD_PARTS(record, head, body));
        span = record_span(record.head, record.body);
    }
    send_raw_record(me.next, lane, bytes, span);
    return btl_flush(me.context, me.next);
}

/* Returns the key of rank 1's region. */
static struct key open_middle(unsigned access, btl_region **region)
{
    struct key key;
    MUST(btl_register(me.module, memory + SIZE, SIZE, access | BTL_REVOCABLE, region));
    MUST(btl_region_key(*region, &key));
    broadcast(1, &key, sizeof key);
    return key;
}

static int put(uint64_t region, uint64_t address)
{
    struct record record = {.kind = RECORD_PUT, .head = sizeof(struct record_target), .body = 8};
    return send_record(LANE_OPERATION, record, &(struct record_target){region, address}, "damaged!", 0);
}

/* get and add below go through the library's own calls, with a key that claims more than the region has. */
static struct key widened(struct key key)
{
    key.access = ALL_ACCESS;
    key.base = 0;
    key.size = UINT64_MAX;
    key.seal = key_seal(&key, me.next->owner);
    return key;
}

static int get(const struct key *key, uint64_t address)
{
    static uint64_t result;
    struct key wide = widened(*key);
    RETRY(btl_get(me.context, me.next, &result, sizeof result, address, &wide, 0, NULL));
    return btl_flush(me.context, me.next);
}

static int add(const struct key *key, enum btl_type type, uint64_t address)
{
    struct key wide = widened(*key);
    RETRY(btl_atomic(me.context, me.next, BTL_ADD, type, &(uint64_t){1}, NULL, address, &wide, 0, NULL));
    return btl_flush(me.context, me.next);
}

static void check_untouched(void)
{
    barrier();
    CHECK(all_zero(memory, sizeof memory));
}

RANKS_TEST(bad_records, outside_a_region_touch_nothing, .ranks = 2)
{
    btl_region *region;
    struct key key = open_middle(ALL_ACCESS, &region);
    warm_up();
    const uint64_t outside[] = {key.base - 8, key.base + SIZE, 0, UINT64_MAX - 15};
    for (size_t i = 0; me.rank == 0 && i < COUNT_OF(outside); i++) {
        CHECK_EQ(put(key.grant.id, outside[i]), -ERANGE);
        CHECK_EQ(get(&key, outside[i]), -ERANGE);
        CHECK_EQ(add(&key, BTL_UINT64, outside[i]), -ERANGE);
    }
    if (me.rank == 0) {
        CHECK_EQ(put(key.grant.id, key.base - 1), -ERANGE);
        CHECK_EQ(put(key.grant.id, key.base + SIZE - 7), -ERANGE);
        CHECK_EQ(get(&key, key.base + SIZE - 7), -ERANGE);
        CHECK_EQ(get(&key, key.base + SIZE - 8), 0);
    }
    check_untouched();
}

RANKS_TEST(bad_records, without_the_right_or_the_region_touch_nothing, .ranks = 2)
{
    btl_region *region, *released_region;
    struct key key = open_middle(BTL_ATOMIC_32, &region), released = open_middle(ALL_ACCESS, &released_region);
    MUST(btl_deregister(released_region));
    warm_up();
    if (me.rank == 0) {
        CHECK_EQ(put(key.grant.id, key.base), -EACCES);
        CHECK_EQ(get(&key, key.base), -EACCES);
        CHECK_EQ(add(&key, BTL_UINT64, key.base), -EACCES);
        CHECK_EQ(add(&key, BTL_FLOAT, key.base), -EACCES);
        const uint64_t unknown[] = {released.grant.id, 0, released.grant.id & 0xffffff, UINT64_MAX};
        for (size_t i = 0; i < COUNT_OF(unknown); i++)
            CHECK_EQ(put(unknown[i], key.base), -EACCES);
    }
    check_untouched();
}

/* Sends one entry that claims `size` bytes, with 8 bytes of operands. */
static int accumulate(uint64_t region, unsigned code, uint64_t offset, size_t size)
{
    struct record record = {RECORD_ACCUMULATE, code, .head = sizeof region, .body = 16};
    return send_record(LANE_OPERATION, record, &region, (uint64_t[]){entry_word(offset, size), UINT64_MAX}, 0);
}

/* Its first update is sound, and must not be applied either. */
static int fetch(const struct key *key, uint64_t address)
{
    static uint64_t ones = UINT64_MAX, results[2];
    struct key wide = *key;
    wide.size = 2 * SIZE;
    wide.access |= BTL_ACCUMULATE;
    wide.seal = key_seal(&wide, me.next->owner);
    const struct btl_update updates[] = {{&ones, results, key->base, 8}, {&ones, results + 1, address, 8}};
    RETRY(btl_accumulatev(me.context, me.next, BTL_OR, BTL_UINT8, updates, 2, &wide, 0, NULL));
    return btl_flush(me.context, me.next);
}

static int call(unsigned number, struct call_head head)
{
    return send_record(LANE_OPERATION, (struct record){RECORD_CALL, number, .head = sizeof head}, &head, NULL, 0);
}

static int fill_with_ones(void *place, const struct btl_call *what, void *data)
{
    (void)data;
    memset(place, 1, what->size);
    return 0;
}

RANKS_TEST(bad_records, that_accumulate_or_call_touch_nothing, .ranks = 2)
{
    enum { SUM = BTL_ADD | BTL_UINT8 << CODE_TYPE_SHIFT };
    btl_region *region;
    struct key key = open_middle(BTL_ACCUMULATE, &region), plain = open_middle(BTL_WRITE, &region);
    uint64_t id = key.grant.id;
    MUST(btl_set_routine(me.module, 0, fill_with_ones, NULL));
    warm_up();
    if (me.rank == 0) {
        CHECK_EQ(accumulate(id, SUM, SIZE - 7, 8), -ERANGE);
        CHECK_EQ(accumulate(id, SUM, LARGEST_ACCUMULATED, 8), -ERANGE);
        CHECK_EQ(accumulate(plain.grant.id, SUM, 0, 8), -EACCES);
        CHECK_EQ(accumulate(0, SUM, 0, 8), -EACCES);
        CHECK_EQ(accumulate(id, SUM, 0, 9), -EPROTO);
        CHECK_EQ(accumulate(id, BTL_XOR | BTL_DOUBLE << CODE_TYPE_SHIFT, 0, 8), -EPROTO);
        CHECK_EQ(accumulate(id, (BTL_DOUBLE + 1) << CODE_TYPE_SHIFT, 0, 8), -EPROTO);
        CHECK_EQ(fetch(&key, key.base + SIZE - 7), -ERANGE);
        CHECK_EQ(fetch(&plain, key.base), -EACCES);
        CHECK_EQ(call(0, (struct call_head){{id, key.base - 1}, 8, 0}), -ERANGE);
        CHECK_EQ(call(0, (struct call_head){{id, key.base + 1}, UINT64_MAX, 0}), -ERANGE);
        CHECK_EQ(call(0, (struct call_head){{plain.grant.id, key.base}, 8, 0}), -EACCES);
        CHECK_EQ(call(BTL_ROUTINES, (struct call_head){{id, key.base}, 8, 0}), -ENOSYS);
        CHECK_EQ(call(0, (struct call_head){{id, key.base}, 8, me.attributes.max_eager + 1}), -EPROTO);
    }
    check_untouched();
}

static void send_malformed(const struct key *key)
{
    const uint64_t zeroes[16] = {0};
    const struct record_target target = {key->grant.id, key->base}, unaligned = {key->grant.id, key->base + 4};
    for (enum lane lane = 0; lane < LANE_RESULT; lane++) {
        for (unsigned kind = 0; kind <= RECORD_KINDS; kind++) {
            CHECK_EQ(send_record(lane, (struct record){.kind = kind, .head = 9}, NULL, NULL, 16), -EPROTO);
            CHECK_EQ(send_record(lane, (struct record){.kind = kind, .body = UINT16_MAX}, NULL, NULL, 8), -EPROTO);
            if (kind != RECORD_MESSAGE || !lane_has_handlers(lane))
                CHECK_EQ(send_record(lane, (struct record){.kind = kind, .head = 1}, zeroes, NULL, 0), -EPROTO);
        }
    }
    struct record record = {.kind = RECORD_GET, .head = sizeof target, .body = 8};
    CHECK_EQ(send_record(LANE_OPERATION, record, &target, &(uint64_t){UINT64_MAX}, 0), -EPROTO);
    record.kind = RECORD_GET_RUN;
    CHECK_EQ(send_record(LANE_OPERATION, record, &(struct run_head){target.region, UINT64_MAX}, &target.address, 0),
             -EPROTO);
    record.kind = RECORD_PUT_RUN; /* an address with no bytes after it */
    CHECK_EQ(send_record(LANE_OPERATION, record, &(struct run_head){target.region, 8}, &target.address, 0), -EPROTO);
    record.kind = RECORD_ATOMIC;
    record.tag = BTL_ADD | BTL_INT8 << ATOMIC_TYPE_SHIFT;
    CHECK_EQ(send_record(LANE_OPERATION, record, &target, "operand", 0), -EPROTO);
    record.tag = BTL_ADD | BTL_UINT64 << ATOMIC_TYPE_SHIFT;
    CHECK(send_record(LANE_OPERATION, record, &unaligned, "operand", 0) < 0);
    /* An offer must carry its sender's key, and this one carries the receiver's own. */
    struct {
        struct offer offer;
        struct key key;
    } head = {{1, .size = key->size}, *key};
    record = (struct record){.kind = RECORD_OFFER, .tag = TAG, .head = sizeof head};
    CHECK_EQ(send_record(LANE_REQUEST, record, &head, NULL, 0), -EPROTO);
    record.head = sizeof head.offer;
    CHECK_EQ(send_record(LANE_REQUEST, record, &(struct offer){.id = 1}, NULL, 0), -EPROTO);
    CHECK_EQ(send_record(LANE_REQUEST, record, &(struct offer){1, 8, .ahead = 8}, NULL, 0), -EPROTO);
}

/* A background thread would acknowledge a message unread, and the report would then miss its flush. */
RANKS_TEST(bad_records, that_are_malformed_are_counted_and_reported_to_their_sender, .silent = RANK_BIT(1))
{
    btl_region *region;
    atomic_int arrived = 0;
    struct key key = open_middle(ALL_ACCESS, &region);
    MUST(btl_set_handler(me.module, TAG, count_message, &arrived));
    warm_up();
    if (me.rank == 0)
        send_malformed(&key);
    check_untouched();
    CHECK_EQ(arrived, 0);
    CHECK(me.rank == 0 || counters_of(me.module).packets_dropped >= 2 * LANE_RESULT * RECORD_KINDS);
    warm_up();
}

static int send_offer(enum space space, struct offer offer)
{
    struct record record = {RECORD_OFFER, space, .head = sizeof offer, .body = sizeof(uint64_t)};
    /* In the space of jobs and teams, only a job's ranks may send an even tag. */
    return send_record(LANE_OPERATION, record, &offer, &(uint64_t){space == SPACE_JOB ? 2 : TAG}, 0);
}

static int send_part(enum space space, struct part_head head, const char *body, size_t size)
{
    return send_record(LANE_OPERATION, (struct record){RECORD_PART, space, 0, sizeof head, size}, &head, body, 0);
}

static void send_malformed_tagged(void)
{
    const uint64_t zeroes[4] = {0};
    CHECK_EQ(send_record(LANE_OPERATION, whole_record(SPACES, 8), zeroes, zeroes, 0), -EPROTO);
    CHECK_EQ(send_record(LANE_OPERATION, whole_record(SPACE_JOB, 8), zeroes, zeroes, 0), -EPROTO); /* there is no job */
    CHECK_EQ(send_offer(SPACE_JOB, (struct offer){1, .size = 8}), -EPROTO);
    CHECK_EQ(send_offer(SPACE_PROGRAM, (struct offer){1, .size = UINT64_MAX}), -EPROTO);
    CHECK_EQ(send_offer(SPACE_PROGRAM, (struct offer){1, 8, .ahead = 9}), -EPROTO);
    CHECK_EQ(send_part(SPACES, (struct part_head){1, 0, MESSAGE_COST + 1}, "", 1), -EPROTO);
    CHECK_EQ(send_part(SPACE_PROGRAM, (struct part_head){1, 0, MESSAGE_COST - 1}, "", 1), -EPROTO);
    CHECK_EQ(send_part(SPACE_PROGRAM, (struct part_head){1, 0, BUDGET + 1}, "", 1), -EPROTO);
    const enum step_kind steps[] = {STEP_CLEAR, STEP_DONE, STEP_KEY, STEP_RECALL + 1};
    for (size_t i = 0; i < COUNT_OF(steps); i++)
        CHECK_EQ(send_record(LANE_OPERATION, (struct record){RECORD_STEP, steps[i], .head = sizeof(struct step)},
                             zeroes, NULL, 0),
                 -EPROTO);
}

RANKS_TEST(bad_records, that_are_tagged_and_malformed_match_nothing, .ranks = 2)
{
    struct btl_completion done = {0};
    MUST(btl_tag_receive(me.context, NULL, 0, 0, memory, SIZE, NULL, 0, &done));
    warm_up();
    if (me.rank == 0)
        send_malformed_tagged();
    check_untouched();
    CHECK_EQ(btl_tag_cancel(me.context, &done), 1);
    CHECK_EQ(btl_wait(me.context, &done, -1), -ECANCELED);
}

/* The part has a gap before it, runs past its message, or has not been paid for. */
static void send_misfit(void)
{
    const struct part_head *head = me.plan->data;
    struct btl_completion done = {0};
    struct errors *errors = record_errors();
    if (me.rank == 1 && head->id == 1)
        MUST(btl_tag_receive(me.context, me.next, TAG, BTL_TAG_EXACT, memory + SIZE, 2, NULL, 0, &done));
    warm_up();
    if (me.rank == 0) {
        MUST(send_offer(SPACE_PROGRAM, (struct offer){head->id, 8, .ahead = 8}));
        send_part(SPACE_PROGRAM, *head, "too long!", head->offset ? 1 : head->cost ? 9 : 8);
        return;
    }
    UNTIL(errors->count && btl_done(&done));
    CHECK(errors->status == -EPROTO && errors->peer_lost && all_zero(memory, sizeof memory));
}

Test(bad_records, that_are_parts_which_do_not_fit_fail_their_sender)
{
    static const struct part_head heads[] = {{1, 1, 0}, {1, 0, MESSAGE_COST + 8}, {2, 0, MESSAGE_COST + 8}, {2, 0, 0}};
    for (size_t i = 0; i < COUNT_OF(heads); i++)
        RUN_RANKS(send_misfit, .victims = 1 << 0, .data = &heads[i]);
}

RANKS_TEST(bad_records, beyond_the_budget_for_unexpected_messages_are_refused, .ranks = 2)
{
    enum { BATCH = 16 };
    struct {
        struct record record;
        uint64_t tag;
    } empty[BATCH];
    for (size_t i = 0; i < BATCH; i++) {
        empty[i].record = whole_record(SPACE_PROGRAM, 0);
        empty[i].tag = TAG;
    }
    warm_up();
    for (int i = 0; me.rank == 0 && i <= BUDGET / MESSAGE_COST; i += BATCH) {
        send_raw_record(me.next, LANE_OPERATION, empty, sizeof empty);
        CHECK_EQ(btl_flush(me.context, me.next), i < BUDGET / MESSAGE_COST ? 0 : -EPROTO);
    }
}

RANKS_TEST(bad_records, that_answer_nothing_fail_their_sender, .victims = 1 << 0)
{
    struct errors *errors = record_errors();
    warm_up();
    if (me.rank == 0) {
        send_record(LANE_RESULT, (struct record){.kind = RECORD_RESULT, .operation = 5, .body = 8}, NULL, "unasked", 0);
        return;
    }
    UNTIL(errors->count);
    CHECK(errors->status == -EPROTO && errors->peer_lost);
}

enum { ASKS, GRANTS, RETURNS, NO_STEP };

static void send_lease(uint8_t step, uint8_t head, uint64_t credits)
{
    struct {
        struct record record;
        uint64_t credits;
    } lease = {{RECORD_LEASE, step, .head = head}, credits};
    send_raw_record(me.next, LANE_RESULT, &lease, sizeof lease);
}

static unsigned spare_credits(void)
{
    HOLD_CONTEXT;
    return me.context->worker.transmit.spare_credits;
}

/* Rank 0 sends each bad lease from a new module, since it ends the channel. That module must not read the grant, which
 * it knows nothing of having asked for. */
RANKS_TEST(unit_bad_records, about_a_lease_fail_their_sender_and_leave_the_pool_whole, .start = START_OPEN,
           .params = "local=on", .victims = 1 << 0)
{
    static const struct {
        uint8_t step, head;
        uint64_t credits;
    } leases[] = {{ASKS, 4, 1}, {GRANTS, 8, 1}, {GRANTS, 8, 1 << 16}, {RETURNS, 8, UINT64_MAX}, {NO_STEP, 8, 0}};
    struct errors *errors = record_errors();
    struct inbox *inbox = open_inbox();
    unsigned pool = spare_credits();
    if (me.rank == 0)
        MUST(close_module());
    for (size_t i = 0; i < COUNT_OF(leases); i++) {
        barrier();
        if (me.rank == 0) {
            MUST(open_with("local=on " SILENT, 0, MAX_RANKS + i, &me.module));
            me.context = btl_context_current(me.module);
            record_errors();
            send_notes(&(struct stream){me.context, add_rank(1), .id = i}, 1);
            MUST(btl_flush(me.context, NULL));
        }
        /* A peer whose note is still unread would be lent nothing. */
        UNTIL(me.rank == 0 || inbox->total == i + 1);
        barrier();
        quiet_barrier();
        if (me.rank == 0) {
            /* An ask for everything is sound, and gets half of the pool. */
            send_lease(ASKS, 8, UINT64_MAX);
        }
        quiet_barrier();
        if (me.rank == 1) {
            UNTIL(spare_credits() < pool);
            CHECK_EQ(spare_credits(), pool / 2);
        }
        quiet_barrier();
        if (me.rank == 0)
            send_lease(leases[i].step, leases[i].head, leases[i].credits);
        quiet_barrier();
        if (me.rank == 1) {
            UNTIL((size_t)errors->count > i && spare_credits() == pool);
            CHECK(errors->status == -EPROTO && errors->peer_lost && inbox->total == i + 1);
        }
        quiet_barrier();
        if (me.rank == 0)
            close_unheard();
    }
}

RANKS_TEST(bad_records, that_announce_more_than_max_message_allocate_nothing, .params = "max_message=1m")
{
    const uint64_t sizes[] = {MIB + 1, UINT64_C(1) << 40, PTRDIFF_MAX};
    atomic_int arrived = 0;
    struct errors *errors = record_errors();
    MUST(btl_set_handler(me.module, TAG, count_message, &arrived));
    warm_up();
    for (size_t i = 0; me.rank == 0 && i < COUNT_OF(sizes); i++) {
        HOLD_CONTEXT;
        MUST(transfer_send(channel_to_target(), &(struct envelope){LANE_REQUEST, .tag = TAG},
                           &(struct buffer){.size = sizes[i], .packer = &(struct btl_packer){0}}, 0, NULL,
                           &(uint64_t){0}));
        REFUSED(btl_flush(me.context, me.next), -EMSGSIZE, "max_message");
    }
    barrier();
    CHECK_EQ(arrived, 0);
    CHECK_EQ(errors->count, me.rank == 1 ? COUNT_OF(sizes) : 0);
}
