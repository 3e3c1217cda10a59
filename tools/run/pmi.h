/* The launcher's side of PMI-1, as far as btl_job_join and btl_job_abort use it. Each rank has one end of a socket
 * pair, so there is no port that a stranger could reach. */
#pragma once

enum pmi_news { PMI_NO_NEWS, PMI_HUNG_UP, PMI_ABORTED };

struct pmi *pmi_create(int ranks, const int *sockets);
void pmi_destroy(struct pmi *pmi);

/* Answers what a rank has asked, without blocking. PMI_ABORTED comes with `*code`. */
enum pmi_news pmi_serve(struct pmi *pmi, int rank, int *code);

/* Fails the barriers, present and future, that a rank which has ended will never come to. */
void pmi_rank_ended(struct pmi *pmi, int rank);
