#pragma once
#include "plugin.h"

#include <opal/datatype/opal_convertor.h>

#include <opal/datatype/opal_datatype.h>

/* Whether Open MPI has a GPU's driver in use, so that a program's buffer may be memory that the CPU must not touch. */
extern HIDDEN bool devices_exist;

void devices_open(void);
void devices_close(void);

/* Prepares a convertor that packs a source, or unpacks into a buffer. OBJ_DESTRUCT closes it. */
void convertor_open(opal_convertor_t *convertor, const opal_datatype_t *type, size_t count, const void *buffer,
                    bool is_source);

bool devices_ask(const void *address);

static ALWAYS_INLINE bool is_on_device(const void *address)
{
    return OPAL_UNLIKELY(devices_exist) && address && devices_ask(address);
}

/* A buffer with gaps, as a packer for the library. */
struct gaps {
    struct btl_packer packer;
    opal_convertor_t convertor;
    /* The convertor packs only whole basic elements, so the rest of one may have to wait here for the next piece. */
    char carry[64];
    size_t carry_start, carry_end;
};

/* Returns false, with nothing to close, for a GPU's memory: the library may pack on a thread that has no
 * GPU context. */
bool gaps_open(struct gaps *gaps, const opal_datatype_t *type, size_t count, void *buffer, bool is_source);
void gaps_close(struct gaps *gaps);

/* Copy `count` elements at `buffer`, wherever it lies, to or from packed bytes in the host's memory. */
void buffer_pack(const opal_datatype_t *type, size_t count, const void *buffer, struct iovec packed);
void buffer_unpack(const opal_datatype_t *type, size_t count, void *buffer, struct iovec packed);
