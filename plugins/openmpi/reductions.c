/* Mends Open MPI's built-in reductions, which its collectives and its one-sided layer both call.
 *
 * op/avx adds integers of 8 and 16 bits with instructions that saturate, in 4.1 and 5.0, so a sum depends on the
 * element's place in the array. We replace those functions alone, and all other types keep op/avx's speed. */
#include "reductions.h"

#include <ompi/datatype/ompi_datatype.h>
#include <ompi/op/op.h>

/* Defines the sum of two arrays into a third, and into the second. Unsigned addition serves the signed type too. */
#define WRAPPING_SUM(bits)                                                                                             \
    static void sum_##bits##_into(const void *left, const void *right, void *sums, int *count, ompi_datatype_t **type, \
                                  ompi_op_base_module_t *module)                                                       \
    {                                                                                                                  \
        typedef uint##bits##_t element __attribute__((aligned(1), may_alias));                                         \
        typedef uint##bits##_t block __attribute__((vector_size(16), aligned(1), may_alias));                          \
        size_t size = (size_t)*count, blocks = size * sizeof(element) / sizeof(block);                                 \
        (void)type, (void)module;                                                                                      \
        for (size_t i = 0; i < blocks; i++)                                                                            \
            ((block *)sums)[i] = ((const block *)left)[i] + ((const block *)right)[i];                                 \
        for (size_t i = blocks * sizeof(block) / sizeof(element); i < size; i++)                                       \
            ((element *)sums)[i] = (element)(((const element *)left)[i] + ((const element *)right)[i]);                \
    }                                                                                                                  \
    static void sum_##bits(const void *left, void *sums, int *count, ompi_datatype_t **type,                           \
                           ompi_op_base_module_t *module)                                                              \
    {                                                                                                                  \
        sum_##bits##_into(left, sums, sums, count, type, module);                                                      \
    }

WRAPPING_SUM(8)
WRAPPING_SUM(16)

static void replace_sum(int type, ompi_op_base_handler_fn_t in_place, ompi_op_base_3buff_handler_fn_t apart)
{
    ompi_mpi_op_sum.op.o_func.intrinsic.fns[type] = in_place;
    ompi_mpi_op_sum.op.o_3buff_intrinsic.fns[type] = apart;
}

void reductions_mend(void)
{
    replace_sum(OMPI_OP_BASE_TYPE_INT8_T, sum_8, sum_8_into);
    replace_sum(OMPI_OP_BASE_TYPE_UINT8_T, sum_8, sum_8_into);
    replace_sum(OMPI_OP_BASE_TYPE_INT16_T, sum_16, sum_16_into);
    replace_sum(OMPI_OP_BASE_TYPE_UINT16_T, sum_16, sum_16_into);
    /* 4.1.4 takes the minimum and maximum of unsigned longs as if they were signed. */
    ompi_op_ddt_map[ompi_mpi_unsigned_long.dt.id] =
        sizeof(long) == sizeof(uint64_t) ? OMPI_OP_BASE_TYPE_UINT64_T : OMPI_OP_BASE_TYPE_UINT32_T;
}
