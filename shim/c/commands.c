// The commands that a waiting thread runs for vramprof, which so needs no right to debug it.
#include "shim.h"

static long copy_out(u64 address, u64 size, u8 *data) {
    u64 done = 0;
    while (done < size && done < SLOT_DATA_BYTES && page_is_readable(address + done)) {
        u64 chunk = PAGE - (address + done) % PAGE;
        chunk = chunk < size - done ? chunk : size - done;
        chunk = chunk < SLOT_DATA_BYTES - done ? chunk : SLOT_DATA_BYTES - done;
        memcpy(data + done, (const void *)(address + done), chunk);
        done += chunk;
    }
    return done;
}

enum { ANY_ACCESS = PROT_READ | PROT_WRITE | PROT_EXEC };

static long allocate_near(u64 code, u64 size) {
    const u64 reach = STUB_REACH, step = 1 << 20;
    // Only below: above a program lies the room for its heap.
    for (u64 distance = step; distance < reach && distance < code; distance += step) {
        long got = SYSTEM(mmap, (code - distance) & -PAGE, size, PROT_READ | PROT_EXEC,
                          MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (got < 0 || (u64)got + reach - code < 2 * reach)
            return got;
        SYSTEM(munmap, got, size);
    }
    return -ENOMEM;
}

// The memory stays executable throughout. Where making code is forbidden, it is then the first
// step that fails, and not the last one, which would leave the library unable to run.
static long write_code(u64 address, const u8 *code, u64 size, int protection) {
    u64 start = address & -PAGE, length = address + size - start;
    long result = SYSTEM(mprotect, start, length, ANY_ACCESS);
    if (result == 0) {
        memcpy((void *)address, code, size);
        FLUSH_CODE(address, size);
        SYSTEM(mprotect, start, length, protection);
    }
    return result;
}

static long apply_patch(const struct patch *patch, int protection) {
    u8 live[PATCH_BYTES];
    if (patch->size > PATCH_BYTES || copy_out(patch->address, patch->size, live) != patch->size ||
        memcmp(live, patch->expected, patch->size))
        return PATCH_MISMATCH;
    return write_code(patch->address, patch->replacement, patch->size, protection);
}

long run_command(enum command command, const u64 *arguments, u8 *data) {
    struct patch *patches = (struct patch *)data;
    switch (command) {
    case COMMAND_READ:
        return copy_out(arguments[0], arguments[1], data);
    case COMMAND_DIRECTORY:
        return SYSTEM(getcwd, data, SLOT_DATA_BYTES);
    case COMMAND_ALLOCATE:
        return allocate_near(arguments[0], arguments[1]);
    case COMMAND_WRITE:
        return write_code(arguments[0], data, arguments[1], PROT_READ | PROT_EXEC);
    case COMMAND_PATCH:
        for (u64 i = 0; i < arguments[0] && i < SLOT_DATA_BYTES / sizeof *patches; i++)
            patches[i].result = apply_patch(&patches[i], arguments[1]);
        return 0;
    }
    return -EINVAL;
}
