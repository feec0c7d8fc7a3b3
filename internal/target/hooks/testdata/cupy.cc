// The shape of CuPy's pool as Cython writes it, for Python objects with a header of HEADER bytes.

#include <cstddef>

struct _object {
    long words[8];
};
struct __pyx_obj_4cupy_4cuda_6memory_PooledMemory;
struct __pyx_obj_4cupy_4cuda_6memory_SingleDeviceMemoryPool;

#define FUNCTION __attribute__((used)) static long

FUNCTION __pyx_getprop_4cupy_4cuda_6memory_10BaseMemory_ptr(_object *self, void *) {
    return self->words[HEADER / sizeof(long)];
}

FUNCTION __pyx_getprop_4cupy_4cuda_6memory_13MemoryPointer_ptr(_object *self, void *) {
    return self->words[HEADER / sizeof(long) + 1];
}

FUNCTION
__pyx_f_4cupy_4cuda_6memory_12PooledMemory_free(__pyx_obj_4cupy_4cuda_6memory_PooledMemory *, int) {
    return 0;
}

FUNCTION __pyx_f_4cupy_4cuda_6memory_22SingleDeviceMemoryPool__malloc(
    __pyx_obj_4cupy_4cuda_6memory_SingleDeviceMemoryPool *, size_t size) {
    return size;
}
