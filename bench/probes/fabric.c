/* Bare libfabric between two processes on one provider: what a layer above it starts from.
 * usage: fabric PROVIDER */
#include "pair.h"
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_rma.h>
#include <string.h>

enum { WINDOW = 64, SLOTS = 256, SLOT = 4096, RECORD = 16 };

static struct fid_ep *ep;
static struct fid_cq *cq;
static fi_addr_t peer;
static struct card {
    char name[256];
    uint64_t base, key;
} mine, theirs;
static char slots[SLOTS][SLOT], region[LARGE];
static long received, awaited, finished;

#define RETRY(call)                                 \
    for (ssize_t rc; (rc = (call)) != 0; poll_cq()) \
    require(rc == -FI_EAGAIN, #call)

static void poll_cq(void)
{
    struct fi_cq_msg_entry entries[WINDOW];
    ssize_t n = fi_cq_read(cq, entries, WINDOW);
    require(n > 0 || n == -FI_EAGAIN, "fi_cq_read");
    for (ssize_t i = 0; i < n; i++) {
        void *slot = entries[i].op_context;
        if (!slot) {
            finished++;
            continue;
        }
        received++;
        require(fi_recv(ep, slot, SLOT, NULL, FI_ADDR_UNSPEC, slot) == 0, "fi_recv");
    }
}

static void move(int sender, int count, size_t size)
{
    if (rank != sender)
        for (awaited += count; received < awaited;)
            poll_cq();
    else if (size <= 64)
        for (int i = 0; i < count; i++) {
            RETRY(fi_inject(ep, region, size, peer));
        }
    else
        for (int i = 0; i < count; i++) {
            RETRY(fi_send(ep, region, size, NULL, peer, NULL));
        }
}

static void pingpong(void)
{
    move(0, 1, 8), move(1, 1, 8);
}
static void stream(void)
{
    move(0, WINDOW, 8), move(1, 1, 8);
}
/* Sends the same 64 messages as one packet of 16-byte records, which gives the best rate that packing could reach. */
static void packed_stream(void)
{
    move(0, 1, WINDOW * RECORD), move(1, 1, 8);
}

static void write_delivered(size_t size)
{
    struct iovec local = {region, size};
    struct fi_rma_iov remote = {theirs.base, size, theirs.key};
    struct fi_msg_rma msg = {.msg_iov = &local, .iov_count = 1, .addr = peer, .rma_iov = &remote, .rma_iov_count = 1};
    long before = finished;
    RETRY(fi_writemsg(ep, &msg, FI_DELIVERY_COMPLETE | FI_COMPLETION));
    while (finished == before)
        poll_cq();
}

static void small_write(void)
{
    write_delivered(8);
}
static void large_write(void)
{
    write_delivered(LARGE);
}

static void open_endpoint(const char *provider)
{
    struct fi_info *hints = fi_allocinfo(), *info;
    struct fid_fabric *fabric;
    struct fid_domain *domain;
    struct fid_av *av;
    struct fid_mr *mr;
    size_t size = sizeof mine.name;

    hints->caps = FI_MSG | FI_RMA;
    hints->ep_attr->type = FI_EP_RDM;
    hints->domain_attr->threading = FI_THREAD_DOMAIN;
    hints->domain_attr->mr_mode = FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY;
    hints->fabric_attr->prov_name = strdup(provider);
    const char *node = strcmp(provider, "shm") ? "127.0.0.1" : NULL;
    require(!fi_getinfo(FI_VERSION(1, 17), node, NULL, node ? FI_SOURCE : 0, hints, &info), "fi_getinfo");
    require(!fi_fabric(info->fabric_attr, &fabric, NULL) && !fi_domain(fabric, info, &domain, NULL) &&
                !fi_av_open(domain, &(struct fi_av_attr){.type = FI_AV_TABLE}, &av, NULL) &&
                !fi_cq_open(domain, &(struct fi_cq_attr){.format = FI_CQ_FORMAT_MSG}, &cq, NULL) &&
                !fi_endpoint(domain, info, &ep, NULL) && !fi_ep_bind(ep, &av->fid, 0) &&
                !fi_ep_bind(ep, &cq->fid, FI_TRANSMIT | FI_RECV) && !fi_enable(ep) &&
                !fi_mr_reg(domain, region, LARGE, FI_REMOTE_WRITE | FI_WRITE, 0, 1, 0, &mr, NULL) &&
                !fi_getname(&ep->fid, mine.name, &size),
            "open");
    mine.key = fi_mr_key(mr);
    mine.base = info->domain_attr->mr_mode & FI_MR_VIRT_ADDR ? (uintptr_t)region : 0;
    pair_swap(&mine, &theirs, sizeof mine);
    require(fi_av_insert(av, theirs.name, 1, &peer, 0, NULL) == 1, "fi_av_insert");
    for (int i = 0; i < SLOTS; i++)
        require(!fi_recv(ep, slots[i], SLOT, NULL, FI_ADDR_UNSPEC, slots[i]), "fi_recv");
    if (rank == 0)
        printf("# %s, libfabric %u.%u\n", info->fabric_attr->prov_name, FI_MAJOR(fi_version()), FI_MINOR(fi_version()));
}

int main(int argc, char **argv)
{
    require(argc == 2, "usage: fabric PROVIDER;");
    long scale = strcmp(argv[1], "shm") ? 1 : 10;
    pair_fork();
    memset(region, 1, LARGE);
    open_endpoint(argv[1]);

    report("latency_8B", median_step(pingpong, 4000 * scale) / 2 * 1e6, "us");
    report("rate_8B", WINDOW / median_step(stream, 150 * scale) / 1e6, "M/s");
    report("packed_rate_8B", WINDOW / median_step(packed_stream, 3000 * scale) / 1e6, "M/s");
    for (int i = 0; i < 1000; i++)
        poll_cq();
    if (rank == 0) {
        report("put_flush_8B", median_step(small_write, 3000 * scale) * 1e6, "us");
        report("put_bandwidth_1MiB", LARGE / median_step(large_write, 200) / 1e9, "GB/s");
    }
    pingpong();
    pair_swap(&mine, &theirs, sizeof mine);
    return fi_close(&ep->fid) != 0;
}
