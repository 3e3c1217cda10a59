/* A stand-in for libcuda.so.1, with as much of the driver's interface as Open MPI 4.1 and 5.0 call.
 *
 * Device memory is a range that allows no access, so whoever touches it with the CPU crashes. Its bytes lie in a second
 * range, which only the copying calls use. */
#include <stdbool.h>
#include <stddef.h>
#include <string.h>
#include <sys/mman.h>

enum { SUCCESS = 0, INVALID_VALUE = 1, OUT_OF_MEMORY = 2 };
enum { ATTRIBUTE_CONTEXT = 1, ATTRIBUTE_MEMORY_TYPE = 2, MEMORY_TYPE_DEVICE = 2 };
enum { CAPACITY = 64 << 20 };

static char *device, contents[CAPACITY], context;
static size_t used;

static bool is_device(const char *address)
{
    return device && address >= device && address < device + CAPACITY;
}

int cuMemAlloc_v2(void **address, size_t size)
{
    if (!device)
        device = mmap(NULL, CAPACITY, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (device == MAP_FAILED || size > CAPACITY - used)
        return OUT_OF_MEMORY;
    *address = device + used;
    used += size;
    return SUCCESS;
}

int cuMemcpy(char *to, const char *from, size_t size)
{
    memmove(is_device(to) ? contents + (to - device) : to, is_device(from) ? contents + (from - device) : from, size);
    return SUCCESS;
}

int cuMemcpyAsync(char *to, const char *from, size_t size, void *stream)
{
    (void)stream;
    return cuMemcpy(to, from, size);
}

int cuPointerGetAttribute(void *value, int attribute, const char *address)
{
    if (is_device(address) && attribute == ATTRIBUTE_MEMORY_TYPE)
        *(int *)value = MEMORY_TYPE_DEVICE;
    else if (is_device(address) && attribute == ATTRIBUTE_CONTEXT)
        *(void **)value = &context;
    else
        return INVALID_VALUE;
    return SUCCESS;
}

/* Unlike the call above, this one succeeds for any address, and Open MPI has cleared the values. */
int cuPointerGetAttributes(unsigned count, const int *attributes, void **values, const char *address)
{
    for (unsigned i = 0; i < count; i++)
        cuPointerGetAttribute(values[i], attributes[i], address);
    return SUCCESS;
}

int cuMemGetAddressRange_v2(void **base, size_t *size, const char *address)
{
    *base = device;
    *size = CAPACITY;
    return is_device(address) ? SUCCESS : INVALID_VALUE;
}

int cuCtxGetCurrent(void **current)
{
    *current = &context;
    return SUCCESS;
}

/* The other calls do nothing. Each either has no result that Open MPI looks at, or may fail. */
#define RETURNS(status, name) \
    int name(void)            \
    {                         \
        return status;        \
    }

// clang-format off
RETURNS(SUCCESS, cuCtxGetDevice) RETURNS(SUCCESS, cuCtxPopCurrent_v2) RETURNS(SUCCESS, cuCtxPushCurrent_v2)
RETURNS(SUCCESS, cuCtxSetCurrent) RETURNS(SUCCESS, cuEventCreate) RETURNS(SUCCESS, cuEventDestroy_v2)
RETURNS(SUCCESS, cuEventQuery) RETURNS(SUCCESS, cuEventRecord) RETURNS(SUCCESS, cuEventSynchronize)
RETURNS(SUCCESS, cuMemFree_v2) RETURNS(SUCCESS, cuMemHostRegister_v2) RETURNS(SUCCESS, cuMemHostUnregister)
RETURNS(SUCCESS, cuPointerSetAttribute) RETURNS(SUCCESS, cuStreamCreate) RETURNS(SUCCESS, cuStreamDestroy_v2)
RETURNS(SUCCESS, cuStreamSynchronize) RETURNS(SUCCESS, cuStreamWaitEvent)
RETURNS(INVALID_VALUE, cuDeviceCanAccessPeer) RETURNS(INVALID_VALUE, cuDeviceGet)
RETURNS(INVALID_VALUE, cuDeviceGetAttribute) RETURNS(INVALID_VALUE, cuDeviceGetCount)
RETURNS(INVALID_VALUE, cuDeviceGetPCIBusId) RETURNS(INVALID_VALUE, cuDevicePrimaryCtxGetState)
RETURNS(INVALID_VALUE, cuDevicePrimaryCtxRetain) RETURNS(INVALID_VALUE, cuIpcCloseMemHandle)
RETURNS(INVALID_VALUE, cuIpcGetEventHandle) RETURNS(INVALID_VALUE, cuIpcGetMemHandle)
RETURNS(INVALID_VALUE, cuIpcOpenEventHandle) RETURNS(INVALID_VALUE, cuIpcOpenMemHandle)
RETURNS(INVALID_VALUE, cuIpcOpenMemHandle_v2) RETURNS(INVALID_VALUE, cuMemGetAccess)
RETURNS(INVALID_VALUE, cuMemGetAllocationPropertiesFromHandle) RETURNS(INVALID_VALUE, cuMemPoolGetAccess)
RETURNS(INVALID_VALUE, cuMemRelease) RETURNS(INVALID_VALUE, cuMemRetainAllocationHandle)
    // clang-format on
