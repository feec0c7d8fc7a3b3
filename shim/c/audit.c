// The loader's side of the shim. LD_AUDIT makes the loader call these, with each library mapped
// and none of its code run yet.
#include "elf.h"

char **initial_argv, **initial_envp;
u64 main_thread, loader_code;

__attribute__((constructor)) static void start(int argc, char **argv, char **envp) {
    (void)argc;
    initial_argv = argv;
    initial_envp = envp;
    main_thread = thread_pointer();
    remember_channel();
}

EXPORT unsigned la_version(unsigned offered) {
    (void)offered;
    loader_code = (u64)__builtin_return_address(0);
    return 1;
}

// While the loader loads an auditor that follows this one, it reports on that auditor's namespace.
// The program's cookie tells those reports from the ones about the program.
static const u64 *program_cookie;
static int started;

// The addresses of the libraries that have come since vramprof was last told.
static const u64 NO_ADDRESS = -1;
static u64 first_added = NO_ADDRESS, last_added;

EXPORT unsigned la_objopen(const struct link_map *library, long namespace, u64 *cookie) {
    u64 last = (u64)library->dynamic, first = library->bias < last ? library->bias : 0;
    first_added = first < first_added ? first : first_added;
    last_added = last > last_added ? last : last_added;
    if (!started && namespace == 0) {
        if (!program_cookie)
            program_cookie = cookie;
        account_for_static_tls(library);
        make_room_in_tls_tables(library);
    }
    return 0; // no interest in how its symbols bind
}

EXPORT void la_activity(u64 *cookie, unsigned activity) {
    enum { LA_ACT_CONSISTENT, LA_ACT_ADD, LA_ACT_DELETE };
    // The loader does not say when it has finished emptying a namespace. The same libraries may
    // then come back at the same addresses, and nothing in the mappings shows it.
    static int deleting, deleted, unannounced;
    if (!started && cookie != program_cookie)
        return;
    unannounced |= deleting && activity != LA_ACT_CONSISTENT;
    deleting = activity == LA_ACT_DELETE;
    deleted |= deleting;
    if (activity != LA_ACT_CONSISTENT)
        return;
    int is_first = !started;
    started = 1;
    const struct connection *self = connection();
    // Connecting has shown vramprof the first libraries.
    if (self && !is_first)
        ask(&(struct request){.kind = REQUEST_LOADED,
                              .ring = self->number,
                              .arguments = {unannounced, first_added, deleted ? 0 : last_added}});
    first_added = NO_ADDRESS;
    last_added = deleted = unannounced = 0;
}
