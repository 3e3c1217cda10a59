/* MPI's buffers and datatypes, in the library's terms. */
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
