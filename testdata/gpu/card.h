// Asking NVML about the GPU that a probe of the driver uses.
#ifndef CARD_H
#define CARD_H

#include "../programs/scenario.h"

#include <cuda.h>
#include <nvml.h>

enum { MAX_PROCESSES = 1024, NOT_LISTED = -1 };

static nvmlDevice_t card;

static inline double in_mib(long bytes) {
    return (double)bytes / MIB;
}

static inline long free_on_card(void) {
    nvmlMemory_t memory;
    CHECK(nvmlDeviceGetMemoryInfo(card, &memory));
    return memory.free;
}

// Returns NVML's figure for this process, or NOT_LISTED. A hidden figure is all ones, which is -1.
static inline long own_figure(unsigned *count) {
    static nvmlProcessInfo_t processes[MAX_PROCESSES];
    *count = MAX_PROCESSES;
    if (nvmlDeviceGetComputeRunningProcesses_v3(card, count, processes) != NVML_SUCCESS)
        *count = 0;
    for (unsigned i = 0; i < *count; i++) {
        if (processes[i].pid == (unsigned)getpid())
            return processes[i].usedGpuMemory;
    }
    return NOT_LISTED;
}

// CUDA and NVML number the devices differently, so the UUID connects them.
static inline void find_card(CUdevice device) {
    CUuuid uuid;
    CHECK(cuDeviceGetUuid(&uuid, device));
    char text[64] = "GPU", *end = text + 3;
    for (int i = 0; i < 16; i++) {
        int starts_group = i == 0 || i == 4 || i == 6 || i == 8 || i == 10;
        end += sprintf(end, starts_group ? "-%02x" : "%02x", (unsigned char)uuid.bytes[i]);
    }
    CHECK(nvmlDeviceGetHandleByUUID(text, &card));
}

#endif
