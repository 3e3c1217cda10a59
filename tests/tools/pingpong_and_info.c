/* btl_pingpong and btl_info, run as a user runs them. */
#include "support/hosts.h"
#include "support/port.h"
#include "support/shell.h"
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PINGPONG "\"$BUILD/bin/btl_pingpong\" "
#define INFO "\"$BUILD/bin/btl_info\" "

/* The start of a field's value in one line of JSON. */
static const char *field(const char *line, const char *name)
{
    char quoted[64];
    snprintf(quoted, sizeof quoted, "\"%s\":", name);
    const char *found = strstr(line, quoted);
    CHECK_THAT(found, "no %s in %s", quoted, line);
    found += strlen(quoted);
    return found + strspn(found, " \"");
}

static bool field_is(const char *line, const char *name, const char *text)
{
    const char *value = field(line, name);
    return strncmp(value, text, strlen(text)) == 0 && value[strlen(text)] == '"';
}

static double number(const char *line, const char *name)
{
    return strtod(field(line, name), NULL);
}

/* There must be a row for each doubling from `size` to `last`, and nothing else. */
static void check_rows(char *output, const char *op, size_t size, size_t last, int window)
{
    char *rest = NULL;
    for (char *line = strtok_r(output, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest), size *= 2) {
        CHECK_THAT(line[0] == '{' && line[strlen(line) - 1] == '}', "not an object: %s", line);
        CHECK(field_is(line, "op", op) && (field_is(line, "provider", link_provider()) || link_is_shimmed()));
        CHECK(field_is(line, "link", link_is("local") ? "local" : "fabric"));
        CHECK_EQ(number(line, "size"), size);
        CHECK_EQ(number(line, "window"), window);
        CHECK(number(line, "latency_us") > 0 && number(line, "million_per_s") >= 0 && number(line, "gb_per_s") >= 0);
    }
    CHECK_EQ(size, 2 * last);
}

static void measure(const char *op, size_t first, size_t last, int window)
{
    check_rows(
        SHELL(0, PINGPONG "--op %s --size %zu:%zu --window %d --iterations 3 --check --json", op, first, last, window),
        op, first, last, window);
}

RANKS_TEST(pingpong, sends, BARE_PROCESS)
{
    measure("send", 1, 128 * KIB, 4);
}

RANKS_TEST(pingpong, matches_tags, BARE_PROCESS)
{
    measure("tag", 8 * KIB, 128 * KIB, 4);
    check_rows(SHELL(0, PINGPONG "--op tag --threads 2 --wait sleep --size 64k:128k --iterations 5 --check --json"),
               "tag", 64 * KIB, 128 * KIB, 1);
}

RANKS_TEST(pingpong, puts, BARE_PROCESS)
{
    measure("put", 512, 128 * KIB, 4);
}

RANKS_TEST(pingpong, gets, BARE_PROCESS)
{
    measure("get", 512, 128 * KIB, 1);
}

RANKS_TEST(pingpong, fetches_and_adds, BARE_PROCESS)
{
    measure("fadd", 8, 8, 16);
}

RANKS_TEST(pingpong, takes_threads_that_sleep, BARE_PROCESS)
{
    check_rows(SHELL(0, PINGPONG "--threads 2 --wait sleep --size 8 --iterations 20 --check --json"), "send", 8, 8, 1);
}

RANKS_TEST(pingpong, check_catches_a_wrong_byte, BARE_PROCESS)
{
    if (!link_is_shimmed())
        SKIP("only the shim can flip a byte");
    CHECK_CONTAINS(SHELL(1, "SHIM_FLIP_MESSAGE=3 " PINGPONG "--size 4096 --iterations 9 --check"), "byte");
    CHECK_CONTAINS(SHELL(1, "SHIM_FLIP_MESSAGE=3 " PINGPONG "--op tag --size 4096 --iterations 9 --check"), "byte");
    if (link_has_rma())
        CHECK_CONTAINS(SHELL(1, "SHIM_FLIP_WRITE=3 " PINGPONG "--op put --size 16384 --iterations 9 --check"), "byte");
}

RANKS_TEST(unit_pingpong, names_what_it_measures, BARE_PROCESS)
{
    unsetenv("BTL_LOCAL");
    const char *output = SHELL(0, PINGPONG "-p sockets --size 1k --iterations 5");
    CHECK_CONTAINS(output, "sockets");
    CHECK_CONTAINS(output, "fabric");
    CHECK_CONTAINS(output, "median");
    CHECK_CONTAINS(output, "99");
}

RANKS_TEST(unit_pingpong, times_itself_without_iterations, BARE_PROCESS)
{
    check_rows(SHELL(0, PINGPONG "--size 8 --json"), "send", 8, 8, 1);
}

RANKS_TEST(pingpong, listens_and_connects, BARE_PROCESS)
{
    const char *work = "--op put --size 4096 --iterations 5 --check --json";
    int port = reserve_port();
    FILE *listener = start_shell(PINGPONG "--listen 127.0.0.1:%d %s", port, work);
    char rows[4096];
    /* A caller that came first would print a warning among the rows. */
    QUIETLY_UNTIL(strstr(SHELL(0, "PATH=$PATH:/usr/sbin:/sbin; ss -Htln sport = :%d", port), "LISTEN"));
    snprintf(rows, sizeof rows, "%s", SHELL(0, PINGPONG "--connect 127.0.0.1:%d %s", port, work));
    FINISH_SHELL(listener, 0);
    check_rows(rows, "put", 4096, 4096, 1);
}

/* The listener starts only once the other side has complained. */
RANKS_TEST(unit_pingpong, says_at_once_that_a_port_is_closed_and_goes_on_trying, BARE_PROCESS)
{
    const char *work = "--size 8 --iterations 5";
    char line[256];
    int port = reserve_port();
    FILE *caller = start_shell(PINGPONG "--connect 127.0.0.1:%d %s", port, work);
    CHECK(fgets(line, sizeof line, caller));
    CHECK_CONTAINS(line, "is closed");
    SHELL(0, PINGPONG "--listen 127.0.0.1:%d %s", port, work);
    CHECK_CONTAINS(FINISH_SHELL(caller, 0), "median");
}

RANKS_TEST(pingpong, names_its_rail_unless_the_link_is_local, BARE_PROCESS)
{
    bool has_rail = !link_is("local");
    CHECK_EQ(strstr(SHELL(0, PINGPONG "--size 8:24 --iterations 3"), "\n# rail ") != NULL, has_rail);
    CHECK_CONTAINS(SHELL(0, PINGPONG "--size 8 --iterations 3 --json"),
                   has_rail ? "\"state\":\"active\"" : "\"rails\":[]");
}

static const struct network two_subnets = {.hosts = 2,
                                           .nics = {{0, "front", 0, "192.0.2.1/24"},
                                                    {1, "front", 0, "192.0.2.2/24"},
                                                    {0, "back", 1, "198.51.100.1/24"},
                                                    {1, "back", 1, "198.51.100.2/24"}}};

HOSTS_TEST(unit_pingpong, names_each_rail_of_a_stripe, &two_subnets, .ranks = 2, .start = START_BARE)
{
    unsetenv("BTL_INTERFACE");
    const char *row = SHELL(0, "BTL_RAILS=all " PINGPONG "%s 192.0.2.1:%d --op put --size 4m --iterations 20 --json",
                            me.rank == 0 ? "--listen" : "--connect", ROOT_PORT);
    if (me.rank == 0)
        return;
    CHECK_CONTAINS(row, "{\"nic\":\"front\",\"address\":\"192.0.2.2\",\"peer_address\":\"192.0.2.1:");
    CHECK_CONTAINS(row, "{\"nic\":\"back\",\"address\":\"198.51.100.2\",\"peer_address\":\"198.51.100.1:");
    CHECK(number(field(row, "rails"), "rdma_bytes") > 0);
}

static void refuse_arguments(const char *tool, const char *arguments, const char *words)
{
    const char *output = SHELL(0, "%s %s; status=$?; [ $status = 1 ] || [ $status = 2 ]", tool, arguments);
    CHECK_CONTAINS(output, words);
}

RANKS_TEST(unit_pingpong, explains_bad_arguments, .ranks = 4, .start = START_BARE)
{
    static const char *const rows[][2] = {
        {"--op juggle", "juggle"},
        {"--size many", "size"},
        {"--size 64:8", "size"},
        {"--size -1", "size"},
        {"--window 0", "window"},
        {"--iterations x", "iterations"},
        {"--threads 0", "threads"},
        {"--wait never", "never"},
        {"--frobnicate", "frobnicate"},
        {"--size", "size"},
        {"-size 8", "-size is"},
        {"-p nonesuch", "nonesuch"},
        {"--listen 127.0.0.1:99999", "99999"},
    };
    for (size_t row = me.rank; row < COUNT_OF(rows); row += me.ranks)
        refuse_arguments(PINGPONG, rows[row][0], rows[row][1]);
}

RANKS_TEST(unit_pingpong, has_help, BARE_PROCESS)
{
    static const char *const options[] = {"-p",     "--op",     "--size",    "--window",  "--iterations", "--check",
                                          "--json", "--listen", "--connect", "--threads", "--wait"};
    const char *help = SHELL(0, PINGPONG "--help");
    for (size_t i = 0; i < COUNT_OF(options); i++)
        CHECK_CONTAINS(help, options[i]);
}

RANKS_TEST(unit_info, lists_providers_and_the_choice, BARE_PROCESS)
{
    setenv("BTL_PROVIDER", "sockets", 1);
    const char *output = SHELL(0, INFO);
    static const char *const words[] = {"sockets", "shm", "ofi_rxm", "chosen", "native", "emulated"};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        CHECK_CONTAINS(output, words[i]);
    output = SHELL(0, INFO "--json");
    CHECK(output[0] == '{' || output[0] == '[');
    CHECK_CONTAINS(output, "\"sockets\"");
}

HOSTS_TEST(unit_info, shows_the_candidates_in_order_and_why, &two_subnets, .ranks = 1, .start = START_BARE)
{
    unsetenv("BTL_INTERFACE");
    const char *output = SHELL(0, "BTL_INTERFACE=back,front " INFO);
    CHECK_CONTAINS(output, "candidate 1: the interface parameter names it earlier\n    addresses: 198.51.100.1");
    CHECK_CONTAINS(output, "candidate 2: it is the last that is usable\n    addresses: 192.0.2.1");

    output = SHELL(0, "BTL_ROOT=192.0.2.2:%d " INFO "--json", ROOT_PORT);
    CHECK(field_is(output, "domain", "front") && number(output, "order") == 1 && number(output, "bits_per_s") > 0);
    CHECK(field_is(output, "reason", "its network reaches the root or the launcher"));
    output = strchr(output, '\n');
    CHECK(field_is(output, "domain", "back") && number(output, "order") == 2);

    CHECK(!strstr(SHELL(1, "BTL_INTERFACE=nonesuch " INFO), "candidate"));
}

RANKS_TEST(unit_info, lists_parameters_and_stray_variables, BARE_PROCESS)
{
    static const char *const forms[] = {"--params", "--params --json"};
    for (size_t form = 0; form < COUNT_OF(forms); form++) {
        const char *output = SHELL(0, "BTL_CREDITS=1234 BTL_CREDTIS=1 " INFO "%s", forms[form]);
        struct btl_param param = {.size = sizeof param};
        for (size_t index = 0; btl_describe_param(NULL, index, &param) == 0; index++)
            CHECK_CONTAINS(output, param.name);
        CHECK_CONTAINS(output, "1234");
        CHECK_CONTAINS(output, "BTL_CREDTIS");
    }
    CHECK_CONTAINS(SHELL(0, INFO "-p sockets --params"), "provider = sockets\n");
}

RANKS_TEST(unit_info, has_help_and_explains_bad_input, BARE_PROCESS)
{
    CHECK_CONTAINS(SHELL(0, INFO "--help"), "--params");
    refuse_arguments(INFO, "--frobnicate", "frobnicate");
    refuse_arguments("BTL_CREDITS=many " INFO, "", "credits");
}

RANKS_TEST(unit_info, says_that_there_is_no_such_provider, BARE_PROCESS)
{
    const char *verdict = strstr(SHELL(1, INFO "-p nonesuch"), "btl_info: ");
    CHECK(verdict);
    CHECK_CONTAINS(verdict, "\"nonesuch\"");
    CHECK_CONTAINS(verdict, "libfabric has no such provider");
    CHECK(!strstr(SHELL(1, "BTL_INTERFACE=nonesuch " INFO "-p sockets"), "no such provider"));
}

RANKS_TEST(unit_tools, each_tells_its_version, BARE_PROCESS)
{
    static const char *const tools[] = {"check", "info", "mpi", "oshcc", "oshc++", "pingpong", "run"};
    for (size_t i = 0; i < COUNT_OF(tools); i++) {
        char line[64];
        snprintf(line, sizeof line, "btl_%s (libbtlofi) %d.%d.%d\n", tools[i], BTL_VERSION_MAJOR, BTL_VERSION_MINOR,
                 BTL_VERSION_PATCH);
        CHECK_CONTAINS(SHELL(0, "\"$BUILD/bin/btl_%s\" --version", tools[i]), line);
        CHECK_CONTAINS(SHELL(0, "\"$BUILD/bin/btl_%s\" --help", tools[i]), "--version");
    }
}
