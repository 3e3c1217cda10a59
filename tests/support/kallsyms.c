/* As libfabric starts, its verbs provider reads all of the kernel's symbols to learn whether GPU memory can be
 * registered. That takes longer than most tests, in every rank, so here it finds none. */
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

FILE *fopen(const char *restrict filename, const char *restrict modes)
{
    FILE *(*next)(const char *, const char *) = (FILE * (*)(const char *, const char *)) dlsym(RTLD_NEXT, "fopen");
    return next(strcmp(filename, "/proc/kallsyms") == 0 ? "/dev/null" : filename, modes);
}
