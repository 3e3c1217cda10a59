/* Buffers in a GPU's memory, under an Open MPI that is aware of CUDA. cuda/driver.c stands in for the GPU. */
#include "win.h"
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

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

static void open_driver(void)
{
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    REQUIRE(driver, "%s", dlerror());
    cuda.allocate = dlsym(driver, "cuMemAlloc_v2");
    cuda.copy = dlsym(driver, "cuMemcpy");
}

void test_devices(void)
{
    open_driver();
    for (int i = 0; i < SIZES; i++) {
        exchange(protocol_sizes[i], MPI_Isend);
        exchange(protocol_sizes[i], MPI_Issend);
        put_and_get(protocol_sizes[i]);
    }
    refuse_to_expose();
}

/* The exclusive or leaves what the origin has, since the window starts empty. */
static void update_from_device(const struct window *window, int size, enum epoch epoch)
{
    const struct ring *ring = &window->ring;
    MPI_Aint place = window->starts[ring->right];
    char *first = filled_on_device(size, 1), *second = filled_on_device(size, 2), *old = filled_on_device(size, -1);
    char *got = filled_on_device(size, -1), *word = filled_on_device(8, -1);
    MPI_Request request;
    memset(window->memory, 0, window->size);
    epoch_begin(window, epoch);
    MPI_Accumulate(first, size, MPI_BYTE, ring->right, place, size, MPI_BYTE, MPI_BXOR, window->win);
    MPI_Compare_and_swap(first, second, word, MPI_INT64_T, ring->right, place, window->win);
    MPI_Get_accumulate(second, size, MPI_BYTE, old, size, MPI_BYTE, ring->right, place, size, MPI_BYTE, MPI_REPLACE,
                       window->win);
    epoch_end(window, epoch);
    require_on_device("MPI_Compare_and_swap", word, 8, 1);
    require_on_device("MPI_Get_accumulate", old, size, 1);
    REQUIRE(is_filled(window->memory, size, 2), "accumulates of %d bytes from the device went wrong", size);

    epoch_begin(window, BY_LOCK);
    MPI_Rget(got, size, MPI_BYTE, ring->right, place, size, MPI_BYTE, window->win, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    require_on_device("MPI_Rget", got, size, 2);
    MPI_Put(first, size, MPI_BYTE, ring->right, place, size, MPI_BYTE, window->win);
    epoch_end(window, BY_LOCK);
    REQUIRE(is_filled(window->memory, size, 1), "a put of %d bytes from the device went wrong", size);
}

static void use_device_buffers(const struct window *window)
{
    for (int i = 0; i < SIZES; i++)
        update_from_device(window, protocol_sizes[i], (i + window->flavor) % EPOCHS);
}

void test_win_devices(void)
{
    open_driver();
    on_each_flavor(world, LARGE, use_device_buffers);
}
