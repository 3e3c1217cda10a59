/* The user's key file, which stands in for job_key when the root can be reached from other hosts. */
#pragma once
#include "bootstrap/handshake.h"
#include <limits.h>

/* Reads the key, and first makes the file if there is none. Gives the file's path too, for the texts of errors. */
int key_file_load(struct shared_key *key, char path[PATH_MAX]);
