/* Open MPI's built-in reductions: finding the library's equal of one, and mending Open MPI's own.
 *
 * op/avx adds integers of 8 and 16 bits with instructions that saturate, in 4.1 and 5.0, so a sum depends on the
 * element's place in the array. We replace those functions alone, and all other types keep op/avx's speed. */
#include "reductions.h"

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
    /* And it takes those of MPI_OFFSET as if that were unsigned. */
    ompi_op_ddt_map[ompi_mpi_offset.dt.id] =
        sizeof(MPI_Offset) == sizeof(int64_t) ? OMPI_OP_BASE_TYPE_INT64_T : OMPI_OP_BASE_TYPE_INT32_T;
}

enum number { SIGNED, UNSIGNED, REAL, COMPLEX, OTHER };

static enum number number_of(const ompi_datatype_t *type)
{
    // clang-format off
    static const struct {
        const ompi_datatype_t *type;
        enum number number;
    } known[] = {
        {MPI_DOUBLE, REAL}, {MPI_INT, SIGNED}, {MPI_FLOAT, REAL}, {MPI_DOUBLE_PRECISION, REAL}, {MPI_INTEGER, SIGNED},
        {MPI_LONG, SIGNED}, {MPI_UNSIGNED_LONG, UNSIGNED}, {MPI_LONG_LONG, SIGNED}, {MPI_UNSIGNED_LONG_LONG, UNSIGNED},
        {MPI_INT64_T, SIGNED}, {MPI_UINT64_T, UNSIGNED}, {MPI_INT32_T, SIGNED}, {MPI_UINT32_T, UNSIGNED},
        {MPI_UNSIGNED, UNSIGNED}, {MPI_REAL, REAL}, {MPI_C_DOUBLE_COMPLEX, COMPLEX}, {MPI_DOUBLE_COMPLEX, COMPLEX},
        {MPI_C_FLOAT_COMPLEX, COMPLEX}, {MPI_COMPLEX, COMPLEX}, {MPI_CXX_DOUBLE_COMPLEX, COMPLEX},
        {MPI_CXX_FLOAT_COMPLEX, COMPLEX}, {MPI_SHORT, SIGNED}, {MPI_UNSIGNED_SHORT, UNSIGNED}, {MPI_INT16_T, SIGNED},
        {MPI_UINT16_T, UNSIGNED}, {MPI_SIGNED_CHAR, SIGNED}, {MPI_UNSIGNED_CHAR, UNSIGNED}, {MPI_INT8_T, SIGNED},
        {MPI_UINT8_T, UNSIGNED}, {MPI_BYTE, UNSIGNED}, {MPI_AINT, SIGNED}, {MPI_OFFSET, SIGNED}, {MPI_COUNT, SIGNED}};
    // clang-format on
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (known[i].type == type)
            return known[i].number;
    return OTHER;
}

static bool find_op(const ompi_op_t *op, enum btl_op *found)
{
    static const struct {
        const ompi_op_t *theirs;
        enum btl_op ours;
    } known[] = {{MPI_SUM, BTL_ADD},  {MPI_MAX, BTL_MAX}, {MPI_MIN, BTL_MIN}, {MPI_PROD, BTL_PRODUCT},
                 {MPI_BAND, BTL_AND}, {MPI_BOR, BTL_OR},  {MPI_BXOR, BTL_XOR}};
    for (size_t i = 0; i < COUNT_OF(known); i++) {
        *found = known[i].ours;
        if (known[i].theirs == op)
            return true;
    }
    return false;
}

/* Open MPI has checked that the operation suits the type. A complex sum is two real ones. */
struct built_in built_in_for(const ompi_op_t *op, const ompi_datatype_t *type)
{
    static const enum btl_type integers[][4] = {[SIGNED] = {BTL_INT8, BTL_INT16, BTL_INT32, BTL_INT64},
                                                [UNSIGNED] = {BTL_UINT8, BTL_UINT16, BTL_UINT32, BTL_UINT64}};
    enum number number = number_of(type);
    struct built_in found = {.parts = number == COMPLEX ? 2 : 1, .is_exact = number <= UNSIGNED};
    size_t size = type->super.size / found.parts;
    if (number == OTHER || !find_op(op, &found.op) || (number == COMPLEX && op != MPI_SUM) || size > 8 || !size)
        found.parts = 0;
    else if (number <= UNSIGNED)
        found.type = integers[number][__builtin_ctzll(size)];
    else
        found.type = size == sizeof(float) ? BTL_FLOAT : BTL_DOUBLE;
    found.is_exact &= ompi_op_is_intrinsic((ompi_op_t *)op);
    return found;
}
