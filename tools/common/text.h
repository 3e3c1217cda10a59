/* Reading a tool's arguments, and writing JSON. */
#pragma once
#include <stdint.h>

/* Prints the complaint and a pointer to --help, and exits with 2. */
_Noreturn __attribute__((format(printf, 1, 2))) void tool_misuse(const char *format, ...);
/* As tool_misuse, for the option that getopt has just refused. */
_Noreturn void tool_refuse_option(char **words);

/* Prints the tool's name and version, and exits. */
_Noreturn void tool_show_version(void);

/* A whole number, with k, m or g for powers of 1024. `option` names it in the complaint. */
uint64_t tool_number(const char *option, const char *text, uint64_t least, uint64_t most);

/* The index of `text` among `words`, which end with NULL. */
int tool_choice(const char *option, const char *text, const char *const *words);

/* Prints "name":"value", or null for NULL. */
void json_field(const char *name, const char *value);
/* Opens an object, and prints its first fields: pairs of a name and a value, up to a NULL name. */
void json_begin(const char *const fields[][2]);
