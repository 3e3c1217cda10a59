#include "emulator.h"
#include "check.h"
#include <stdlib.h>

void skip_under_qemu(const char *flaw)
{
    if (getenv("QEMU_LD_PREFIX"))
        SKIP("QEMU %s", flaw);
}
