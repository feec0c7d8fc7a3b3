// The shape of TensorFlow's allocator: its names, who calls whom, and its count of bytes in use.

#include <cstdint>
#include <string_view>

#ifndef IN_USE_AT
#define IN_USE_AT 0x5b8
#endif

#ifdef INLINED
#define TRACE(word, pointer) (traced = pointer)
#else
#define TRACE(word, pointer) AddTraceMe(word, pointer, 0, 0)
#endif

#define FUNCTION __attribute__((noinline))

namespace tsl {

static const void *volatile traced;

struct BFCAllocator {
    char before[IN_USE_AT];
    int64_t bytes_in_use;

    FUNCTION void AddTraceMe(std::string_view word, const void *pointer, int64_t, int64_t);
    FUNCTION void AddTraceMe(std::string_view word, const void *pointer);
    FUNCTION void *FindChunkPtr(int bin, size_t rounded, size_t size, uint64_t freed_before);
    FUNCTION void *AllocateRawInternal(size_t size);
    FUNCTION void MarkFree(size_t size);
    FUNCTION void DeallocateRawInternal(void *pointer);
};

void BFCAllocator::AddTraceMe(std::string_view, const void *pointer, int64_t, int64_t) {
    traced = pointer;
}

void BFCAllocator::AddTraceMe(std::string_view word [[maybe_unused]], const void *pointer) {
    TRACE(word, pointer);
    traced = nullptr;
}

void *BFCAllocator::FindChunkPtr(int, size_t rounded, size_t, uint64_t) {
    bytes_in_use += rounded;
    return before;
}

void *BFCAllocator::AllocateRawInternal(size_t size) {
    void *pointer = FindChunkPtr(0, size, size, 0);
    AddTraceMe("MemoryAllocation", pointer);
    return pointer;
}

void BFCAllocator::MarkFree(size_t size) {
    bytes_in_use -= size;
}

void BFCAllocator::DeallocateRawInternal(void *pointer) {
    MarkFree(1);
    TRACE("MemoryDeallocation", pointer);
}

} // namespace tsl
