#pragma once
#include "plugin.h"

#include <opal/datatype/opal_datatype.h>

/* Whether Open MPI has a GPU's driver in use, so that a program's buffer may be memory that the CPU must not touch. */
extern HIDDEN bool devices_exist;

void devices_open(void);
void devices_close(void);

bool devices_ask(const void *address);

static ALWAYS_INLINE bool is_on_device(const void *address)
{
    return OPAL_UNLIKELY(devices_exist) && address && devices_ask(address);
}

/* Copy `count` elements at `buffer`, wherever it lies, to or from packed bytes in the host's memory. */
void buffer_pack(const opal_datatype_t *type, size_t count, const void *buffer, struct iovec packed);
void buffer_unpack(const opal_datatype_t *type, size_t count, void *buffer, struct iovec packed);
