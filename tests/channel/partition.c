/* Two ranks, each in a network namespace of its own, and nftables on the wire between them. */
#include "support/inside.h"
#include "support/notes.h"
#include "support/shell.h"
#include "support/victim.h"
#include <sched.h>
#include <string.h>

enum { NEAR, FAR, NOTES = 1000, TIMEOUT_MS = 100 };

static void need(const char *what, const char *command)
{
    char *output = SHELL(0, "PATH=$PATH:/usr/sbin:/sbin; { %s; } || echo failed", command);
    if (strstr(output, "failed"))
        SKIP("%s: %s", what, output);
}

static void lay_wire(void)
{
    char command[256];
    if (link_is("shm") || link_is("verbs"))
        SKIP("%s does not run over a veth pair", link_under_test());
    if (unshare(CLONE_NEWNET) < 0)
        SKIP("no network namespace can be made: %s", strerror(errno));
    quiet_barrier();
    if (me.rank == NEAR) {
        need("nftables cannot be used", "nft add table inet wall");
        snprintf(command, sizeof command, "ip link add wire type veth peer name wire netns %d", pid_of(FAR));
        need("no veth pair can be made", command);
    }
    quiet_barrier();
    /* An IPv6 address would be a second rail, for a rank that opens its module late enough to find it ready. */
    SHELL(0,
          "PATH=$PATH:/usr/sbin:/sbin; ip link set wire addrgenmode none 2>/dev/null; "
          "ip address add 192.0.2.%d/24 dev wire && ip link set wire up && "
          "ip link set lo up && until ip link show wire | grep -q 'state UP'; do sleep 0.01; done",
          me.rank + 1);
}

static void nft(const char *script)
{
    SHELL(0, "PATH=$PATH:/usr/sbin:/sbin; nft '%s'", script);
}

static void drop_everything(void)
{
    nft("add chain inet wall in { type filter hook input priority 0; policy drop; }");
}

/* Connects the ranks across the wire, and returns only at the near rank. The far rank goes on receiving notes, and
 * counts them in me.scratch. */
static struct stream connect_over_wire(void)
{
    lay_wire();
    if (me.rank == FAR)
        leave_host();
    open_module("interface=wire");
    if (me.rank == FAR) {
        MUST(btl_set_handler(me.module, NOTE_TAG, take_note, me.scratch));
        serve_for_ever();
    }
    struct stream stream = {me.context, add_rank(FAR), .size = KIB};
    send_notes(&stream, NOTES);
    MUST(btl_flush(me.context, NULL));
    return stream;
}

#define ACROSS_A_WIRE .start = START_BARE, .victims = RANK_BIT(FAR)

RANKS_TEST(partition, fails_the_peer_after_peer_timeout, ACROSS_A_WIRE)
{
    struct stream stream = connect_over_wire();
    struct errors *errors = record_errors();
    drop_everything();
    set_peer_timeout(TIMEOUT_MS);
    send_notes(&stream, 10);
    REFUSED(btl_flush(me.context, NULL), -ETIMEDOUT, "proc 1");
    UNTIL(errors->count == 1);
    CHECK_EQ(try_note(&stream, 0), -ETIMEDOUT);
    MUST(close_module());
}

RANKS_TEST(partition, that_heals_loses_nothing, ACROSS_A_WIRE)
{
    const struct inbox *far_inbox = me.scratch;
    struct stream stream = connect_over_wire();
    drop_everything();
    for (double end = now() + 0.3; now() < end; step(me.context))
        CHECK(try_note(&stream, 0) >= -EAGAIN);
    nft("flush ruleset");
    send_notes(&stream, NOTES);
    MUST(btl_flush(me.context, NULL));
    UNTIL(far_inbox->total == stream.sent);
}

RANKS_TEST(partition, that_resets_connections_is_hard_evidence, ACROSS_A_WIRE)
{
    struct stream stream = connect_over_wire();
    struct errors *errors = record_errors();
    nft("add chain inet wall out { type filter hook output priority 0; }; "
        "add rule inet wall out ip daddr 192.0.2.2 meta l4proto tcp reject with tcp reset");
    int status = try_note(&stream, 0);
    REFUSED(status < 0 ? status : btl_flush(me.context, NULL), -ECONNRESET, "proc 1");
    UNTIL(errors->count == 1);
}
