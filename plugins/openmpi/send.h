#pragma once
#include "plugin.h"

/* Enters the functions for descriptors and sends into `btl`. */
void send_fill(mca_btl_base_module_t *btl);

/* The library's handler for every tag. `data` is the tag's entry in Open MPI's table of active-message callbacks. */
void send_deliver(const struct btl_message *message, void *data);
