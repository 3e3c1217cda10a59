/* Rings are made on first use, polled while they carry traffic, and given back; a sleeper is woken. */
#include "fixture.h"
#include "support/local_link.h"
#include "support/notes.h"
#include "support/victim.h"
#include <linux/seccomp.h>
#include <poll.h>
#include <signal.h>
#include <sys/syscall.h>

static void send_one(struct stream *stream)
{
    send_notes(stream, 1);
    MUST(btl_flush(me.context, NULL));
}

RANKS_TEST(unit_local, rings_are_made_on_first_use_and_given_back, .ranks = 5, .params = LOCAL,
           .victims = RANK_BIT(2) | RANK_BIT(3))
{
    enum { READER, OBSERVER, KILLED, CLOSING, IDLE };
    open_inbox();
    record_errors();
    if (me.rank != READER && me.rank != IDLE)
        send_one(&(struct stream){me.context, me.peers[READER], .id = me.rank});
    barrier();
    CHECK(me.rank != OBSERVER || slots_taken_at(me.peers[READER]) == 3);
    barrier();
    if (me.rank == CLOSING)
        MUST(close_module());
    if (me.rank == CLOSING || me.rank == KILLED)
        sleep_for_ever();
    if (me.rank == OBSERVER) {
        kill_rank(KILLED);
        UNTIL(slots_taken_at(me.peers[READER]) == 1);
    }
}

RANKS_TEST(unit_local, dormant_rings_are_not_polled_and_wake_with_the_next_message, .params = LOCAL)
{
    struct stream stream = {me.context, me.next, .id = 0};
    struct inbox *inbox = me.scratch;
    MUST(btl_set_handler(me.module, NOTE_TAG, take_note, inbox));
    if (me.rank == 1)
        return;
    send_one(&stream);
    for (int round = 0; round < 2; round++) {
        UNTIL(!is_polled_by(me.next));
        /* Send with no flush and no progress, so that no later packet can make up for a lost notification. */
        MUST(try_note(&stream, BTL_NOW));
        QUIETLY_UNTIL(inbox->total == stream.sent);
    }
    MUST(btl_flush(me.context, NULL));
}

/* The test polls without waiting, because the descriptor's timer would make it readable in the end anyway. */
RANKS_TEST(unit_local, a_message_makes_the_descriptor_readable_at_once, .params = LOCAL " " LONG_TICK)
{
    struct inbox *inbox = open_inbox();
    struct stream stream = {me.context, me.next, .id = 0};
    struct pollfd descriptor = {.fd = MUST(btl_descriptor(me.context)), .events = POLLIN};
    warm_up();
    for (unsigned round = 1; round <= 10; round++) {
        if (me.rank == 1)
            UNTIL(btl_arm(me.context) == 0);
        quiet_barrier();
        if (me.rank == 0) {
            CHECK(is_asleep(me.next));
            MUST(try_note(&stream, BTL_NOW));
            CHECK(!is_asleep(me.next));
        }
        quiet_barrier();
        if (me.rank == 1) {
            CHECK_EQ(poll(&descriptor, 1, 0), 1);
            UNTIL(inbox->total == round);
        }
        barrier();
    }
    MUST(btl_flush(me.context, NULL));
}

static volatile sig_atomic_t system_calls;

static void count_system_call(int signal)
{
    (void)signal;
    system_calls++;
}

/* The sender's seccomp filter cannot be removed, so the sender is a victim, which is killed at the end. The reader
 * is SILENT, since its background thread would be a sleeper too. */
RANKS_TEST(unit_local, a_sender_makes_a_system_call_only_for_a_sleeper, .params = LOCAL, .victims = RANK_BIT(1),
           .silent = RANK_BIT(0))
{
    const int calls[] = {SYS_write, SYS_writev, SYS_futex, SYS_sendto, SYS_sendmsg, SYS_openat, SYS_kill};
    struct stream stream = {me.context, me.next, .id = 0};
    if (sanitized())
        SKIP("a sanitizer makes system calls of its own");
    open_inbox();
    warm_up();
    quiet_barrier();
    if (me.rank == 0) {
        quiet_barrier();
        UNTIL(btl_arm(me.context) == 0);
        quiet_barrier();
        quiet_barrier();
        return;
    }
    signal(SIGSYS, count_system_call);
    filter_calls(calls, COUNT_OF(calls), SECCOMP_RET_TRAP);
    for (int i = 0; i < 4; i++)
        MUST(try_note(&stream, BTL_NOW));
    CHECK_EQ(system_calls, 0);
    quiet_barrier();
    quiet_barrier();
    MUST(try_note(&stream, BTL_NOW));
    CHECK(system_calls > 0);
    quiet_barrier();
    sleep_for_ever();
}

RANKS_TEST(unit_local, a_sleeper_hears_of_a_death, .params = LOCAL " spin=0 " LONG_TICK, .ranks = 3,
           .victims = RANK_BIT(1))
{
    _Atomic double *killed_at = me.scratch;
    struct errors *errors = record_errors();
    warm_up();
    if (me.rank == 1)
        sleep_for_ever();
    if (me.rank == 2) {
        UNTIL(is_asleep(me.peers[0]));
        *killed_at = now();
        kill_rank(1);
        return;
    }
    while (!errors->count)
        MUST(btl_wait(me.context, NULL, -1));
    CHECK(errors->status == -ECONNRESET && now() - *killed_at < 2 * slowness());
}
