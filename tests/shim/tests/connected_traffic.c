/* The connected profile must carry, hold up, fail and give back requests as verbs does. */
#include "pair.h"
#include <stdlib.h>
#include <string.h>

static void keep_order(void)
{
    pair_connect();
    for (uint64_t round = 0; round < 50; round++) {
        for (int i = 0; i < PAIR_DEPTH; i++) {
            fill_pattern(rig.memory + i * SLOT, SLOT, round + (uint64_t)i);
            QUIETLY_UNTIL(pair_receive(i) == 0);
            QUIETLY_UNTIL(pair_send(i) == 0);
        }
        for (int sent = 0, received = 0; sent + received < 2 * PAIR_DEPTH;) {
            struct fi_cq_err_entry entry = rig_wait();
            CHECK_EQ(entry.err, 0);
            CHECK(entry.op_context == rig.memory + (entry.flags & FI_RECV ? INBOX + SLOT * received++ : SLOT * sent++));
            CHECK_EQ(entry.len, entry.flags & FI_RECV ? SLOT : 0);
        }
        CHECK(memcmp(rig.memory, rig.memory + INBOX, PAIR_DEPTH * SLOT) == 0);
    }
    pair_close();
}

Test(unit_shim_connected, keeps_messages_and_completions_in_order)
{
    with_pair(MISCHIEVOUS, keep_order, NULL);
}

static void lose_the_first(void)
{
    enum { LARGE = 1024 };
    pair_connect();
    MUST((int)fi_recv(pair.shared, rig.memory + INBOX, LARGE, rig.desc, FI_ADDR_UNSPEC, &pair));
    MUST((int)fi_send(rig.ep, rig.memory, LARGE, rig.desc, 0, rig.contexts));
    pair_completes(rig.contexts, 0, 0);
    MUST((int)fi_inject(rig.ep, "x", 1, 0));
    CHECK_EQ(rig_wait().len, 1);
    pair_close();
}

Test(unit_shim_connected, loses_a_message_when_told_to)
{
    setenv("SHIM_LOSE", "1", 1);
    with_pair(CALM, lose_the_first, NULL);
}

static void read_back(size_t from, size_t to, size_t size)
{
    MUST((int)fi_read(rig.ep, rig.memory + to, size, rig.desc, 0, (uintptr_t)rig.memory + from, fi_mr_key(rig.mr),
                      rig.contexts));
}

static void complete_early(void)
{
    enum { LARGE = RIG_MEMORY / 4 };
    bool seen_early = false;
    pair_connect();
    for (uint64_t round = 0; round < 5 || !seen_early; round++) {
        fill_pattern(rig.memory, LARGE, round);
        MUST((int)rig_write(rig.memory, LARGE, (uintptr_t)rig.memory + LARGE, fi_mr_key(rig.mr)));
        pair_completes(rig.contexts, 0, 0);
        seen_early |= pattern_mismatch(rig.memory + LARGE, LARGE, round) != LARGE;
        read_back(LARGE, 2 * LARGE, LARGE);
        pair_completes(rig.contexts, 0, 0);
        CHECK_PATTERN(rig.memory + 2 * LARGE, LARGE, round);
    }
    pair_close();
}

Test(unit_shim_connected, completes_writes_early_but_a_read_sees_them)
{
    with_pair(CALM, complete_early, NULL);
}

static void wait_for_a_receive(void)
{
    pair_connect();
    MUST((int)pair_send(0));
    read_back(TARGET, RESULT, SLOT);
    for (int i = 2; i < PAIR_DEPTH; i++)
        MUST((int)fi_inject(rig.ep, "x", 1, 0));
    pair_stays_quiet();
    CHECK_EQ(fi_inject(rig.ep, "x", 1, 0), -FI_EAGAIN);
    MUST((int)pair_receive(0));
    pair_completes(rig.memory + INBOX, 0, 0);
    pair_completes(rig.memory, 0, 0);
    pair_completes(rig.contexts, 0, 0);
    MUST((int)fi_inject(rig.ep, "x", 1, 0));
    pair_close();
}

Test(unit_shim_connected, a_missing_receive_holds_up_a_finite_send_queue)
{
    with_pair(CALM, wait_for_a_receive, NULL);
}

static void use_a_dead_key(void)
{
    pair_connect();
    MUST((int)pair_receive(0));
    MUST((int)rig_write(rig.memory + RESULT, SLOT, (uintptr_t)rig.memory + TARGET, fi_mr_key(rig.mr) + 1));
    MUST((int)pair_send(0));
    pair_completes(rig.contexts, FI_EIO, 10);
    pair_completes(rig.memory, FI_ECANCELED, 5);
    MUST((int)pair_send(1));
    pair_completes(rig.memory + SLOT, FI_ECANCELED, 5);
    MUST((int)fi_send(pair.passive, rig.memory, SLOT, rig.desc, 0, &pair));
    pair_completes(&pair, FI_ECANCELED, 5);
    MUST((int)fi_inject(rig.ep, "x", 1, 0));
    pair_stays_quiet();

    /* The shared receive has outlived that connection. */
    close_and_forget(&rig.ep);
    close_and_forget(&pair.passive);
    pair_connect();
    MUST((int)fi_inject(rig.ep, "x", 1, 0));
    pair_completes(rig.memory + INBOX, 0, 0);
    pair_close();
}

Test(unit_shim_connected, a_dead_key_breaks_the_connection)
{
    with_pair(CALM, use_a_dead_key, NULL);
}

static void fail_with_and_without_an_event(void)
{
    struct fi_eq_cm_entry entry;
    bool seen[2] = {false, false};
    while (!seen[0] || !seen[1]) {
        uint32_t event = 0;
        pair_connect();
        QUIETLY_UNTIL(rig_write(rig.memory, SLOT, 0, 0) == 0);
        pair_completes(rig.contexts, FI_EIO, 10);
        fi_eq_read(pair.eq, &event, &entry, sizeof entry, 0);
        seen[event == FI_SHUTDOWN] = true;
        close_and_forget(&rig.ep);
        close_and_forget(&pair.passive);
    }
    pair_close();
}

Test(unit_shim_connected, a_failure_only_sometimes_gives_a_shutdown)
{
    with_pair(MISCHIEVOUS, fail_with_and_without_an_event, NULL);
}

static void close_with_requests(void)
{
    pair_connect();
    read_back(TARGET, RESULT, SLOT);
    MUST((int)pair_send(0));
    MUST((int)fi_inject(rig.ep, "x", 1, 0));
    MUST((int)pair_send(1));
    QUIETLY_UNTIL(rig.count(SHIM_UNEXPECTED) == 3);
    close_and_forget(&rig.ep);
    rig.memory[0]++;                               /* which is allowed at once */
    pair_completes(rig.contexts, FI_ECANCELED, 5); /* though it was done */
    pair_completes(rig.memory, FI_ECANCELED, 5);
    pair_completes(rig.memory + SLOT, FI_ECANCELED, 5);
    pair_expect(FI_SHUTDOWN, &pair.passive->fid);
    MUST((int)pair_receive(0));
    pair_stays_quiet();
    pair_close();
}

Test(unit_shim_connected, closing_cancels_every_transmit_that_was_not_polled)
{
    with_pair(CALM, close_with_requests, NULL);
}

static void fill_a_receive(void)
{
    pair_connect();
    MUST((int)pair_receive(0));
    MUST((int)pair_receive(1));
    MUST((int)fi_inject(rig.ep, "x", 1, 0));
    QUIETLY_UNTIL(rig.count(SHIM_ARRIVALS) == 1);
}

static void lose_a_receive(void)
{
    fill_a_receive();
    close_and_forget(&pair.passive);
    pair_expect(FI_SHUTDOWN, &rig.ep->fid);
    pair_stays_quiet();
    CHECK_EQ(rig.count(SHIM_LOST_RECEIVES), 1);
    pair_close();
}

static void shut_down_first(void)
{
    fill_a_receive();
    MUST(fi_shutdown(pair.passive, 0));
    pair_expect(FI_SHUTDOWN, &pair.passive->fid);
    pair_expect(FI_SHUTDOWN, &rig.ep->fid);
    pair_completes(rig.memory + INBOX, 0, 0);
    close_and_forget(&pair.passive);
    CHECK_EQ(rig.count(SHIM_LOST_RECEIVES), 0);
    pair_close();
}

Test(unit_shim_connected, closing_loses_a_filled_receive_unless_it_was_polled)
{
    with_pair(CALM, lose_a_receive, NULL);
    with_pair(CALM, shut_down_first, NULL);
}
