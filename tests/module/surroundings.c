/* What a module takes from the process that it lives in, and what it leaves there. */
#include "base/host.h"
#include "context/context.h"
#include "support/hosts.h"
#include "support/inside.h"
#include "support/shell.h"
#include <ctype.h>
#include <limits.h>
#include <locale.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <unistd.h>

static uint64_t sum_of_environment(void)
{
    uint64_t sum = 0;
    for (char **entry = environ; *entry; entry++)
        for (const char *letter = *entry; *letter; letter++)
            sum = sum * 131 + (unsigned char)*letter;
    return sum;
}

RANKS_TEST(surroundings, opening_leaves_the_environment_as_it_was, BARE_PROCESS)
{
    btl_context *second;
    setenv("FI_TCP_MAX_RX_SIZE", "300", 1);
    uint64_t before = sum_of_environment();
    open_module(NULL);
    MUST(btl_context_create(me.module, BTL_CONTEXT_SHARED, &second));
    CHECK_EQ(sum_of_environment(), before);
}

RANKS_TEST(unit_surroundings, parameters_read_the_same_in_turkish, BARE_PROCESS)
{
    char folder[] = "/tmp/btlofi-locale-XXXXXX";
    CHECK(mkdtemp(folder));
    SHELL(0, "localedef -i tr_TR -f ISO-8859-9 %s/tr_TR", folder);
    setenv("LOCPATH", folder, 1);
    const char *locale = setlocale(LC_ALL, "tr_TR");
    SHELL(0, "rm -r %s", folder);
    CHECK(locale && toupper('i') != 'I');
    setenv("BTL_PROVIDER", "absent", 1);
    REFUSED(btl_open(NULL, &me.module), -ENODEV, "absent");
    setenv("BTL_PROVIDER", "NET;OFI_RXM,TCP;OFI_RXM", 1);
    open_module("PREFETCH=1MIB CREDITS=3 LOG_LEVEL=OFF DELIVERY=TRUST SPIN=0.5MS CLOSE_TIMEOUT=1MIN");
    CHECK(strstr(me.attributes.provider, "ofi_rxm"));
}

static void list_ports(void)
{
    if (link_is_shimmed() && !shim_is("verbs") && !shim_is("connected"))
        SKIP("this NIC has no loopback address, and the shim carries its traffic on a real interface");
    const char *ports = SHELL(0, "\"$BUILD/bin/btl_run\" -n 2 \"$BUILD/tests/lister\"");
    CHECK_THAT(!strstr(ports, "192.0.2.") && !strstr(ports, "fe80"), "%s", ports);
    CHECK_CONTAINS(ports, "joined");
    CHECK_CONTAINS(SHELL(0, "BTL_INTERFACE=eth0 \"$BUILD/bin/btl_run\" -n 2 \"$BUILD/tests/lister\""), "192.0.2.1:");
}

Test(surroundings, a_job_on_one_host_opens_no_port_on_a_nic)
{
    RUN_ON_HOSTS(NETWORK(.hosts = 1), list_ports, BARE_PROCESS);
}

/* Each rank goes into a pid namespace of its own, which makes it another host. */
static void move_apart(void)
{
    const char *ports = SHELL(0, "\"$BUILD/bin/btl_run\" -n 2 unshare --pid --fork \"$BUILD/tests/lister\"");
    CHECK_CONTAINS(ports, "192.0.2.1:");
}

Test(surroundings, ranks_that_a_wrapper_has_moved_apart_open_their_nics)
{
    RUN_ON_HOSTS(NETWORK(.hosts = 1), move_apart, BARE_PROCESS);
}

RANKS_TEST(unit_surroundings, no_text_shows_the_job_key, BARE_PROCESS)
{
    CHECK(!strstr(SHELL(0, "BTL_JOB_KEY=sesame \"$BUILD/bin/btl_info\" --params"), "sesame"));
    char setting[400] = "job_key=sesame";
    memset(setting + strlen(setting), 'x', 300);
    REFUSED(btl_open(&(struct btl_options){sizeof(struct btl_options), .params = (const char *[]){setting, NULL}},
                     &me.module),
            -EINVAL, "job_key");
    CHECK(!strstr(btl_last_error(), "sesame"));
}

static void set_quota(const char *text)
{
    FILE *file = fopen("/sys/fs/cgroup/cpu.max", "w");
    CHECK(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

/* In a cgroup namespace of its own, the process's group is the root of a file system that the test makes up. */
RANKS_TEST(surroundings, a_quota_of_fewer_cores_than_ranks_shortens_the_spin, .ranks = 2, .start = START_BARE)
{
    if (!link_is("local"))
        SKIP("only peers on the local link count against the quota");
    if (unshare(CLONE_NEWNS | CLONE_NEWCGROUP) < 0 || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0 ||
        mount("tmpfs", "/sys/fs/cgroup", "tmpfs", 0, NULL) < 0)
        SKIP("no namespace can be made: %s", strerror(errno));
    if (!strstr(SHELL(0, "cat /proc/self/cgroup"), "0::/"))
        SKIP("this machine has no cgroup v2");
    set_quota("max 100000\n");
    CHECK_EQ(host_core_quota(), UINT_MAX);
    set_quota(me.rank ? "50000 100000\n" : "150000 100000\n");
    open_module("spin=10s");
    CHECK_EQ(me.context->pool->core_quota, me.rank ? 1 : 2);
    MUST(btl_send(me.context, add_rank(!me.rank), 1, "", 0, BTL_QUEUE));
    MUST(btl_set_handler(me.module, 1, count_message, me.scratch));
    HOLD_CONTEXT;
    CHECK_EQ(context_spin_time(me.context) < SECOND, me.rank == 1);
}
