/* Settings and surroundings under which a module cannot open, or a job cannot start. */
#include "base/params.h"
#include "support/joined.h"
#include "support/local_link.h"
#include "support/port.h"
#include <netinet/in.h>
#include <sys/resource.h>
#include <unistd.h>

static int load_one(struct params *params, const char *setting)
{
    return params_load(params, (const char *const[]){setting, NULL});
}

RANKS_TEST(unit_opening, times_may_have_fractions, BARE_PROCESS)
{
    struct params params;
    MUST(load_one(&params, "spin=0.5s"));
    CHECK_EQ(params.spin, 500000000);
    MUST(load_one(&params, "spin=1.5 ms"));
    CHECK_EQ(params.spin, 1500000);
}

RANKS_TEST(unit_opening, bad_times_are_refused, BARE_PROCESS)
{
    static const char *const settings[] = {"spin=1.5.2s",    "spin=-0.5s", "spin=.s",
                                           "spin=1.5 weeks", "spin=nans",  "spin=99999999999999999999.5s"};
    struct params params;
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        CHECK_THAT(load_one(&params, settings[i]) == -EINVAL, "%s was not refused", settings[i]);
}

RANKS_TEST(unit_opening, options_of_size_zero_are_refused, BARE_PROCESS)
{
    btl_module *module;
    btl_job *job;
    REFUSED(btl_open(&(struct btl_options){0}, &module), -EINVAL, "size field");
    REFUSED(btl_job_join(&(struct btl_job_options){0}, &job), -EINVAL, "size field");
}

RANKS_TEST(opening, another_module_with_our_proc_is_refused, .ranks = 1)
{
    btl_module *twin;
    btl_endpoint *endpoint;
    struct btl_address address;
    MUST(open_with(NULL, BTL_OPEN_PROC, me.attributes.proc, &twin));
    MUST(btl_get_address(twin, &address));
    REFUSED(btl_add_procs(me.module, 1, &address, &endpoint, NULL), -EINVAL, "our own proc");
    CHECK(!endpoint);
    MUST(btl_endpoint_status(btl_self(me.module)));
    MUST(btl_close(twin));
}

RANKS_TEST(unit_opening, too_many_receivers_for_a_small_packet_are_refused, BARE_PROCESS)
{
    btl_module *module;
    REFUSED(open_with(LOCAL " max_eager=256 receivers=24 contexts=24 posted_receives=2", 0, 0, &module), -EINVAL,
            "lower receivers");
}

RANKS_TEST(unit_opening, a_low_limit_on_file_size_rules_out_the_local_link, BARE_PROCESS)
{
    btl_module *module;
    MUST(setrlimit(RLIMIT_FSIZE, &(struct rlimit){MIB, MIB}));
    REFUSED(open_with(LOCAL, 0, 0, &module), -ENOTSUP, "file size");
    /* Under local=auto, naming a provider would rule out the local link whatever the limit on file size. */
    unsetenv("BTL_PROVIDER");
    open_module("local=auto");
    add_rank(0);
    CHECK_LINK(0, "fabric");
}

/* Ranks 1 and 2 both claim rank 1. The job stays incomplete until the one that is turned away joins again as rank 2. */
RANKS_TEST(unit_opening, a_rank_that_is_taken_is_refused, .ranks = 3, .start = START_BARE)
{
    int port = me.rank == 0 ? reserve_port() : 0;
    broadcast(0, &port, sizeof port);
    int status = try_join(NULL, "root=127.0.0.1:%d rank=%d size=3", port, me.rank != 0);
    if (status < 0) {
        REFUSED(status, -EEXIST, "as rank 1 already");
        MUST(try_join(NULL, "root=127.0.0.1:%d rank=2 size=3", port));
    }
    greet_everyone();
    MUST(leave_our_job());
}

RANKS_TEST(unit_opening, a_root_that_is_not_a_rank_0_is_refused, .start = START_BARE)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int listener = MUST(socket(AF_INET, SOCK_STREAM, 0));
    if (me.rank == 0) {
        MUST(bind(listener, (struct sockaddr *)&address, sizeof address));
        MUST(getsockname(listener, (struct sockaddr *)&address, &(socklen_t){sizeof address}));
        MUST(listen(listener, 1));
    }
    broadcast(0, &address, sizeof address);
    if (me.rank == 0) {
        char nonsense[4 * KIB];
        int guest = MUST(accept(listener, NULL, NULL));
        fill_pattern(nonsense, sizeof nonsense, 1);
        CHECK_EQ(send(guest, nonsense, sizeof nonsense, MSG_NOSIGNAL), sizeof nonsense);
        quiet_barrier();
        close(guest);
    } else {
        REFUSED(try_join(NULL, "root=127.0.0.1:%d rank=1 size=2", ntohs(address.sin_port)), -EPROTO, "not rank 0");
        quiet_barrier();
    }
    close(listener);
}
