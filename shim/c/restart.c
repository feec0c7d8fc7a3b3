// Starting the program again, with other settings for the loader, before any of its code has run.
#include "shim.h"

// The loader hides its own name and options from argv if it was run as the command.
static u64 read_command_line(char *text, u64 size) {
    long fd = SYSTEM(openat, AT_FDCWD, "/proc/self/cmdline", O_RDONLY | O_CLOEXEC), got;
    u64 length = 0;
    while ((got = SYSTEM(pread64, fd, text + length, size - length, length)) > 0)
        length += got;
    SYSTEM(close, fd);
    return got == 0 ? length : 0;
}

void restart(const char *removed_variable, char *added_variable) {
    enum { LONGEST_COMMAND_LINE = 8 << 20 };
    char path[PAGE] = "";
    long text = SYSTEM(mmap, 0, LONGEST_COMMAND_LINE, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (text < 0 || READ_LINK("/proc/self/exe", path, sizeof path - 1) < 0)
        return;
    char *start = (char *)text, *end = start + read_command_line(start, LONGEST_COMMAND_LINE);
    u64 words = 0, variables = 0;
    for (char *word = start; word < end; word += text_length(word) + 1)
        words++;
    while (initial_envp[variables])
        variables++;

    char *argv[words + 1], *envp[variables + 2], **next = argv;
    for (char *word = start; word < end; word += text_length(word) + 1)
        *next++ = word;
    *next = 0;
    next = envp;
    for (u64 i = 0; i < variables; i++) {
        if (initial_envp[i] != removed_variable)
            *next++ = initial_envp[i];
    }
    next[0] = added_variable;
    next[1] = 0;
    if (words)
        SYSTEM(execve, path, argv, envp);
}

// The shim is a file with this name or, if no folder could hold it, a descriptor of vramprof's.
static int is_shim(const char *path, const char *end) {
    for (const char *at = path; at < end; at++) {
        if (after_prefix(at, "vramprof-shim-"))
            return 1;
    }
    return after_prefix(path, "/proc/") != 0;
}

#define VARIABLE "LD_AUDIT="

void restart_unobserved(void) {
    const char *old = find_variable(VARIABLE);
    if (!old)
        return;
    // The user's own auditors stay in the list.
    char list[text_length(old) + 2], *const first = list + sizeof VARIABLE - 1, *next = first;
    memcpy(list, old, first - list);
    int has_shim = 0;
    for (const char *path = old + (first - list), *end; *path; path = *end ? end + 1 : end) {
        for (end = path; *end && *end != ':';)
            end++;
        if (is_shim(path, end)) {
            has_shim = 1;
        } else if (end > path) {
            next = (char *)memcpy(next, path, end - path) + (end - path);
            *next++ = ':';
        }
    }
    next[-1] = 0;

    const struct connection *self = connection();
    if (self)
        ask(&(struct request){.kind = REQUEST_LEAVE, .ring = self->number});
    // A shim under another name would stay in the list, and the restarts would never end.
    restart(old, has_shim && next > first ? list : 0);
}
