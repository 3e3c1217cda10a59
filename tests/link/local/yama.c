/* Cross-memory attach where the kernel restricts tracing. Filters of system calls stand in for Yama. */
#include "support/local_link.h"
#include "support/output.h"
#include "support/shell.h"
#include <linux/seccomp.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

RANKS_TEST(unit_yama, a_forbidden_attach_is_logged_with_its_cure, .params = LOCAL " log_level=warn")
{
    filter_calls((const int[]){SYS_process_vm_readv, SYS_process_vm_writev}, 2, SECCOMP_RET_ERRNO | EPERM);
    catch_output();
    exchange_everything();
    CHECK_CONTAINS(caught_output(), "allow_ptrace=on");
}

static volatile sig_atomic_t requests;

static void count_request(int signal_number)
{
    (void)signal_number;
    requests++;
}

RANKS_TEST(unit_yama, tracing_is_allowed_only_on_request, BARE_PROCESS)
{
    sigaction(SIGSYS, &(struct sigaction){.sa_handler = count_request}, NULL);
    filter_call_with(SYS_prctl, 0, PR_SET_PTRACER, SECCOMP_RET_TRAP);
    open_module(LOCAL);
    MUST(close_module());
    CHECK_EQ(requests, 0);
    open_module(LOCAL " allow_ptrace=on");
    CHECK_EQ(requests, 1);
}
