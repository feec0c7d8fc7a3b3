// Getting a ring from vramprof, after exec and after fork. No descriptor stays open, since
// programs close or reuse those that they do not know.
#include "shim.h"

struct header *header;
const struct cache *rules;
int cuda_has_started;

// VRAMPROF_SHIM is the token, and then a path that leads to the shared file. It is copied, since
// programs overwrite their environment to set a title.
static char address[128];
#define TOKEN address
#define PATH (address + TOKEN_BYTES)

enum { UNTRIED, CONNECTING, CONNECTED, FAILED };

// The kernel zeroes this page in a forked child, however the fork was made.
static struct connection *current;
static int wiped_on_fork;
static struct connection inherited;

void *map(u64 size, int protection, int flags, int fd, u64 offset) {
    long result = SYSTEM(mmap, 0, size, protection, flags, fd, offset);
    return result < 0 ? 0 : (void *)result;
}

void remember_channel(void) {
    const char *variable = find_variable("VRAMPROF_SHIM=");
    const char *value = variable ? after_prefix(variable, "VRAMPROF_SHIM=") : "";
    u64 length = text_length(value);
    if (length <= TOKEN_BYTES || length >= sizeof address)
        return;
    memcpy(address, value, length);
    current = map(PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    wiped_on_fork = current && SYSTEM(madvise, current, PAGE, MADV_WIPEONFORK) == 0;
}

// The path is in /proc, which another PID namespace or user does not share. vramprof also hands
// the file out on a socket. That comes second, because seccomp filters often forbid sockets.
static long receive_channel(void) {
    struct {
        u16 family;
        char abstract, name[TOKEN_BYTES];
    } __attribute__((packed)) peer = {.family = AF_UNIX};
    struct {
        u64 length;
        int level, type, fd;
    } control = {.fd = -1};
    char byte;
    u64 buffer[] = {(u64)&byte, 1};
    struct {
        u64 name, name_length, *buffers, buffer_count, control, control_length, flags;
    } message = {0, 0, buffer, 1, (u64)&control, sizeof control, 0};

    memcpy(peer.name, TOKEN, TOKEN_BYTES);
    long socket = SYSTEM(socket, AF_UNIX, SOCK_STREAM | O_CLOEXEC);
    if (socket < 0)
        return socket;
    const u64 limit[] = {SILENCE_LIMIT_SECONDS, 0};
    SYSTEM(setsockopt, socket, SOL_SOCKET, SO_SNDTIMEO, limit, sizeof limit);
    SYSTEM(setsockopt, socket, SOL_SOCKET, SO_RCVTIMEO, limit, sizeof limit);
    // With signals blocked, these calls are interrupted only if the process is stopped.
    u64 mask = block_signals();
    long result;
    do
        result = SYSTEM(connect, socket, &peer, sizeof peer);
    while (result == -EINTR);
    if (result == 0) {
        do
            result = SYSTEM(recvmsg, socket, &message, MSG_CMSG_CLOEXEC);
        while (result == -EINTR);
    }
    restore_signals(mask);
    SYSTEM(close, socket);
    return control.fd;
}

// Once vramprof has ended, its PID and descriptor may have been reused, so the token is checked.
static long checked(long fd) {
    char token[TOKEN_BYTES];
    if (fd < 0 || (SYSTEM(pread64, fd, token, sizeof token, 0) == sizeof token &&
                   !memcmp(token, TOKEN, sizeof token)))
        return fd;
    SYSTEM(close, fd);
    return -1;
}

static int map_shared_parts(int fd) {
    if (!rules)
        rules = map(RINGS_OFFSET - RULES_OFFSET, PROT_READ, MAP_SHARED, fd, RULES_OFFSET);
    if (rules && !header) {
        header = map(sizeof *header, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
        // This kind of lock belongs to the open file, which the mapping keeps open.
        lock_byte(fd, F_OFD_SETLK, F_RDLCK, PRESENCE_BYTE);
    }
    return header != 0;
}

static int get_ring(struct connection *self, int fd) {
    struct request request = {.kind = REQUEST_CONNECT,
                              .channel = fd,
                              .arguments = {inherited.pid, thread_id(), (u64)hook_entry,
                                            (u64)&sample_filter,
                                            (u64)&bytes_to_sample - thread_pointer()}};
    if (!ask(&request) || !request.arguments[0])
        return 0; // vramprof knows why
    self->number = request.arguments[0];
    self->pid = request.arguments[1];
    self->own_pid = SYSTEM(getpid, 0);
    self->ring = map(sizeof(struct ring), PROT_READ | PROT_WRITE, MAP_SHARED, fd,
                     RINGS_OFFSET + (self->number - 1) * sizeof(struct ring));
    if (!self->ring)
        STORE(header->obstacles[OBSTACLE_MEMORY], 1);
    return self->ring != 0;
}

static long open_channel(void) {
    long fd = checked(SYSTEM(openat, AT_FDCWD, PATH, O_RDWR | O_CLOEXEC | O_NOCTTY | O_NONBLOCK));
    return fd >= 0 ? fd : checked(receive_channel());
}

void ask_without_ring(struct request *request) {
    if (vramprof_is_gone())
        return;
    request->channel = open_channel();
    ask(request);
    if (request->channel >= 0)
        SYSTEM(close, request->channel);
}

static int connect_process(struct connection *self) {
    // This is a forked child if CUDA has started, and CUDA then refuses it.
    if (cuda_has_started || (header && vramprof_is_gone()))
        return 0;
    long fd = open_channel();
    int connected = fd >= 0 && map_shared_parts(fd) && get_ring(self, fd);
    if (fd >= 0)
        SYSTEM(close, fd);
    if (connected)
        inherited = *self;
    else if (header && fd < 0)
        STORE(header->obstacles[fd == -EMFILE || fd == -ENFILE ? OBSTACLE_DESCRIPTORS
                                                               : OBSTACLE_UNKNOWN],
              1);
    return connected;
}

const struct connection *connection(void) {
    struct connection *self = current;
    if (!self)
        return 0;
    if (!wiped_on_fork) {
        u32 pid = SYSTEM(getpid, 0), known = LOAD(self->own_pid);
        if (pid != known && COMPARE_AND_SWAP(self->own_pid, known, pid))
            STORE(self->state, UNTRIED);
    }
    while (LOAD(self->state) < CONNECTED) {
        // A handler that called CUDA would wait for its own thread.
        u64 mask = block_signals();
        if (COMPARE_AND_SWAP(self->state, UNTRIED, CONNECTING))
            STORE(self->state, connect_process(self) ? CONNECTED : FAILED);
        else
            futex_wait(&self->state, CONNECTING);
        restore_signals(mask);
    }
    return self->state == CONNECTED && !vramprof_is_gone() ? self : 0;
}

u32 own_ring(void) {
    struct connection *self = current;
    int is_ours = self && LOAD(self->state) == CONNECTED && self->own_pid == SYSTEM(getpid, 0);
    return is_ours && !vramprof_is_gone() ? self->number : 0;
}
