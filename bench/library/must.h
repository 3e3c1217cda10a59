/* Ending a benchmark whose premise has failed. */
#pragma once
#include <btl/btl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

/* With no `what`, it prints the library's last error. */
static inline void need(bool condition, const char *what)
{
    if (!condition) {
        fprintf(stderr, "%s\n", what ? what : btl_last_error());
        exit(1);
    }
}

static inline void must(int status)
{
    need(status >= 0, NULL);
}
