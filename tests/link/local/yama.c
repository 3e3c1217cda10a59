/* Cross-memory attach where the kernel restricts tracing. Filters of system calls stand in for Yama. */
#include "support/local_link.h"
#include "support/output.h"
#include "support/shell.h"
#include <linux/seccomp.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

RANKS_TEST(unit_yama, a_forbidden_attach_is_logged_with_its_cure, .params = LOCAL " log_level=warn")
{
    filter_calls((const int[]){SYS_process_vm_readv, SYS_process_vm_writev}, 2, SECCOMP_RET_ERRNO | EPERM);
    catch_output();
    exchange_everything();
    CHECK_CONTAINS(caught_output(), "allow_ptrace=on");
}

enum { NOT_ASKED = -2 };

static volatile long tracer = NOT_ASKED;

static void note_tracer(int signal_number, siginfo_t *info, void *state)
{
    (void)signal_number;
    (void)info;
#ifdef __x86_64__
    tracer = ((ucontext_t *)state)->uc_mcontext.gregs[REG_RSI];
#else
    tracer = (long)((ucontext_t *)state)->uc_mcontext.regs[1];
#endif
}

static void catch_requests(void)
{
    sigaction(SIGSYS, &(struct sigaction){.sa_sigaction = note_tracer, .sa_flags = SA_SIGINFO}, NULL);
    filter_call_with(SYS_prctl, 0, PR_SET_PTRACER, SECCOMP_RET_TRAP);
}

RANKS_TEST(unit_yama, tracing_is_allowed_on_request_to_the_launcher_until_the_last_close, BARE_PROCESS)
{
    btl_module *second;
    catch_requests();
    open_module(LOCAL);
    MUST(close_module());
    CHECK_EQ(tracer, NOT_ASKED);
    open_module(LOCAL " allow_ptrace=on");
    MUST(open_with(LOCAL " allow_ptrace=on", 0, 0, &second));
    MUST(close_module());
    CHECK_EQ(tracer, getppid());
    MUST(btl_close(second));
    CHECK_EQ(tracer, 0);
}

/* The shell has a command after the program, so it stays between the launcher and the rank. */
RANKS_TEST(unit_yama, the_launcher_is_found_behind_a_wrapper, BARE_PROCESS)
{
    char *output = SHELL(0, "BTL_LOCAL=on BTL_ALLOW_PTRACE=on \"$BUILD/bin/btl_run\" -n 1 sh -c "
                            "'echo $PPID; \"$BUILD/tests/tracer\" && true'");
    long launcher = strtol(output, &output, 10);
    CHECK(launcher > 0);
    CHECK_EQ(strtol(output, NULL, 10), launcher);
}
