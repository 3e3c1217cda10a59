#include "rig.h"
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

struct rig rig;
static void (*rig_body)(void);

struct fid_mr *rig_register(void *address, size_t size, uint64_t access)
{
    static uint64_t key;
    struct fid_mr *mr;
    MUST(fi_mr_reg(rig.domain, address, size, access, 0, ++key, 0, &mr, NULL));
    if (rig.info->domain_attr->mr_mode & FI_MR_ENDPOINT) {
        MUST(fi_mr_bind(mr, &rig.ep->fid, 0));
        MUST(fi_mr_enable(mr));
    }
    return mr;
}

void rig_load(void)
{
    void *shim = dlopen(SHELL(0, "printf %%s \"$BUILD/tests/shim.so\""), RTLD_NOW);
    CHECK_THAT(shim, "%s", dlerror());
    rig.getinfo = dlsym(shim, "fi_getinfo");
    rig.open_fabric = dlsym(shim, "fi_fabric");
    rig.count = dlsym(shim, "shim_count");
    rig.open_objects = dlsym(shim, "shim_open_objects");

    rig.hints = fi_allocinfo();
    rig.hints->caps = FI_MSG | FI_RMA;
    rig.hints->ep_attr->type = FI_EP_RDM;
    setenv("FI_PSM2_CONN_TIMEOUT", "300", 0);
    setenv("FI_PSM3_CONN_TIMEOUT", "300", 0);
    rig.hints->mode = FI_CONTEXT | FI_CONTEXT2;
    rig.hints->domain_attr->name = strdup("lo");
    rig.hints->domain_attr->mr_mode = FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_ENDPOINT;
}

static void open_rig(void)
{
    rig_load();
    MUST(rig.getinfo(FI_VERSION(1, 17), NULL, NULL, 0, rig.hints, &rig.info));
    while (shim_is("efa") && strcmp(rig.info->fabric_attr->name, "efa") != 0)
        rig.info = rig.info->next;
    MUST(rig.open_fabric(rig.info->fabric_attr, &rig.fabric, NULL));
    MUST(fi_domain(rig.fabric, rig.info, &rig.domain, NULL));
    MUST(fi_av_open(rig.domain, &(struct fi_av_attr){.type = FI_AV_TABLE}, &rig.av, NULL));
    MUST(fi_cq_open(rig.domain, &(struct fi_cq_attr){.format = FI_CQ_FORMAT_MSG}, &rig.cq, NULL));
    MUST(fi_endpoint(rig.domain, rig.info, &rig.ep, NULL));
    MUST(fi_ep_bind(rig.ep, &rig.av->fid, 0));
    MUST(fi_ep_bind(rig.ep, &rig.cq->fid, FI_TRANSMIT | FI_RECV));
    MUST(fi_enable(rig.ep));

    char name[FI_NAME_MAX];
    MUST(fi_getname(&rig.ep->fid, name, &(size_t){sizeof name}));
    CHECK_EQ(fi_av_insert(rig.av, name, 1, &rig.self, 0, NULL), 1);
    rig.mr = rig_register(rig.memory, sizeof rig.memory, RIG_ACCESS);
    rig.desc = fi_mr_desc(rig.mr);
    rig_body();
}

void rig_choose(const char *profile, enum temper temper)
{
    /* libfabric is slow to start, so let it do that once, before the forks. */
    struct fi_info *all = NULL;
    fi_getinfo(FI_VERSION(1, 17), NULL, NULL, 0, NULL, &all);
    fi_freeinfo(all);
    setenv("SHIM_PROFILE", profile, 1);
    setenv("SHIM_CALM", temper == CALM ? "1" : "0", 1);
}

void with_rig(const char *profile, enum temper temper, void (*body)(void), const void *data)
{
    rig_choose(profile, temper);
    rig_body = body;
    RUN_RANKS(open_rig, BARE_PROCESS, .data = data);
}

ssize_t rig_write(const void *source, size_t size, uint64_t address, uint64_t key)
{
    struct fi_msg_rma message = {.msg_iov = &(struct iovec){(void *)source, size},
                                 .desc = &rig.desc,
                                 .iov_count = 1,
                                 .addr = rig.self,
                                 .rma_iov = &(struct fi_rma_iov){address, size, key},
                                 .rma_iov_count = 1,
                                 .context = rig.contexts};
    return fi_writemsg(rig.ep, &message, FI_COMPLETION | FI_DELIVERY_COMPLETE);
}

struct fi_cq_err_entry rig_wait(void)
{
    struct fi_cq_msg_entry entry;
    ssize_t count;
    QUIETLY_UNTIL((count = fi_cq_read(rig.cq, &entry, 1)) != -FI_EAGAIN);
    if (count == 1)
        return (struct fi_cq_err_entry){.op_context = entry.op_context, .flags = entry.flags, .len = entry.len};
    struct fi_cq_err_entry error = {0};
    CHECK_EQ(fi_cq_readerr(rig.cq, &error, 0), 1);
    return error;
}
