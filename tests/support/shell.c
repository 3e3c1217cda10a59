#include "shell.h"
#include "check.h"
#include <libgen.h>
#include <limits.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

/* A failure's report has little room, and a command says last why it has failed. */
enum { SHOWN_TAIL = 900 };

FILE *start_shell(const char *format, ...)
{
    char suite[PATH_MAX], command[2048] = "exec 2>&1; ";
    CHECK(realpath("/proc/self/exe", suite));
    setenv("BUILD", dirname(dirname(suite)), 1);

    size_t used = strlen(command);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(command + used, sizeof command - used, format, arguments);
    va_end(arguments);
    FILE *shell = popen(command, "r");
    CHECK(shell);
    return shell;
}

char *finish_shell_at(const char *place, FILE *shell, int status)
{
    static char output[1 << 20];
    note_place(place);
    size_t size = fread(output, 1, sizeof output - 1, shell);
    output[size] = 0;
    int ending = pclose(shell);
    if (!WIFEXITED(ending) || WEXITSTATUS(ending) != status)
        fail_at(place, "the command ended with wait status %#x, not exit status %d: %s", ending, status,
                output + (size > SHOWN_TAIL ? size - SHOWN_TAIL : 0));
    return output;
}

void check_contains(const char *place, const char *text, const char *words)
{
    if (!strcasestr(text, words))
        fail_at(place, "\"%s\" is not in: %s", words, text);
}
