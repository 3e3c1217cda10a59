/* MPI's buffers, datatypes and operations, in the library's terms. */
#include "parts.h"

static bool stage(struct staged *staged)
{
    const opal_datatype_t *type = staged->type ? &staged->type->super : NULL;
    if (!type)
        return true;
    staged->size = staged->count * type->size;
    staged->bytes = (char *)staged->buffer + type->true_lb;
    staged->is_copy = !bytes_suit_library(type, staged->count, staged->bytes);
    return !staged->is_copy || (staged->bytes = malloc(staged->size));
}

int sides_open(struct sides *sides)
{
    if (!stage(&sides->result))
        return OMPI_ERR_OUT_OF_RESOURCE;
    if (sides->source.buffer == MPI_IN_PLACE) {
        sides->source = (struct staged){.bytes = sides->result.bytes};
        sides->fills_result = true;
    }
    if (stage(&sides->source))
        return OMPI_SUCCESS;
    sides_close(sides);
    return OMPI_ERR_OUT_OF_RESOURCE;
}

static void pack(const struct staged *staged)
{
    if (staged->is_copy)
        buffer_pack(&staged->type->super, staged->count, staged->buffer, (struct iovec){staged->bytes, staged->size});
}

void sides_pack(const struct sides *sides)
{
    pack(&sides->source);
    if (sides->fills_result)
        pack(&sides->result);
}

void sides_unpack(const struct sides *sides)
{
    const struct staged *result = &sides->result;
    if (result->is_copy)
        buffer_unpack(&result->type->super, result->count, result->buffer, (struct iovec){result->bytes, result->size});
}

void sides_close(struct sides *sides)
{
    if (sides->source.is_copy)
        free(sides->source.bytes);
    if (sides->result.is_copy)
        free(sides->result.bytes);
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
