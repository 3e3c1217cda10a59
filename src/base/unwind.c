#include "base/unwind.h"

/* A thread that is cancelled unwinds by force, and must get through. */
__attribute__((used)) _Unwind_Reason_Code refusing_personality(int version, _Unwind_Action actions,
                                                               _Unwind_Exception_Class kind,
                                                               struct _Unwind_Exception *exception,
                                                               struct _Unwind_Context *frame)
{
    (void)version, (void)kind, (void)exception, (void)frame;
    return actions & _UA_SEARCH_PHASE ? _URC_FATAL_PHASE1_ERROR : _URC_CONTINUE_UNWIND;
}
