/* The parameter table and its spellings. */
#include "support/harness.h"
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

static int describe(btl_module *module, const char *name, struct btl_param *param)
{
    for (size_t index = 0;; index++) {
        *param = (struct btl_param){.size = sizeof *param};
        int status = btl_describe_param(module, index, param);
        CHECK_THAT(status != -ENOENT, "there is no parameter %s", name);
        if (strcmp(param->name, name) == 0)
            return status;
    }
}

static int describe_with(const char *name, const char *text, struct btl_param *param)
{
    char variable[64];
    snprintf(variable, sizeof variable, "BTL_%s", name);
    for (char *letter = variable; *letter; letter++)
        *letter = (char)toupper(*letter);
    setenv(variable, text, 1);
    int status = describe(NULL, name, param);
    unsetenv(variable);
    return status;
}

static int open_with_one(const char *setting)
{
    struct btl_options options = {.size = sizeof options, .params = (const char *[]){setting, NULL}};
    return btl_open(&options, &me.module);
}

RANKS_TEST(unit_params, spellings_mean_the_same, BARE_PROCESS)
{
    static const struct {
        const char *name, *other, *same[10];
    } rows[] = {
        {"max_message", "64001", {"65536", "64k", "64K", "64 KiB", "64kib", "  64 k  ", "\t65536 "}},
        {"max_message", "3k", {"3145728", "3m", "3 MiB", "3072k"}},
        {"max_message", "1g", {"5368709120", "5g", "5 GIB"}},
        {"progress_thread", "off", {"on", "Yes", "TRUE", "1", " On "}},
        {"packing", "on", {"off", "No", "FALSE", "0", " OFF "}},
        {"local", "auto", {"on", "yes", "True", "1"}},
        {"atomics", "native", {"cpu", "CPU", " Cpu "}},
        {"max_eager", "1k", {"auto", "AUTO", " Auto"}},
        {"spin", "2ms", {"2s", "2000ms", "2 S", "2000000 us"}},
        {"rails", "2", {"all", "ALL", " All "}},
        {"ports", "any", {"20000-20099", "20000:20099", " 20000 - 20099 "}},
        {"ports", "20000-20001", {"20000", "20000-20000"}},
    };
    for (size_t row = 0; row < COUNT_OF(rows); row++) {
        struct btl_param first, param;
        MUST(describe_with(rows[row].name, rows[row].same[0], &first));
        for (const char *const *text = rows[row].same; *text; text++) {
            MUST(describe_with(rows[row].name, *text, &param));
            CHECK_THAT(strcmp(param.value, first.value) == 0, "\"%s\" is %s, not %s", *text, param.value, first.value);
        }
        MUST(describe_with(rows[row].name, rows[row].other, &param));
        CHECK(strcmp(param.value, first.value) != 0);
    }
}

RANKS_TEST(unit_params, a_bad_value_fails_open_and_says_what_is_accepted, BARE_PROCESS)
{
    static const char *const rows[][2] = {
        {"credits", "0"},
        {"credits", "4097"},
        {"credits", "-1"},
        {"credits", "many"},
        {"credits", "1 2"},
        {"max_message", "12q"},
        {"max_message", "k"},
        {"max_message", "99999999999999999999999"},
        {"max_message", "17179869185g"},
        {"max_eager", "255"},
        {"max_eager", "61k"},
        {"packing", "maybe"},
        {"packing", "auto"},
        {"local", "2"},
        {"atomics", "gpu"},
        {"spin", "5 parsecs"},
        {"log_level", "loud"},
        {"rails", "0"},
        {"rails", "9"},
        {"rails", "auto"},
        {"ports", "0"},
        {"ports", "65536"},
        {"ports", "20001-20000"},
        {"ports", "20000-"},
        {"ports", "-20000"},
        {"ports", "1-2-3"},
        {"ports", "20k"},
    };
    for (size_t row = 0; row < COUNT_OF(rows); row++) {
        char setting[64];
        struct btl_param param;
        snprintf(setting, sizeof setting, "%s=%s", rows[row][0], rows[row][1]);
        CHECK_THAT(describe_with(rows[row][0], rows[row][1], &param) == -EINVAL, "%s is accepted", setting);
        REFUSED(open_with_one(setting), -EINVAL, rows[row][0]);
        REFUSED(open_with_one(setting), -EINVAL, param.accepts);
    }
    REFUSED(open_with_one("creditz=1"), -EINVAL, "creditz");
    REFUSED(open_with_one("credits"), -EINVAL, "credits");
    setenv("BTL_BACKLOG", "lots", 1);
    REFUSED(btl_open(NULL, &me.module), -EINVAL, "backlog");
}

RANKS_TEST(unit_params, code_wins_over_the_environment, BARE_PROCESS)
{
    setenv("BTL_MAX_EAGER", "1k", 1);
    setenv("BTL_MAX_MESSAGE", "2 MiB", 1);
    MUST(open_with_one(" Max_Eager = 4 KiB "));
    CHECK_EQ(attributes_of(me.module).max_eager, 4 * KIB);
    CHECK_EQ(attributes_of(me.module).max_message, 2 * MIB);

    struct btl_param ours, expected;
    MUST(describe(me.module, "max_eager", &ours));
    MUST(describe_with("max_eager", "4096", &expected));
    CHECK_EQ(strcmp(ours.value, expected.value), 0);
}

RANKS_TEST(unit_params, each_row_is_described_and_reads_back, BARE_PROCESS)
{
    struct btl_param param = {.size = sizeof param}, again;
    size_t index = 0;
    for (; btl_describe_param(NULL, index, &param) == 0; index++) {
        CHECK(*param.name && *param.accepts && *param.help);
        MUST(describe_with(param.name, param.preset, &again));
        MUST(describe_with(param.name, param.value, &again));
        CHECK_THAT(strcmp(again.value, param.value) == 0, "%s: %s became %s", param.name, param.value, again.value);
    }
    CHECK(index > 0);
    CHECK_EQ(btl_describe_param(NULL, index, &param), -ENOENT);
}
