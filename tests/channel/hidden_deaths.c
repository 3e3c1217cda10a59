/* A peer's death is noticed although its child lives on, or its parent has not reaped it. */
#include "support/hosts.h"
#include "support/local_link.h"
#include "support/notes.h"
#include "support/victim.h"
#include <linux/seccomp.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SURVIVOR, VICTIM, MOST_SECONDS = 8 };

struct legacy {
    void (*start_child)(void);
    bool after_contact;
};

static void notice_death(bool after_contact)
{
    if (link_is_connectionless_tcp() && host_of(0) != host_of(1))
        SKIP("a child keeps this provider's sockets open");
    struct errors *errors = record_errors();
    double start = now();
    int status = after_contact ? btl_expect(me.context, me.next, 1) : btl_send(me.context, me.next, 1, "", 0, 0);
    CHECK(status == 0 || status == -ECONNRESET);
    UNTIL(errors->count);
    CHECK_THAT(now() - start < MOST_SECONDS * slowness(), "it took %.1f s", now() - start);
    REFUSED(btl_endpoint_status(me.next), -ECONNRESET, "proc 1");
}

/* Either child ends with the victim's process group, when the test does. */
static void start_helper(void)
{
    CHECK_EQ(system("sleep 600 >/dev/null 2>&1 &"), 0);
}

static void only_fork(void)
{
    pid_t child = fork();
    CHECK(child >= 0);
    if (child == 0)
        sleep_for_ever();
}

static void die_and_leave_a_child(void)
{
    const struct legacy *legacy = me.plan->data;
    if (link_is_shimmed() && host_of(VICTIM) != host_of(SURVIVOR))
        SKIP("the child inherits the shim's sockets, which the library does not know of");
    if (legacy->after_contact)
        warm_up();
    quiet_barrier();
    if (me.rank == VICTIM) {
        legacy->start_child();
        raise(SIGKILL);
    }
    QUIETLY_UNTIL(rank_ended(VICTIM));
    notice_death(legacy->after_contact);
}

#define LEGACY(name, network, ...)                                                \
    Test(hidden_death, name)                                                      \
    {                                                                             \
        RUN_ON_HOSTS(network, die_and_leave_a_child, .victims = RANK_BIT(VICTIM), \
                     .data = &(struct legacy){__VA_ARGS__});                      \
    }

LEGACY(behind_a_helper, THIS_HOST, start_helper, true)
LEGACY(behind_a_fork, THIS_HOST, only_fork, true)
LEGACY(behind_a_helper_on_another_host, TWO_HOSTS, start_helper, true)
LEGACY(behind_a_fork_on_another_host, TWO_HOSTS, only_fork, true)
LEGACY(behind_a_helper_on_another_host_before_contact, TWO_HOSTS, start_helper, false)
LEGACY(behind_a_fork_on_another_host_before_contact, TWO_HOSTS, only_fork, false)

HOSTS_TEST(hidden_death, is_not_suspected_when_a_child_comes_and_goes, TWO_HOSTS, .ranks = 2)
{
    warm_up();
    CHECK_EQ(system("true"), 0);
    pid_t child = fork();
    if (child == 0)
        _exit(0);
    reap(child, 0);
    exchange_everything();
    CHECK_EQ(counters_of(me.module).reconnections, 0);
}

static void meet_the_other(void)
{
    open_module(NULL);
    add_rank(!me.rank);
    warm_up();
    quiet_barrier();
}

static void become_a_zombie(void)
{
    const int *refusal = me.plan->data;
    atomic_bool *dead = me.scratch;
    if (me.rank == VICTIM) {
        pid_t child = spawn(meet_the_other);
        CHECK_EQ(waitid(P_PID, child, &(siginfo_t){0}, WEXITED | WNOWAIT), 0);
        *dead = true;
        sleep_for_ever();
    }
    filter_calls((int[]){SYS_pidfd_open}, 1, SECCOMP_RET_ERRNO | *refusal);
    meet_the_other();
    QUIETLY_UNTIL(*dead);
    notice_death(true);
}

Test(unit_hidden_death, of_a_zombie_without_pidfd_open)
{
    static const int refusals[] = {ENOSYS, EPERM};
    for (size_t i = 0; i < COUNT_OF(refusals); i++)
        RUN_RANKS(become_a_zombie, .start = START_BARE, .params = LOCAL, .victims = RANK_BIT(VICTIM),
                  .data = &refusals[i]);
}
