/* Binding to the cores on which the calling thread may run. A binding that fails is left undone. */
#pragma once

struct cores {
    struct hwloc_topology *topology;
    int count; /* 0 if hwloc cannot tell */
};

struct cores cores_find(void);
void cores_free(struct cores *cores);

/* Binds the calling thread to the cores from `first` up to, but without, `end`. */
void cores_bind(const struct cores *cores, int first, int end);

/* Binds the calling thread to core `index`, wrapping around. */
void tool_pin(int index);
