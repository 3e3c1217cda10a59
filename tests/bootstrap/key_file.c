/* The key file, and which roots need it. The harness gives each test an empty XDG_CONFIG_HOME of its own. */
#include "bootstrap/key_file.h"
#include "base/error.h"
#include "support/hosts.h"
#include "support/joined.h"
#include "support/port.h"
#include "support/shell.h"
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#define FOLDER "\"$XDG_CONFIG_HOME\"/btlofi"
#define KEY_FILE_NAME FOLDER "/job_key"
#define DIGITS "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

static char path[PATH_MAX];

static int load(struct shared_key *key)
{
    return set_error(key_file_load(key, path));
}

static int join_at(const char *host, const char *more)
{
    return try_join(NULL, "root=%s:%d rank=%d size=%d %s", host, ROOT_PORT, me.rank, me.ranks, more);
}

/* Gives this rank a configuration folder that no other shares. */
static void move_apart(void)
{
    snprintf(path, sizeof path, "%s/%d", getenv("XDG_CONFIG_HOME"), me.rank);
    setenv("XDG_CONFIG_HOME", path, 1);
}

static void lose_home(void)
{
    unsetenv("XDG_CONFIG_HOME");
    unsetenv("HOME");
}

HOSTS_TEST(unit_key_file, is_made_once_by_many_ranks_that_start_together, NETWORK(.hosts = 2, .ranks_per_host = 4),
           .ranks = 8, .start = START_BARE)
{
    umask(0);
    MUST(join_at("192.0.2.1", ""));
    MUST(leave_our_job());
    if (me.rank == 0)
        CHECK_EQ(strcmp(SHELL(0, "cd " FOLDER " && stat -c %%a . && stat -c '%%n %%a %%s %%h' *"),
                        "700\njob_key 600 65 1\n"),
                 0);
}

RANKS_TEST(unit_key_file, is_whole_for_all_who_race_to_make_it_and_never_the_same, .ranks = 8, .start = START_BARE)
{
    struct shared_key key;
    struct secret all[8], last = {0};
    for (int round = 0; round < 20; round++) {
        quiet_barrier();
        MUST(load(&key));
        allgather(&key.hash, all, sizeof *all);
        for (int rank = 0; rank < me.ranks; rank++)
            CHECK(secret_equals(&all[rank], &key.hash));
        CHECK(!secret_equals(&last, &key.hash));
        last = key.hash;
        if (me.rank == 0)
            MUST(unlink(path));
    }
}

HOSTS_TEST(unit_key_file, that_differs_between_hosts_gives_both_an_error_that_helps, TWO_HOSTS, .start = START_BARE)
{
    char timeout[32];
    snprintf(timeout, sizeof timeout, "job_timeout=%ds", (me.rank ? 20 : 3) * slowness());
    move_apart();
    REFUSED(join_at("192.0.2.1", timeout), me.rank ? -EACCES : -ETIMEDOUT, "has another key than rank");
    CHECK_CONTAINS(btl_last_error(), "copy the key file of rank 0's host to every other");
    CHECK_CONTAINS(btl_last_error(), path);
    CHECK_CONTAINS(btl_last_error(), "or set the same job_key for all ranks");
    quiet_barrier();
    if (me.rank == 1)
        SHELL(0, "cp \"$XDG_CONFIG_HOME\"/../0/btlofi/job_key " KEY_FILE_NAME);
    MUST(join_at("192.0.2.1", ""));
    MUST(leave_our_job());
}

HOSTS_TEST(unit_key_file, is_not_needed_with_a_job_key, TWO_HOSTS, .start = START_BARE)
{
    lose_home();
    REFUSED(join_at("192.0.2.1", ""), -ENOENT, "neither HOME nor XDG_CONFIG_HOME");
    CHECK_CONTAINS(btl_last_error(), "BTL_JOB_KEY");
    quiet_barrier();
    MUST(join_at("192.0.2.1", "job_key=sesame"));
    MUST(leave_our_job());
}

RANKS_TEST(unit_key_file, is_not_needed_on_loopback, .start = START_BARE)
{
    static const char *const hosts[] = {"127.0.0.1", "LocalHost"};
    int port = reserve_port();
    broadcast(0, &port, sizeof port);
    lose_home();
    for (size_t i = 0; i < COUNT_OF(hosts); i++) {
        MUST(try_join(NULL, "root=%s:%d rank=%d size=2", hosts[i], port, me.rank));
        MUST(leave_our_job());
    }
}

HOSTS_TEST(unit_key_file, is_needed_on_loopback_too_by_a_root_on_every_interface, NETWORK(.hosts = 1),
           .start = START_BARE)
{
    if (me.rank == 1) {
        char *config = strdup(getenv("XDG_CONFIG_HOME"));
        lose_home();
        REFUSED(join_at("127.0.0.1", ""), -ENOENT, "needs a key");
        setenv("XDG_CONFIG_HOME", config, 1);
        free(config);
    }
    MUST(join_at(me.rank ? "127.0.0.1" : "0.0.0.0", ""));
    MUST(leave_our_job());
}

/* 0.0.0.0 leads to loopback here, as a name may. */
HOSTS_TEST(unit_key_file, is_not_waived_by_a_root_with_no_key, NETWORK(.hosts = 1), .start = START_BARE)
{
    if (me.rank == 1)
        REFUSED(join_at("0.0.0.0", ""), -EACCES, "has no key, and rank 1 has one");
    MUST(join_at("127.0.0.1", ""));
    MUST(leave_our_job());
}

static int load_text(const char *format, struct shared_key *key)
{
    SHELL(0, "mkdir -p " FOLDER " && rm -rf " KEY_FILE_NAME " && umask 077 && printf '%s' >" KEY_FILE_NAME, format);
    return load(key);
}

RANKS_TEST(unit_key_file, may_have_any_line_ending_and_equals_its_digits_as_job_key, BARE_PROCESS)
{
    static const char *const texts[] = {DIGITS, DIGITS "\\n", DIGITS "\\r\\n", DIGITS "\\n\\n"};
    struct shared_key key, given;
    shared_key_init(&given, DIGITS);
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        MUST(load_text(texts[i], &key));
        CHECK(secret_equals(&key.hash, &given.hash));
    }
}

RANKS_TEST(unit_key_file, is_refused_if_empty_or_damaged, BARE_PROCESS)
{
    static const char *const texts[] = {"\\n",         "sesame",     DIGITS "0",           "x" DIGITS,
                                        DIGITS "\\nx", DIGITS "\\0", DIGITS DIGITS DIGITS, &DIGITS[1]};
    struct shared_key key;
    REFUSED(load_text("", &key), -EINVAL, "is empty");
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        REFUSED(load_text(texts[i], &key), -EINVAL, "is damaged");
        CHECK(strstr(btl_last_error(), path) && !strstr(btl_last_error(), "0123456789abcdef"));
    }
    SHELL(0, "rm " KEY_FILE_NAME " && mkfifo -m 600 " KEY_FILE_NAME);
    REFUSED(load(&key), -EINVAL, "not a regular file");
    SHELL(0, "rm " KEY_FILE_NAME " && ln -s absent " KEY_FILE_NAME);
    REFUSED(load(&key), -ENOENT, "cannot be read");
}

RANKS_TEST(unit_key_file, is_refused_if_open_to_others, BARE_PROCESS)
{
    static const mode_t modes[] = {0640, 0604, 0620, 0602};
    struct shared_key key;
    MUST(load(&key));
    for (size_t i = 0; i < COUNT_OF(modes); i++) {
        MUST(chmod(path, modes[i]));
        REFUSED(load(&key), -EACCES, "chmod 600");
    }
    MUST(chmod(path, 0400));
    MUST(load(&key));
}

RANKS_TEST(unit_key_file, is_refused_if_another_users, BARE_PROCESS)
{
    struct shared_key key;
    MUST(load(&key));
    if (chown(path, geteuid() + 1, (gid_t)-1) < 0)
        SKIP("this user cannot give a file away");
    REFUSED(load(&key), -EACCES, "belongs to another user");
}

RANKS_TEST(unit_key_file, lies_under_a_home_that_exists_and_is_writable, BARE_PROCESS)
{
    struct shared_key key;
    char home[256], absent[300];
    snprintf(home, sizeof home, "%s", getenv("XDG_CONFIG_HOME"));
    snprintf(absent, sizeof absent, "%s/absent", home);
    setenv("XDG_CONFIG_HOME", "relative", 1);
    setenv("HOME", absent, 1);
    REFUSED(load(&key), -ENOENT, "cannot be made");
    CHECK(access(absent, F_OK) < 0);
    setenv("HOME", home, 1);
    MUST(load(&key));
    SHELL(0, "test -f \"$HOME\"/.config/btlofi/job_key");
    if (unshare(CLONE_NEWNS) < 0 || mount("none", "/", "none", MS_REC | MS_PRIVATE, NULL) < 0 ||
        mount("none", home, "tmpfs", MS_RDONLY, NULL) < 0)
        SKIP("the rest needs a read-only mount");
    REFUSED(load(&key), -EROFS, "set XDG_CONFIG_HOME to a writable folder");
}
