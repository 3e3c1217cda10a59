#include "output.h"
#include "check.h"
#include <sys/mman.h>
#include <unistd.h>

static int file, original;

void catch_output(void)
{
    file = memfd_create("output", MFD_CLOEXEC);
    original = dup(STDERR_FILENO);
    CHECK(file >= 0 && original >= 0 && dup2(file, STDERR_FILENO) >= 0);
}

const char *caught_output(void)
{
    static char text[1 << 16];
    fflush(stderr);
    ssize_t size = pread(file, text, sizeof text - 1, 0);
    CHECK(size >= 0 && dup2(original, STDERR_FILENO) >= 0);
    text[size] = 0;
    close(file);
    close(original);
    return text;
}
