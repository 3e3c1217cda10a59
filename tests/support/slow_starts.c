/* Libraries do things as they start that cost more than most tests. The suite and its programs are spared those. */
#include <dlfcn.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

/* libfabric's verbs provider reads all of the kernel's symbols, to learn whether GPU memory can be registered.
 * libgit2, with which Criterion compares texts, parses every certificate of the system. Both find those empty. */
static bool is_slow(const char *filename)
{
    return strcmp(filename, "/proc/kallsyms") == 0 || strcmp(filename, "/etc/ssl/certs/ca-certificates.crt") == 0;
}

FILE *fopen(const char *restrict filename, const char *restrict modes)
{
    FILE *(*next)(const char *, const char *) = (FILE * (*)(const char *, const char *)) dlsym(RTLD_NEXT, "fopen");
    return next(is_slow(filename) ? "/dev/null" : filename, modes);
}

/* Debian's libfabric brings in libinfinipath, which times the processor's clock over a thousand naps. One will do. */
int usleep(useconds_t useconds)
{
    enum { NAP_US = 125, NAPS = 1000 };
    Dl_info caller;
    if (useconds == NAP_US && dladdr(__builtin_return_address(0), &caller) && strstr(caller.dli_fname, "libinfinipath"))
        useconds *= NAPS;
    return nanosleep(&(struct timespec){useconds / 1000000, useconds % 1000000 * 1000L}, NULL);
}
