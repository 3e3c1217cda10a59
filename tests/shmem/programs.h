/* What the tests that run OpenSHMEM programs share. */
#pragma once
#include "support/hosts.h"
#include "support/shell.h"
#include <string.h>

#define RUN "\"$BUILD/bin/btl_run\" "
#define PROGRAMS "\"$BUILD\"/tests/shmem/"
#define SHMEM_TEST(suite, name) RANKS_TEST(suite, name, BARE_PROCESS, .seconds = 90)
