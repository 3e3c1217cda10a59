/* Promise 8: the library never exits, aborts, installs a signal handler, or prints unless asked to. */
#include "support/harness.h"
#include "support/notes.h"
#include "support/shell.h"
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* Takes a module through traffic and errors, and returns how many bytes were printed meanwhile. */
static long printed_by_a_life(const char *params)
{
    int file = memfd_create("output", 0), out = dup(STDOUT_FILENO), err = dup(STDERR_FILENO);
    CHECK(file >= 0 && out >= 0 && err >= 0);
    CHECK(dup2(file, STDOUT_FILENO) >= 0 && dup2(file, STDERR_FILENO) >= 0);

    CHECK_EQ(open_with("provider=nonesuch", 0, 0, &me.module), -ENODEV);
    open_module(params);
    record_errors();
    quiet_barrier();
    add_rank(!me.rank);
    warm_up();
    CHECK_EQ(btl_send(me.context, me.next, BTL_TAGS, "", 0, 0), -EINVAL);
    RETRY(btl_send(me.context, me.next, 77, "", 0, 0));
    /* The report comes after the acknowledgement, if a background thread gave that. */
    int status;
    UNTIL((status = btl_flush(me.context, NULL)) != 0);
    CHECK_EQ(status, -ENOMSG);
    barrier();
    MUST(close_module());
    quiet_barrier();

    fflush(NULL);
    CHECK(dup2(out, STDOUT_FILENO) >= 0 && dup2(err, STDERR_FILENO) >= 0);
    return lseek(file, 0, SEEK_END);
}

RANKS_TEST(host_process, prints_only_when_asked, .start = START_BARE)
{
    CHECK_EQ(printed_by_a_life("log_level=off"), 0);
    CHECK(printed_by_a_life("log_level=debug") > 0);
}

RANKS_TEST(host_process, leaves_signals_alone, .start = START_BARE)
{
    struct sigaction before[NSIG] = {0}, after;
    sigset_t mask;
    for (int number = 1; number < SIGSYS; number++)
        CHECK_EQ(sigaction(number, NULL, &before[number]), 0);
    sigemptyset(&mask);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);

    open_module("cache=on");
    add_rank(!me.rank);
    warm_up();
    struct exposed exposed = expose(MIB, ALL_ACCESS, HEAP_MEMORY);
    withdraw(&exposed);

    pthread_sigmask(SIG_SETMASK, NULL, &mask);
    for (int number = 1; number < SIGSYS; number++) {
        bool providers = number == SIGINT || number == SIGTERM || number == SIGBUS || number == SIGSEGV;
        CHECK_EQ(sigaction(number, NULL, &after), 0);
        /* libfabric's shm provider catches the four signals above itself. */
        CHECK_THAT(after.sa_handler == before[number].sa_handler || (providers && link_is("shm")), "signal %d", number);
        CHECK(!sigismember(&mask, number));
    }
}

RANKS_TEST(unit_host_process, links_to_nothing_that_ends_the_process_or_catches_signals, BARE_PROCESS)
{
    static const char *const banned[] = {"exit", "_exit",  "_Exit",  "abort", "__assert_fail", "err",
                                         "errx", "signal", "printf", "puts",  "perror",        "stdout"};
    const char *imports = SHELL(0, "nm -Du \"$BUILD/lib/libbtlofi.so\" | sed 's/@.*//'");
    CHECK_CONTAINS(imports, " dlopen\n");
    for (size_t i = 0; i < COUNT_OF(banned); i++) {
        char line[32];
        snprintf(line, sizeof line, " %s\n", banned[i]);
        CHECK_THAT(!strstr(imports, line), "the library uses %s", banned[i]);
    }
    /* The loader of libfabric puts the program's handlers back, and is the only user of sigaction. */
    const char *users =
        SHELL(0, "cd \"$BUILD/obj/src\" && find . -name '*.o' | xargs nm -uA | sed -n 's/:.* sigaction$//p'");
    CHECK_THAT(strcmp(users, "./link/fabric/library.o\n") == 0, "sigaction is used by %s", users);
}

RANKS_TEST(unit_host_process, exports_only_its_own_names, BARE_PROCESS)
{
    CHECK_CONTAINS(SHELL(0, "nm -D --defined-only \"$BUILD/lib/libbtlofi.so\""), " btl_open@@");
    SHELL(1, "{ nm -D --defined-only \"$BUILD/lib/libbtlofi.so\"; nm -g --defined-only \"$BUILD/lib/libbtlofi.a\"; } |"
             "grep ' [B-Z] ' | grep -v -e ' btl_' -e ' __odr_asan'");
}
