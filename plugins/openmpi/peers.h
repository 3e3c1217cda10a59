#pragma once
#include "plugin.h"

/* Enters the functions that add and delete peers into `btl`. */
void peers_fill(mca_btl_base_module_t *btl);

/* Publishes this rank's address, so that other ranks can add it. Returns an Open MPI code. */
int peers_publish_address(void);
