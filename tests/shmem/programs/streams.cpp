// PE 1 exits globally while C++ streams on both PEs hold output.
#include <iostream>
#include <shmem.h>

static struct Global {
    ~Global() { std::cout << "destroyed\n"; }
} global;

int main()
{
    std::ios::sync_with_stdio(false);
    shmem_init();
    std::cout << "PE " << shmem_my_pe() << " has written\n";
    shmem_barrier_all();
    if (shmem_my_pe() == 1)
        shmem_global_exit(0);
    shmem_barrier_all();
    return 1;
}
