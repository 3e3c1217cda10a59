/* The bootstrap through the root: each rank sends rank 0 its address over TCP, and gets back everyone's. */
#pragma once
#include "base/error.h"
#include "bootstrap/host_port.h"
#include "bootstrap/launcher.h"

enum { ROOT_MAGIC = 0x524c5442 };

/* The rank's address follows. Every version must keep this layout, so that rank 0 can tell a rank that
 * theirs differ. */
struct root_request {
    uint32_t magic, version;
    uint32_t rank, ranks;
    uint32_t address_size;
    char key[PARAM_TEXT_SIZE];
};

/* With a status of 0, the table of addresses follows. */
struct root_answer {
    uint32_t magic;
    int32_t status;
    uint32_t stride;
    char cause[ERROR_TEXT_SIZE / 2];
};

/* These check a request from the network, and then the address that follows it, against our own job. */
int root_check_request(const struct launcher *launcher, const struct root_request *request);
int root_check_address(const struct address *ours, const struct root_request *request, const void *address);
/* Refuses a checked request if its rank is taken. `holder` is the address of whoever has that rank, or NULL. */
int root_check_free(const struct root_request *request, const void *address, const void *holder);
/* True if a request has our magic and job_key, and so comes from a rank of this job or of an earlier launch. */
bool root_has_key(const struct launcher *launcher, const struct root_request *request);
/* Checks an answer from the network, and returns its status. */
int root_check_answer(struct root_answer *answer);

int root_serve(struct launcher *launcher, const struct host_port *name, const struct address *address,
               uint64_t deadline);
