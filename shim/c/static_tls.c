// Under LD_AUDIT the loader sizes static thread-local storage before it has seen the program's
// libraries, so theirs must fit in the reserve. vramprof raises that a little. It cannot be
// generous, since the reserve comes out of every thread's stack. A program that needs more, as
// sanitizers do, is started again with enough before any of its code has run.
#include "elf.h"

// What the reserve holds unless it is set, and in a loader where it cannot be.
enum { USUAL_RESERVE = 512, FIXED_RESERVE = 1664 };

enum { DF_STATIC_TLS = 0x10 };

// These are the variables that a file wants in static storage and that another file defines.
// Nothing in the defining file shows that. A program uses its libraries' variables in this way.
enum { MAX_IMPORTS = 256 };
static const char *imports[MAX_IMPORTS];
static u64 import_count;

// Notes the imports among some relocations. Returns whether any is for the file's own storage.
// The loader puts a TLSDESC variable in the reserve while there is room, and others then lack it.
static int scan_relocations(const struct link_map *file, u64 table_tag, u64 size_tag, u64 first) {
    const struct relocation *relocations = dynamic_table(file, table_tag);
    const struct symbol *symbols = dynamic_table(file, DT_SYMTAB);
    const char *names = dynamic_table(file, DT_STRTAB);
    u64 count = relocations ? dynamic_value(file, size_tag) / sizeof *relocations : 0;
    int uses_own = 0;
    for (u64 i = first; i < count; i++) {
        if (relocations[i].type != R_TLS_OFFSET && relocations[i].type != R_TLS_DESCRIPTOR)
            continue;
        const struct symbol *symbol = &symbols[relocations[i].symbol];
        if (!relocations[i].symbol || symbol->section)
            uses_own = 1;
        else if (import_count++ < MAX_IMPORTS)
            imports[import_count - 1] = names + symbol->name;
    }
    return uses_own;
}

static int scan_file(const struct link_map *file) {
    // Most relocations only add the bias. Those come first, and the file says how many there are.
    int in_data = scan_relocations(file, DT_RELA, DT_RELASZ, dynamic_value(file, DT_RELACOUNT));
    return scan_relocations(file, DT_JMPREL, DT_PLTRELSZ, 0) || in_data;
}

static int may_define_an_import(const struct link_map *library) {
    if (import_count > MAX_IMPORTS)
        return 1;
    for (u64 i = 0; i < import_count; i++) {
        if (defines_symbol(library, imports[i]))
            return 1;
    }
    return 0;
}

#define VARIABLE "GLIBC_TUNABLES="
#define TUNABLE_NAME "glibc.rtld.optional_static_tls"
#define TUNABLE TUNABLE_NAME "="

// The loader takes a number as C writes it.
static u64 number_at(const char *text) {
    u64 number = 0, base = text[0] != '0' ? 10 : (text[1] | ' ') == 'x' ? 16 : 8;
    for (text += base == 16 ? 2 : 0;; text++) {
        char letter = *text | ' ';
        u64 digit = letter >= 'a' ? letter - 'a' + 10 : *text <= '9' ? *text - '0' : 16;
        if (digit >= base)
            return number;
        number = number * base + digit;
    }
}

// The last setting counts.
static u64 reserve_in(const char *settings) {
    u64 reserve = USUAL_RESERVE;
    for (; *settings; settings++) {
        const char *value = after_prefix(settings, TUNABLE);
        if (value)
            reserve = number_at(value);
    }
    return reserve;
}

static char *append(char *to, const char *text) {
    u64 length = text_length(text);
    return (char *)memcpy(to, text, length + 1) + length;
}

static void append_number(char *to, u64 number) {
    char digits[24] = "", *first = digits + sizeof digits - 1;
    do
        *--first = '0' + number % 10;
    while (number /= 10);
    append(to, first);
}

// Each restart loads the libraries again, so the reserve grows by a share and not by a fixed step.
static void restart_with_room(const char *old_settings, u64 needed) {
    char settings[text_length(old_settings) + sizeof ":" TUNABLE + 24];
    append_number(append(append(settings, old_settings), ":" TUNABLE), needed + needed / 4 + PAGE);
    restart(old_settings, settings);
}

// The tunable came with glibc 2.32, and distributions have added it to some earlier ones.
static int loader_has_tunable(void) {
    u64 bias = loader_bias(), count;
    const struct segment *segment = segments_of(bias, &count);
    for (u64 i = 0; i < count; i++, segment++) {
        const char *text = (const char *)(bias + segment->address);
        const u64 length = sizeof TUNABLE_NAME - 1;
        for (u64 at = 0; segment->type == PT_LOAD && at + length <= segment->file_size; at++) {
            if (!memcmp(text + at, TUNABLE_NAME, length))
                return 1;
        }
    }
    return count == 0;
}

static u64 size_of(const struct segment *tls) {
    return tls ? tls->memory_size + tls->alignment : 0;
}

static void reserve_room_for(const struct segment *tls) {
    static u64 needed;
    if (!needed)
        needed = size_of(tls_segment_of((u64)__ehdr_start));
    const char *settings = find_variable(VARIABLE);
    if (!settings)
        settings = VARIABLE;
    int had_room = needed <= FIXED_RESERVE;
    needed += size_of(tls);
    if (had_room && needed > FIXED_RESERVE && !loader_has_tunable())
        restart_unobserved();
    else if (needed > reserve_in(settings))
        restart_with_room(settings, needed);
}

// The C library's malloc hides that of any library that is loaded after it.
static int replaces_malloc(const struct link_map *library) {
    static int has_c_library;
    has_c_library = has_c_library || defines_symbol(library, "gnu_get_libc_version");
    return !has_c_library && defines_symbol(library, "malloc");
}

void account_for_static_tls(const struct link_map *file) {
    int uses_own = scan_file(file);
    const struct segment *tls = tls_segment_of(file->bias);
    // The program has no name here, and its storage was counted before the shim was loaded.
    if (!tls || !file->name || !*file->name)
        return;
    int is_allocator = replaces_malloc(file);
    int is_required = dynamic_value(file, DT_FLAGS) & DF_STATIC_TLS || may_define_an_import(file);
    if (is_required && tls->alignment > STATIC_TLS_ALIGNMENT)
        restart_unobserved();
    else if (is_required || uses_own)
        reserve_room_for(tls);
    // Any other storage comes from malloc, so a malloc that uses its own would call itself forever.
    else if (is_allocator)
        restart_unobserved();
}
