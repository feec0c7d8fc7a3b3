// Uses CUDA after giving up system calls, or the right to make code.
#include "../programs/driver.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

static void allow_only(const int *calls, size_t count, unsigned otherwise) {
    struct sock_filter filter[128], *next = filter;
    *next++ =
        (struct sock_filter)BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr));
    for (size_t i = 0; i < count; i++) {
        *next++ = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, calls[i], 0, 1);
        *next++ = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    }
    *next++ = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, otherwise);
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){next - filter, filter}));
}

#define MEMORY_AND_FILES                                                                           \
    SYS_brk, SYS_mmap, SYS_munmap, SYS_mprotect, SYS_openat, SYS_read, SYS_write, SYS_close,       \
        SYS_newfstatat, SYS_fstat, SYS_getrandom, SYS_getpid, SYS_exit_group
// No program can start a thread without the first two.
#define THREADS SYS_futex, SYS_rt_sigprocmask, SYS_madvise, SYS_set_robust_list, SYS_rseq
#define PROGRAMS                                                                                   \
    SYS_execve, SYS_access, SYS_pread64, SYS_fcntl, SYS_arch_prctl, SYS_set_tid_address,           \
        SYS_prlimit64, SYS_getcwd, SYS_readlink, SYS_memfd_create

static FRAME void allocate(void) {
    static CUdeviceptr off_the_stack;
    take_linear(0, MIB);
    CHECK(cuMemAlloc_v2(&off_the_stack, 2 * MIB));
    took(0, "linear", 2 * MIB);
}

SCENARIO(kills_the_rest) {
    static const int calls[] = {MEMORY_AND_FILES, THREADS};
    use_primary(0);
    allow_only(calls, COUNT(calls), SECCOMP_RET_KILL_PROCESS);
    allocate();
}

// Here the shim can neither sleep nor test a page.
SCENARIO(refuses_the_rest) {
    static const int calls[] = {MEMORY_AND_FILES};
    use_primary(0);
    allow_only(calls, COUNT(calls), SECCOMP_RET_ERRNO | EPERM);
    allocate();
}

// Arguments: a command, which starts under the filter.
SCENARIO(inherits) {
    static const int calls[] = {MEMORY_AND_FILES, THREADS, PROGRAMS};
    allow_only(calls, COUNT(calls), SECCOMP_RET_KILL_PROCESS);
    CHECK(execv(arguments[0], arguments));
}

// Arguments: a command, which may not make any memory executable.
SCENARIO(denies_code) {
    enum { SET_MDWE = 65, REFUSE_EXEC_GAIN = 1 };
    if (prctl(SET_MDWE, REFUSE_EXEC_GAIN, 0, 0, 0) != 0)
        exit(STATUS_UNSUPPORTED);
    CHECK(execvp(arguments[0], arguments));
}

int main(int argc, char **argv) {
    static const struct scenario table[] = {ROW(kills_the_rest), ROW(refuses_the_rest),
                                            ROW(inherits), ROW(denies_code)};
    (void)argc;
    return run_scenario(table, COUNT(table), argv);
}
