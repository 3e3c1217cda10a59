/* Runs the built programs from inside a rank, whose deadline and cleaning up then cover them. */
#pragma once
#include <stdio.h>

/** Starts a shell command, given as for printf, in which $BUILD is the build folder. */
FILE *start_shell(const char *format, ...) __attribute__((format(printf, 1, 2)));

/** Waits for that command, which must exit with `status`. Returns what it printed on both streams, which lasts until
 * the next call. */
char *finish_shell_at(const char *place, FILE *shell, int status);

#define FINISH_SHELL(shell, status) finish_shell_at(HERE, shell, status)
#define SHELL(status, ...) FINISH_SHELL(start_shell(__VA_ARGS__), status)

#define CHECK_CONTAINS(text, words) check_contains(HERE, text, words)
void check_contains(const char *place, const char *text, const char *words);
