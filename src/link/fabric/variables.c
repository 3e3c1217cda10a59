#include "link/fabric/variables.h"
#include <glob.h>
#include <pthread.h>
#include <rdma/fabric.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST_VARIABLES = 16 };

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static const char *ours[MOST_VARIABLES];
static size_t count;
static bool has_widened_filter;

static void prefer(const char *name, const char *value)
{
    if (!getenv(name) && setenv(name, value, 0) == 0)
        ours[count++] = name;
}

/* With a receive queue for each connection, rxm crashes when one ends with an arrival unread, and pins 2 MiB for each
 * peer. So peers share one queue where the driver is known to have those: rxm would not list a device that lacks them.
 * Either way its own size is 70 to 135 MB for each endpoint, and our credits need far less. */
static void size_rxm_queues(void)
{
    glob_t drivers;
    bool shares = glob("/sys/module/{mlx4_ib,mlx5_ib,bnxt_re,rdma_rxe}", GLOB_BRACE, NULL, &drivers) == 0;
    globfree(&drivers);
    if (shares)
        prefer("FI_OFI_RXM_USE_SRX", "1");
    prefer("FI_OFI_RXM_MSG_RX_SIZE", shares ? "1024" : "128");
}

void variables_set(bool lacks_cache)
{
    pthread_mutex_lock(&mutex);
    /* Before 1.18 the name tcp means net to us, which libfabric's filter would leave out. */
    const char *filter = getenv("FI_PROVIDER");
    has_widened_filter = filter && strcmp(filter, "tcp") == 0 && fi_version() < FI_VERSION(1, 18) &&
                         setenv("FI_PROVIDER", "tcp,net", 1) == 0;
    /* libfabric's cache keeps keys alive after fi_close, refuses read-only sources, and misses a raw munmap. cxi
     * alone needs it, or it maps and unmaps the buffer of every packet. */
    if (!lacks_cache && access("/sys/class/cxi", F_OK) != 0)
        prefer("FI_MR_CACHE_MAX_COUNT", "0");
    /* tcp otherwise zeroes 16 MiB for each domain, as room for unexpected tagged messages; we send none. */
    prefer("FI_TCP_MAX_RX_SIZE", "256");
    if (!getenv("FI_OFI_RXM_USE_SRX"))
        size_rxm_queues();
    /* cxi otherwise holds each unexpected arrival in the NIC, and can abort when that is full. */
    prefer("FI_CXI_RX_MATCH_MODE", "hybrid");
    /* psm connects inside the first send, and aborts the process if the peer has not answered by then. */
    prefer("FI_PSM2_CONN_TIMEOUT", "300");
    prefer("FI_PSM3_CONN_TIMEOUT", "300");
    /* sockets otherwise sleeps for ten seconds inside a send, between its tries to connect; we do the trying. */
    prefer("FI_SOCKETS_MAX_CONN_RETRY", "1");
    prefer("FI_SOCKETS_CONN_TIMEOUT", "1000");
    /* sockets leaves a header unread until it is whole. Its first bytes keep all of the kernel's buffer that they came
     * in, which may have half a megabyte, and a socket with no room beyond that never takes the rest. */
    prefer("FI_SOCKETS_MAX_BUF_SZ", "2097152");
}

/* The last goes first, so that no other variable moves under a thread that is looking for it. */
void variables_withdraw(void)
{
    while (count)
        unsetenv(ours[--count]);
    if (has_widened_filter)
        setenv("FI_PROVIDER", "tcp", 1);
    pthread_mutex_unlock(&mutex);
}
