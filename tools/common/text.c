#include "common/text.h"
#include <btl/types.h>
#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

void tool_misuse(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fprintf(stderr, "%s: ", program_invocation_short_name);
    vfprintf(stderr, format, arguments);
    fprintf(stderr, "; try --help\n");
    va_end(arguments);
    exit(2);
}

void tool_refuse_option(char **words)
{
    /* Within a cluster of short options such as -ab, getopt has not yet advanced optind. */
    const char *word = words[optind];
    bool inside = optopt && word && word[0] == '-' && word[1] != '-' && strchr(word, optopt) &&
                  strcmp(words[optind - 1], (char[]){'-', (char)optopt, '\0'}) != 0;
    tool_misuse("%s is unknown, or lacks its value", inside ? word : words[optind - 1]);
}

void tool_show_version(void)
{
    printf("%s (libbtlofi) %d.%d.%d\n", program_invocation_short_name, BTL_VERSION_MAJOR, BTL_VERSION_MINOR,
           BTL_VERSION_PATCH);
    exit(fflush(stdout) != 0);
}

uint64_t tool_number(const char *option, const char *text, uint64_t least, uint64_t most)
{
    static const char letters[] = "kmg";
    char *end;
    errno = 0;
    uint64_t value = strtoull(text, &end, 10), factor = 1;
    end += strspn(end, " ");
    const char *letter = *end ? strchr(letters, tolower((unsigned char)*end)) : NULL;
    if (letter) {
        factor <<= 10 * (letter - letters + 1);
        end += strcasecmp(end + 1, "ib") == 0 ? 2 : 1;
    }
    if (!isdigit((unsigned char)*text) || errno || (*end && strcasecmp(end, "b") != 0) || value > most / factor ||
        value * factor < least)
        tool_misuse("%s is \"%s\", but takes a number from %" PRIu64 " to %" PRIu64, option, text, least, most);
    return value * factor;
}

int tool_choice(const char *option, const char *text, const char *const *words)
{
    char list[256] = "";
    for (int i = 0; words[i]; i++) {
        if (strcasecmp(text, words[i]) == 0)
            return i;
        snprintf(list + strlen(list), sizeof list - strlen(list), "%s%s",
                 i == 0         ? ""
                 : words[i + 1] ? ", "
                                : " or ",
                 words[i]);
    }
    tool_misuse("%s is \"%s\", but takes %s", option, text, list);
}

void json_field(const char *name, const char *value)
{
    printf("\"%s\":%s", name, value ? "\"" : "null");
    for (; value && *value; value++)
        printf(*value == '"' || *value == '\\' ? "\\%c" : (unsigned char)*value < ' ' ? "\\u%04x" : "%c", *value);
    if (value)
        putchar('"');
}

void json_begin(const char *const fields[][2])
{
    for (size_t i = 0; fields[i][0]; i++) {
        putchar(i ? ',' : '{');
        json_field(fields[i][0], fields[i][1]);
    }
}
