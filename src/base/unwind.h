/* Frames that a backtrace passes, and an exception does not. */
#pragma once
#include "base/util.h"
#include <unwind.h>

/* The unwinder asks this routine about such a frame. A backtrace never asks. */
__attribute__((visibility("hidden"))) _Unwind_Reason_Code refusing_personality(int version, _Unwind_Action actions,
                                                                               _Unwind_Exception_Class kind,
                                                                               struct _Unwind_Exception *exception,
                                                                               struct _Unwind_Context *frame);

/* Has a C++ exception that reaches the calling function end in std::terminate. The compiler may move a function's
 * unlikely branches to a part with unwind tables of its own, so such a branch needs its own call. Without any tables an
 * exception cannot pass anyway. */
static ALWAYS_INLINE void refuse_exceptions(void)
{
#ifdef __GCC_HAVE_DWARF2_CFI_ASM
    /* 0x1b says that the address is relative, and has four bytes. */
    __asm__ volatile(".cfi_personality 0x1b, refusing_personality");
#endif
}
