// glibc has two tables with a slot for each module, which is a file with thread-local storage:
// the list of modules, and each thread's vector of their blocks (the DTV). Under LD_AUDIT the
// loader sizes both before it has seen the program's libraries, and it cannot grow them safely
// while the program starts:
//
// - It grows the vector with its own early allocator, and later gives that memory to realloc,
//   which aborts. This is glibc's bug 32412. Old versions write past the vector's end instead.
// - It can add to the list only in rising order, but adds the first libraries in another order,
//   and so fails an assertion.
//
// The shim therefore replaces the tables with larger ones before they are full. Their layout is
// private to glibc, so it is checked first. If it is not as expected, nothing is written, and a
// program with many modules is started again without the shim.
#include "elf.h"

struct module_list {
    u64 length;
    struct module_list *next;
    struct module {
        u64 generation;
        const struct link_map *file;
    } modules[];
};

// Slot -1 of a vector holds the highest module number that fits, and slot 0 holds a generation.
struct slot {
    u64 value, owner;
};

enum {
    // glibc gives the vector this many free slots, and the list a few less than LIST_SURPLUS.
    VECTOR_SURPLUS = 14,
    LIST_SURPLUS = 64,
    // This many libraries fit without help, and leave some slots for other auditors.
    ALWAYS_FITTING = 8,
    // A table that the loader made at the start is far shorter than this.
    PLAUSIBLE_LENGTH = 1024,
    // The loader keeps its pointer to the list at most this many words before that to the vector.
    FARTHEST_FIELD = 16,
};

// The loader's variables. It never frees the first list, or the vector that it knows as the first.
static struct module_list **first_list;
static struct slot **first_vector;

static struct slot **own_vector(void) {
    return (struct slot **)(thread_pointer() + DTV_OFFSET);
}

static int is_readable(const void *start, u64 size) {
    u64 address = (u64)start;
    if (address % sizeof(u64) || address + size < address)
        return 0;
    for (u64 page = address & -PAGE; page < address + size; page += PAGE) {
        if (!page_is_readable(page))
            return 0;
    }
    return 1;
}

static int is_vector(const struct slot *vector) {
    if (!is_readable(vector - 1, sizeof *vector))
        return 0;
    u64 length = vector[-1].value;
    return length >= VECTOR_SURPLUS && length < PLAUSIBLE_LENGTH &&
           is_readable(vector, (length + 1) * sizeof *vector);
}

// The shim is a module too, so the true list names it.
static int is_module_list(const struct module_list *list) {
    if (!is_readable(list, sizeof *list) || list->next || list->length >= PLAUSIBLE_LENGTH ||
        !is_readable(list->modules, list->length * sizeof *list->modules))
        return 0;
    int has_shim = 0;
    for (u64 i = 0; i < list->length; i++) {
        const struct link_map *file = list->modules[i].file;
        if (file && !is_readable(file, sizeof *file))
            return 0;
        has_shim |= file && file->bias == (u64)__ehdr_start && file->dynamic == _DYNAMIC;
    }
    return has_shim;
}

// Returns the word of the loader's data that has this value, or null unless exactly one has it.
static void **find_in_loader(const void *value) {
    u64 bias = loader_bias(), count, matches = 0;
    void **found = 0;
    const struct segment *segment = segments_of(bias, &count);
    for (u64 i = 0; i < count; i++, segment++) {
        if (segment->type != PT_LOAD || !(segment->flags & PF_W))
            continue;
        void **words = (void **)((bias + segment->address) & -sizeof *words);
        for (u64 at = FARTHEST_FIELD; at < segment->memory_size / sizeof *words; at++) {
            if (words[at] == value) {
                found = &words[at];
                matches++;
            }
        }
    }
    return matches == 1 ? found : 0;
}

// The variables are found by their values, because their offsets differ between builds of glibc.
static int find_tables(void) {
    void **vector_field = is_vector(*own_vector()) ? find_in_loader(*own_vector()) : 0;
    for (int distance = 1; vector_field && distance <= FARTHEST_FIELD; distance++) {
        if (is_module_list(vector_field[-distance])) {
            first_list = (struct module_list **)(vector_field - distance);
            first_vector = (struct slot **)vector_field;
            return 1;
        }
    }
    return 0;
}

static u64 highest_module_in(const struct module_list *list) {
    u64 number = list->length - 1;
    while (!list->modules[number].file)
        number--;
    return number;
}

// The old tables are left where they are, as the loader leaves its first vector.
static int replace_tables(u64 length) {
    const struct module_list *old_list = *first_list;
    const struct slot *old_vector = *own_vector();
    if (length < old_list->length || length < old_vector[-1].value)
        length = old_list->length + old_vector[-1].value;
    u64 list_size = sizeof *old_list + length * sizeof *old_list->modules;
    long memory = SYSTEM(mmap, 0, list_size + (length + 2) * sizeof *old_vector,
                         PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory < 0)
        return 0;
    struct module_list *list = (void *)memory;
    struct slot *vector = (struct slot *)(memory + list_size) + 1;
    memcpy(list->modules, old_list->modules, old_list->length * sizeof *list->modules);
    memcpy(vector, old_vector, (old_vector[-1].value + 1) * sizeof *vector);
    list->length = vector[-1].value = length;
    *first_list = list;
    *first_vector = *own_vector() = vector;
    return 1;
}

// A file whose headers cannot be found counts as a module.
static int may_be_module(const struct link_map *file) {
    u64 count;
    return !segments_of(file->bias, &count) || tls_segment_of(file->bias);
}

void make_room_in_tls_tables(const struct link_map *file) {
    // `modules` is at least the highest number that the loader has given out. At `limit`, the
    // shim must act.
    static u64 modules, limit;
    if (!limit && find_tables()) {
        modules = highest_module_in(*first_list);
        limit = (*first_vector)[-1].value;
        if (limit > (*first_list)->length)
            limit = (*first_list)->length;
    } else if (!limit) {
        limit = ALWAYS_FITTING + 1;
    }
    if (!may_be_module(file) || ++modules < limit)
        return;
    // The program then has as many free slots for dlopen as it has without an auditor, or more.
    limit = 2 * modules;
    if (!first_list || !replace_tables(limit + LIST_SURPLUS))
        restart_unobserved();
}
