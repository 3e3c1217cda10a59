/* What differs under `make test-arm`, where QEMU carries out the system calls. */
#pragma once

/** Under QEMU, skips the test with the reason "QEMU `flaw`". */
void skip_under_qemu(const char *flaw);
