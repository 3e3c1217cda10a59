/* An input is settings, one to a line. What is accepted must print as something that reads back the same. */
#include "support.h"
#include <stdlib.h>

enum { MOST_SETTINGS = 8, SETTING_SIZE = 2 * PARAM_TEXT_SIZE };

static struct params defaults;

/* Prints the parameter at `index` as a setting. Returns false if there is no such parameter. */
static bool print_setting(const struct params *params, size_t index, char setting[SETTING_SIZE])
{
    struct btl_param param = {.size = sizeof param};
    if (params_describe(params, index, &param) < 0)
        return false;
    snprintf(setting, SETTING_SIZE, "%s=%s", param.name, param.value);
    return true;
}

static void check_range(const void *field, size_t size, uint64_t least, uint64_t most)
{
    uint64_t value;
    memcpy(&value, field, sizeof value);
    if (size == sizeof value)
        EXPECT(value == PARAM_UNSET || (value >= least && (!most || value <= most)));
    else
        EXPECT(memchr(field, 0, size));
}

static void check_round_trip(const struct params *params)
{
    char setting[SETTING_SIZE], again[SETTING_SIZE];
    for (size_t i = 0; print_setting(params, i, setting) && print_setting(&defaults, i, again); i++) {
        struct params reread;
        if (strcmp(setting, again) == 0)
            continue;
        EXPECT(params_load(&reread, (const char *[]){setting, NULL}) == 0);
        EXPECT(print_setting(&reread, i, again) && strcmp(setting, again) == 0);
    }
}

int LLVMFuzzerInitialize(int *count, char ***arguments)
{
    (void)count, (void)arguments;
    const char *unusual = "max_message= 1.5 MiB\nspin=20 ms\npacking=NO\nprovider=^shm,tcp";
    char setting[SETTING_SIZE];
    EXPECT(params_load(&defaults, NULL) == 0);
    for (size_t i = 0; print_setting(&defaults, i, setting); i++)
        seed(setting, strlen(setting));
    seed(unusual, strlen(unusual));
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *settings[MOST_SETTINGS + 1] = {0};
    char *text = strndup((const char *)data, size), *rest = text;
    struct params params;
    for (size_t i = 0; i < MOST_SETTINGS && rest; i++)
        settings[i] = strsep(&rest, "\n");
    int status = params_load(&params, settings);
    EXPECT(status == 0 || status == -EINVAL);
    if (status == 0) {
#define X(name, kind, least, most, ...) check_range(&params.name, sizeof params.name, least, most);
        PARAM_TABLE(X)
#undef X
        check_round_trip(&params);
    }
    free(text);
    return 0;
}
