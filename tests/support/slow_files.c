/* Libraries read some files as they start, which takes longer than most tests. The suite finds those files empty. */
#include <dlfcn.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

/* libfabric's verbs provider reads all of the kernel's symbols, to learn whether GPU memory can be registered.
 * libgit2, with which Criterion compares texts, parses every certificate of the system. */
static bool is_slow(const char *filename)
{
    return strcmp(filename, "/proc/kallsyms") == 0 || strcmp(filename, "/etc/ssl/certs/ca-certificates.crt") == 0;
}

FILE *fopen(const char *restrict filename, const char *restrict modes)
{
    FILE *(*next)(const char *, const char *) = (FILE * (*)(const char *, const char *)) dlsym(RTLD_NEXT, "fopen");
    return next(is_slow(filename) ? "/dev/null" : filename, modes);
}
