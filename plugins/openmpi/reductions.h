#pragma once
#include "plugin.h"

#include <ompi/datatype/ompi_datatype.h>
#include <ompi/op/op.h>

/* Replaces those of Open MPI's built-in reductions that give wrong results. Open MPI must have chosen its own. */
void reductions_mend(void);

/* One of the library's own reductions. */
struct built_in {
    enum btl_type type;
    enum btl_op op;
    size_t parts;  /* of the library's elements in one of MPI's; 0 if the library has no such reduction */
    bool is_exact; /* the result does not depend on the order of the operands */
};

struct built_in built_in_for(const ompi_op_t *op, const ompi_datatype_t *type);
