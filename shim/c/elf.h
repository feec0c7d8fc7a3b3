// Reading a program or a library that the loader has mapped but not yet relocated.
#pragma once

#include "shim.h"

#pragma GCC visibility push(hidden)

struct segment {
    u32 type, flags;
    u64 offset, address, physical_address, file_size, memory_size, alignment;
};

struct dynamic {
    u64 tag, value;
};

// The start of the loader's struct link_map, which is the public part.
struct link_map {
    u64 bias;
    const char *name;
    const struct dynamic *dynamic;
};

struct symbol {
    u32 name;
    u8 info, other;
    u16 section; // 0 if another file defines the symbol
    u64 value, size;
};

struct relocation {
    u64 address;
    u32 type, symbol;
    u64 addend;
};

enum { PT_LOAD = 1, PT_TLS = 7, PF_W = 2 };
enum {
    DT_PLTRELSZ = 2,
    DT_HASH = 4,
    DT_STRTAB = 5,
    DT_SYMTAB = 6,
    DT_RELA = 7,
    DT_RELASZ = 8,
    DT_JMPREL = 23,
    DT_FLAGS = 30,
    DT_GNU_HASH = 0x6ffffef5,
    DT_RELACOUNT = 0x6ffffff9,
};

// The linker defines these for the shim itself.
extern const char __ehdr_start[];
extern const struct dynamic _DYNAMIC[];

u64 loader_bias(void);
const struct segment *segments_of(u64 bias, u64 *count); // count is 0 if no header is at the bias
const struct segment *tls_segment_of(u64 bias);          // null if none is found

// These two give 0 if the file has no entry with the tag.
u64 dynamic_value(const struct link_map *file, u64 tag);
const void *dynamic_table(const struct link_map *file, u64 tag);

int defines_symbol(const struct link_map *file, const char *name);

#pragma GCC visibility pop
