/* The largest value of each parameter, and the longest texts. */
#include "base/error.h"
#include "base/params.h"
#include "bootstrap/host_port.h"
#include "support/harness.h"
#include <inttypes.h>
#include <string.h>

static int open_with_setting(const char *setting)
{
    const char *settings[] = {setting, NULL};
    struct btl_options options = {.size = sizeof options, .flags = BTL_OPEN_ONE_HOST, .params = settings};
    btl_module *module;
    int status = btl_open(&options, &module);
    return status < 0 ? status : btl_close(module);
}

RANKS_TEST(unit_settings, one_past_the_most_are_refused_by_name, BARE_PROCESS)
{
#define ROW(name, kind, least, most, ...) {#name, #kind, most},
    static const struct {
        const char *name, *kind;
        uint64_t most;
    } rows[] = {PARAM_TABLE(ROW)};
#undef ROW
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        char setting[80];
        bool is_time = strstr(rows[i].kind, "TIME");
        if (!rows[i].most && !is_time)
            continue;
        uint64_t most = rows[i].most ? rows[i].most : UINT64_C(1) << 62;
        snprintf(setting, sizeof setting, "%s=%" PRIu64 "%s", rows[i].name, most + 1, is_time ? "ns" : "");
        REFUSED(open_with_setting(setting), -EINVAL, rows[i].name);
    }
    MUST(open_with_setting("close_timeout=4611686018427387904ns"));
}

RANKS_TEST(unit_settings, hold_a_text_of_255_letters_and_refuse_a_longer_one, BARE_PROCESS)
{
    char setting[2 * PARAM_TEXT_SIZE] = "job_key=", *value = strchr(setting, 0);
    memset(value, 'k', PARAM_TEXT_SIZE - 1);
    MUST(open_with_setting(setting));
    value[PARAM_TEXT_SIZE - 1] = 'k';
    REFUSED(open_with_setting(setting), -EINVAL, "job_key");
}

RANKS_TEST(unit_settings, name_a_host_by_labels_of_up_to_63_letters, BARE_PROCESS)
{
    char label[65] = "", text[2 * PARAM_TEXT_SIZE];
    struct host_port parsed;
    memset(label, 'a', 64);
    for (int beyond = 0; beyond <= 1; beyond++) {
        snprintf(text, sizeof text, "%.*s.invalid:1", 63 + beyond, label);
        CHECK_EQ(host_port_parse(text, "root", false, &parsed), beyond ? -EINVAL : 0);
        snprintf(text, sizeof text, "%.63s.%.63s.%.63s.%.61s.%.*s:1", label, label, label, label, 1 + beyond, label);
        CHECK_EQ(host_port_parse(text, "root", false, &parsed), beyond ? -EINVAL : 0);
    }
}

RANKS_TEST(unit_settings, cut_an_error_that_is_longer_than_its_room, BARE_PROCESS)
{
    CHECK_EQ(set_error(fail(-EIO, "start%*s", ERROR_TEXT_SIZE, "end")), -EIO);
    CHECK_EQ(strlen(error_cause()), ERROR_TEXT_SIZE - 1);
    CHECK(strstr(btl_last_error(), "start") && !strstr(btl_last_error(), "end"));
}
