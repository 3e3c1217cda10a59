/* The program's buffers that the library cannot take as they lie: those with gaps, and those in a GPU's memory.
 * Open MPI's convertor recognises and copies both. */
#include "buffers.h"

#include <ompi/datatype/ompi_datatype.h>
#include <ompi/proc/proc.h>

bool devices_exist;

#if OMPI_MAJOR_VERSION >= 5
#include <opal/mca/accelerator/base/base.h>

enum { DEVICE_FLAGS = CONVERTOR_ACCELERATOR };

void devices_open(void)
{
    devices_exist = strcmp(opal_accelerator_base_selected_component.base_version.mca_component_name, "null") != 0;
}

void devices_close(void)
{
}
#else
#include <dlfcn.h>
#include <opal/mca/installdirs/installdirs.h>
#include <opal/runtime/opal_params.h>

enum { DEVICE_FLAGS = CONVERTOR_CUDA | CONVERTOR_CUDA_UNIFIED };

static void (*stop_cuda)(void);

/* 4.1's CUDA support is a library of its own, unless Open MPI was built with its components inside. */
static void *find_cuda_support(void)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/libmca_common_cuda.so.40", opal_install_dirs.libdir);
    void *library = dlopen(path, RTLD_NOW);
    return library ? library : dlopen("libopen-pal.so.40", RTLD_NOW | RTLD_NOLOAD);
}

/* 4.1's convertor takes every buffer for the host's until a transport has started the CUDA support, as btl/tcp does. */
void devices_open(void)
{
    if (!opal_cuda_support)
        return;
    void *library = find_cuda_support();
    int (*start_cuda)(void) = library ? dlsym(library, "mca_common_cuda_stage_one_init") : NULL;
    if (start_cuda) {
        stop_cuda = dlsym(library, "mca_common_cuda_fini");
        start_cuda();
    } else {
        SAY(SAY_ERRORS, "Open MPI's CUDA support was not found in %s", opal_install_dirs.libdir);
    }
    /* Open MPI turns its support off where there is no driver. */
    devices_exist = opal_cuda_support;
}

void devices_close(void)
{
    if (stop_cuda)
        stop_cuda();
    stop_cuda = NULL;
}
#endif

void convertor_open(opal_convertor_t *convertor, const opal_datatype_t *type, size_t count, const void *buffer,
                    bool is_source)
{
    OBJ_CONSTRUCT(convertor, opal_convertor_t);
    if (is_source)
        opal_convertor_copy_and_prepare_for_send(ompi_mpi_local_convertor, type, count, buffer, 0, convertor);
    else
        opal_convertor_copy_and_prepare_for_recv(ompi_mpi_local_convertor, type, count, buffer, 0, convertor);
}

bool devices_ask(const void *address)
{
    opal_convertor_t convertor;
    convertor_open(&convertor, &opal_datatype_uint1, 1, address, true);
    bool is_device = convertor.flags & DEVICE_FLAGS;
    OBJ_DESTRUCT(&convertor);
    return is_device;
}

void buffer_pack(const opal_datatype_t *type, size_t count, const void *buffer, struct iovec packed)
{
    opal_convertor_t convertor;
    convertor_open(&convertor, type, count, buffer, true);
    opal_convertor_pack(&convertor, &packed, &(uint32_t){1}, &(size_t){packed.iov_len});
    OBJ_DESTRUCT(&convertor);
}

void buffer_unpack(const opal_datatype_t *type, size_t count, void *buffer, struct iovec packed)
{
    opal_convertor_t convertor;
    convertor_open(&convertor, type, count, buffer, false);
    opal_convertor_unpack(&convertor, &packed, &(uint32_t){1}, &(size_t){packed.iov_len});
    OBJ_DESTRUCT(&convertor);
}

static size_t pack_elements(struct gaps *gaps, char *to, size_t room)
{
    opal_convertor_pack(&gaps->convertor, &(struct iovec){to, room}, &(uint32_t){1}, &room);
    return room;
}

static void pack(struct btl_packer *packer, size_t offset, void *to, size_t size)
{
    struct gaps *gaps = (struct gaps *)packer;
    (void)offset;
    for (size_t done = 0, step = 1; done < size && step; done += step) {
        if (gaps->carry_start == gaps->carry_end && (step = pack_elements(gaps, (char *)to + done, size - done)))
            continue;
        if (gaps->carry_start == gaps->carry_end) {
            gaps->carry_start = 0;
            gaps->carry_end = pack_elements(gaps, gaps->carry, sizeof gaps->carry);
        }
        step = gaps->carry_end - gaps->carry_start < size - done ? gaps->carry_end - gaps->carry_start : size - done;
        memcpy((char *)to + done, gaps->carry + gaps->carry_start, step);
        gaps->carry_start += step;
    }
}

static void unpack(struct btl_packer *packer, size_t offset, const void *from, size_t size)
{
    (void)offset;
    opal_convertor_unpack(&((struct gaps *)packer)->convertor, &(struct iovec){(void *)from, size}, &(uint32_t){1},
                          &size);
}

bool gaps_open(struct gaps *gaps, const opal_datatype_t *type, size_t count, void *buffer, bool is_source)
{
    gaps->packer = (struct btl_packer){count * type->size, pack, unpack};
    gaps->carry_start = gaps->carry_end = 0;
    convertor_open(&gaps->convertor, type, count, buffer, is_source);
    if (!(gaps->convertor.flags & DEVICE_FLAGS))
        return true;
    gaps_close(gaps);
    return false;
}

void gaps_close(struct gaps *gaps)
{
    OBJ_DESTRUCT(&gaps->convertor);
}
