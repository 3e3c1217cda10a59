/* Buffers in a GPU's memory, under an Open MPI that is aware of CUDA. cuda/driver.c stands in for the GPU. */
#include "cases.h"
#include <dlfcn.h>
#include <stdlib.h>

static struct {
    int (*allocate)(void *address, size_t size);
    int (*copy)(void *to, const void *from, size_t size);
} cuda;

static char *on_device(const void *bytes, size_t size)
{
    char *memory = NULL;
    REQUIRE(cuda.allocate(&memory, size) == 0, "no device memory for %zu bytes", size);
    cuda.copy(memory, bytes, size);
    return memory;
}

static char *filled_on_device(size_t size, int seed)
{
    char *bytes = filled(size, seed), *memory = on_device(bytes, size);
    free(bytes);
    return memory;
}

static void require_on_device(const char *call, const char *memory, size_t size, int seed)
{
    char *bytes = allocate(size);
    cuda.copy(bytes, memory, size);
    REQUIRE(is_filled(bytes, size, seed), "%s left wrong bytes among %zu on the device", call, size);
    free(bytes);
}

static void exchange(int size, request_send send)
{
    char *host = filled(size, world.rank), *sent = on_device(host, size), *received = filled_on_device(size, -1);
    MPI_Request request;
    send(sent, size, MPI_BYTE, world.right, 0, world.comm, &request);
    MPI_Recv(received, size, MPI_BYTE, world.left, 0, world.comm, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    require_on_device("MPI_Recv", received, size, world.left);

    send(sent, size, MPI_BYTE, world.right, 0, world.comm, &request);
    receive_filled(size, world.left, world.left, 0, world.comm);
    MPI_Wait(&request, MPI_STATUS_IGNORE);

    MPI_Irecv(sent, size, MPI_BYTE, world.left, 0, world.comm, &request);
    MPI_Send(host, size, MPI_BYTE, world.right, 0, world.comm);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    require_on_device("MPI_Irecv", sent, size, world.left);
    free(host);
}

static void put_and_get(int size)
{
    char *exposed = allocate(size), *sent = filled_on_device(size, world.rank), *fetched = filled_on_device(size, -1);
    MPI_Win window;
    MPI_Win_create(exposed, size, 1, MPI_INFO_NULL, world.comm, &window);
    MPI_Win_fence(0, window);
    MPI_Put(sent, size, MPI_BYTE, world.right, 0, size, MPI_BYTE, window);
    MPI_Win_fence(0, window);
    REQUIRE(is_filled(exposed, size, world.left), "a put of %d bytes from the device went wrong", size);
    MPI_Get(fetched, size, MPI_BYTE, world.right, 0, size, MPI_BYTE, window);
    MPI_Win_fence(0, window);
    require_on_device("MPI_Get", fetched, size, world.rank);
    MPI_Win_free(&window);
    free(exposed);
}

static void refuse_to_expose(void)
{
    MPI_Win window;
    MPI_Win_create_dynamic(MPI_INFO_NULL, world.comm, &window);
    MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
    REQUIRE(MPI_Win_attach(window, filled_on_device(LARGE, 0), LARGE) != MPI_SUCCESS, "device memory was attached");
    MPI_Win_free(&window);
}

void test_devices(void)
{
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    REQUIRE(driver, "%s", dlerror());
    cuda.allocate = dlsym(driver, "cuMemAlloc_v2");
    cuda.copy = dlsym(driver, "cuMemcpy");
    for (int i = 0; i < SIZES; i++) {
        exchange(protocol_sizes[i], MPI_Isend);
        exchange(protocol_sizes[i], MPI_Issend);
        put_and_get(protocol_sizes[i]);
    }
    refuse_to_expose();
}
