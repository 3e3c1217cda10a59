#include "base/params.h"
#include "base/ascii.h"
#include "base/error.h"
#include "base/log.h"
#include "base/times.h"
#include <btl/module.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

struct unit {
    const char *name;
    uint64_t factor;
};

/* A value is one of `words`, or a number with one of `units`, or else text. */
struct kind {
    const char *accepts;
    const char *const *words;
    const struct unit *units;
    bool switches;     /* yes, true and 1 stand for on; no, false and 0 for off */
    const char *unset; /* the word for PARAM_UNSET, or NULL */
    bool is_range;
    bool is_secret; /* no text shows its value */
};

#define MULTIPLE(letter, shift)                               \
    {letter, 1ULL << (shift)}, {letter "b", 1ULL << (shift)}, \
    {                                                         \
        letter "ib", 1ULL << (shift)                          \
    }

/* A value is printed in the first unit that divides it, so the order matters. */
static const struct unit size_units[] = {
    MULTIPLE("t", 40), MULTIPLE("g", 30), MULTIPLE("m", 20), MULTIPLE("k", 10), {"", 1}, {"b", 1}, {0}};
static const struct unit time_units[] = {{"s", SECOND},        {"ms", MILLISECOND}, {"us", MICROSECOND}, {"ns", 1},
                                         {"min", 60 * SECOND}, {"", SECOND},        {"sec", SECOND},     {0}};

static const char *const switch_words[] = {"off", "on", NULL};
static const char *const tristate_words[] = {"off", "on", "auto", NULL};
static const char *const atomics_words[] = {"auto", "native", "cpu", NULL};
static const char *const delivery_words[] = {"auto", "trust", "read", NULL};

static const struct kind TEXT = {.accepts = "text of at most 255 characters"};
static const struct kind SECRET = {.accepts = "text of at most 255 characters", .is_secret = true};
static const struct kind SIZE = {.accepts = "a number, which may end in k, m, g or t", .units = size_units};
static const struct kind AUTO_SIZE = {.accepts = "auto or a number", .units = size_units, .unset = "auto"};
static const struct kind COUNT = {.accepts = "all or a number", .units = size_units, .unset = "all"};
static const struct kind PORTS = {
    .accepts = "any, or a range such as 40000-40099", .units = size_units, .unset = "any", .is_range = true};
static const struct kind TIME = {.accepts = "a time such as 5s, 0.5, 20 ms or 100us", .units = time_units};
static const struct kind AUTO_TIME = {
    .accepts = "auto, or a time such as 5s or 20 ms", .units = time_units, .unset = "auto"};
static const struct kind SWITCH = {.accepts = "on or off", .words = switch_words, .switches = true};
static const struct kind TRISTATE = {.accepts = "auto, on or off", .words = tristate_words, .switches = true};
static const struct kind LEVEL = {.accepts = "off, error, warn, info or debug", .words = log_level_names};
static const struct kind ATOMICS = {.accepts = "auto, native or cpu", .words = atomics_words};
static const struct kind DELIVERY = {.accepts = "auto, trust or read", .words = delivery_words};

static const struct row {
    const char *name;
    const struct kind *kind;
    uint64_t least, most;
    const char *preset, *help;
    size_t offset;
} rows[] = {
#define X(name, kind, least, most, preset, help) \
    {#name, &(kind), least, most, preset, help, offsetof(struct params, name)},
    PARAM_TABLE(X)
#undef X
};

/* The limit for a row that names none. Adding such a time to the clock cannot overflow. */
#define LONGEST_TIME (UINT64_C(1) << 62)

static bool trim(char *to, const char *from, size_t length)
{
    for (; length && ascii_is_space(*from); length--)
        from++;
    while (length && ascii_is_space(from[length - 1]))
        length--;
    if (length >= PARAM_TEXT_SIZE)
        return false;
    memcpy(to, from, length);
    to[length] = '\0';
    return true;
}

static bool parse_word(const char *const *words, const char *text, uint64_t *value)
{
    for (uint64_t i = 0; words[i]; i++) {
        if (ascii_equals(text, words[i])) {
            *value = i;
            return true;
        }
    }
    return false;
}

static bool parse_synonym(const char *text, uint64_t *value)
{
    static const char *const pairs[] = {"no", "yes", "false", "true", "0", "1", NULL};
    if (!parse_word(pairs, text, value))
        return false;
    *value %= 2;
    return true;
}

/* Parses a decimal number and its unit. strtod will not do: it follows the locale, and accepts signs, hexadecimal and
 * "nan". */
static bool parse_number(const struct unit *units, const char *text, uint64_t *value)
{
    uint64_t digits = 0, divisor = 1;
    bool any = false, fraction = false;
    for (; ascii_is_digit(*text) || (*text == '.' && !fraction); text++) {
        if (*text == '.') {
            fraction = true;
            continue;
        }
        any = true;
        if (__builtin_mul_overflow(digits, 10, &digits) || __builtin_add_overflow(digits, *text - '0', &digits) ||
            (fraction && __builtin_mul_overflow(divisor, 10, &divisor)))
            return false;
    }
    text += strspn(text, " \t");
    while (units->name && !ascii_equals(text, units->name))
        units++;
    if (!any || !units->name || __builtin_mul_overflow(digits, units->factor, &digits))
        return false;
    *value = digits / divisor;
    return digits % divisor == 0;
}

/* A single port is a range too. */
static bool parse_ports(const char *text, uint64_t *value)
{
    static const struct unit none[] = {{"", 1}, {0}};
    char first_text[PARAM_TEXT_SIZE], last_text[PARAM_TEXT_SIZE];
    uint64_t first, last;
    size_t length = strcspn(text, "-:");
    const char *rest = text[length] ? text + length + 1 : text;
    if (!trim(first_text, text, length) || !trim(last_text, rest, strlen(rest)) ||
        !parse_number(none, first_text, &first) || !parse_number(none, last_text, &last))
        return false;
    *value = first << 16 | last;
    return first >= 1 && first <= last && last <= UINT16_MAX;
}

static void print_number(const struct unit *units, uint64_t value, char *text, size_t size)
{
    while (value % units->factor)
        units++;
    snprintf(text, size, "%" PRIu64 "%s", value / units->factor, value ? units->name : "");
}

static bool parse(const struct row *row, const char *text, void *field)
{
    const struct kind *kind = row->kind;
    uint64_t *value = field;
    if (kind->words)
        return parse_word(kind->words, text, value) || (kind->switches && parse_synonym(text, value));
    if (!kind->units)
        return memcpy(field, text, strlen(text) + 1);
    if (kind->unset && ascii_equals(text, kind->unset)) {
        *value = PARAM_UNSET;
        return true;
    }
    if (kind->is_range)
        return parse_ports(text, value);
    return parse_number(kind->units, text, value) && *value >= row->least &&
           *value <= (row->most ? row->most : LONGEST_TIME);
}

static int set(struct params *params, const struct row *row, const char *given, const char *spelling)
{
    char text[PARAM_TEXT_SIZE] = "", least[32], most[32], range[80] = "";
    if (trim(text, given, strlen(given)) && parse(row, text, (char *)params + row->offset))
        return 0;
    if (row->least || row->most) {
        print_number(row->kind->units, row->least, least, sizeof least);
        print_number(row->kind->units, row->most, most, sizeof most);
        snprintf(range, sizeof range, ", from %s%s%s", least, row->most ? " to " : "", row->most ? most : "");
    }
    return fail(-EINVAL, "%s is \"%.64s\", but parameter %s accepts %s%s", spelling,
                row->kind->is_secret ? "..." : given, row->name, row->kind->accepts, range);
}

#define PREFIX "BTL_"

enum { VARIABLE_SIZE = 64 };

static void name_variable(const struct row *row, char variable[VARIABLE_SIZE])
{
    snprintf(variable, VARIABLE_SIZE, PREFIX "%s", row->name);
    for (; *variable; variable++)
        *variable = ascii_upper(*variable);
}

static int load_row(struct params *params, const struct row *row)
{
    char variable[VARIABLE_SIZE];
    name_variable(row, variable);
    const char *given = getenv(variable);
    bool blank = !given || !given[strspn(given, " \t\r\n")];
    return set(params, row, blank ? row->preset : given, variable);
}

static int apply_setting(struct params *params, const char *setting)
{
    char name[PARAM_TEXT_SIZE];
    const char *equals = strchr(setting, '=');
    if (!equals || !trim(name, setting, (size_t)(equals - setting)))
        return fail(-EINVAL, "the setting \"%.64s\" is not of the form name=value", setting);
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        if (ascii_equals(name, rows[i].name))
            return set(params, &rows[i], equals + 1, "the value");
    return fail(-EINVAL, "there is no parameter \"%.64s\"; btl_info --params lists them", name);
}

int params_load(struct params *params, const char *const *settings)
{
    int status = 0;
    for (size_t i = 0; i < COUNT_OF(rows) && status == 0; i++)
        status = load_row(params, &rows[i]);
    for (; settings && *settings && status == 0; settings++)
        status = apply_setting(params, *settings);
    return status;
}

/* How many letters must be added, dropped or changed to make a variable's name a parameter's. */
static size_t edit_distance(const char *variable, size_t length, const char *name)
{
    size_t costs[PARAM_TEXT_SIZE], end = strlen(name);
    for (size_t j = 0; j <= end; j++)
        costs[j] = j;
    for (size_t i = 0; i < length; i++) {
        size_t diagonal = costs[0]++;
        for (size_t j = 0; j < end; j++) {
            size_t changed = diagonal + (ascii_lower(variable[i]) != name[j]);
            diagonal = costs[j + 1];
            costs[j + 1] = min_u64(changed, min_u64(costs[j], costs[j + 1]) + 1);
        }
    }
    return costs[end];
}

void params_warn_of_strays(void)
{
    char nearest[VARIABLE_SIZE] = "";
    for (char **entry = environ; entry && *entry; entry++) {
        size_t length = strcspn(*entry, "="), least = SIZE_MAX;
        if (strncmp(*entry, PREFIX, strlen(PREFIX)) != 0)
            continue;
        for (const struct row *row = rows; row < rows + COUNT_OF(rows); row++) {
            size_t distance = edit_distance(*entry + strlen(PREFIX), length - strlen(PREFIX), row->name);
            if (distance < least)
                name_variable(row, nearest);
            least = min_u64(least, distance);
        }
        if (strlen(nearest) != length || memcmp(nearest, *entry, length) != 0)
            log_print(LOG_WARN, "%.*s matches no parameter; the nearest is %s", (int)length, *entry, nearest);
    }
}

static void print_value(const struct params *params, const struct row *row, char *text, size_t size)
{
    const void *field = (const char *)params + row->offset;
    const uint64_t *value = field;
    if (row->kind->words)
        snprintf(text, size, "%s", row->kind->words[*value]);
    else if (!row->kind->units)
        snprintf(text, size, "%s", row->kind->is_secret && *(const char *)field ? "(set)" : (const char *)field);
    else if (*value == PARAM_UNSET)
        snprintf(text, size, "%s", row->kind->unset);
    else if (row->kind->is_range)
        snprintf(text, size, "%u-%u", (uint16_t)(*value >> 16), (uint16_t)*value);
    else
        print_number(row->kind->units, *value, text, size);
}

int params_describe(const struct params *params, size_t index, struct btl_param *param)
{
    if (index >= COUNT_OF(rows))
        return fail(-ENOENT, "there are only %zu parameters", COUNT_OF(rows));
    const struct row *row = &rows[index];
    *param =
        (struct btl_param){.name = row->name, .accepts = row->kind->accepts, .preset = row->preset, .help = row->help};
    struct params from_environment;
    int status = params ? 0 : load_row(&from_environment, row);
    if (status == 0)
        print_value(params ? params : &from_environment, row, param->value, sizeof param->value);
    return status;
}

void params_settle(struct params *params, bool tells_deaths)
{
    /* On an RDMA NIC a dead peer looks just like an outage, so patience with outages would delay the news of every
     * death. */
    if (params->reconnect_timeout == PARAM_UNSET)
        params->reconnect_timeout = tells_deaths ? OUTAGE_TIME : VERDICT_TIME;
}
