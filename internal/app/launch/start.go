package launch

// // Go tries the linker's options on an empty program, which has no __wrap_main.
// #cgo LDFLAGS: -Wl,--wrap=main -Wl,--unresolved-symbols=ignore-in-object-files
// #include <stdlib.h>
// static const char *users_cpus(void) { return getenv("GOMAXPROCS"); }
import "C"

import "os"

// start.c may have given Go a GOMAXPROCS of our own. The command must get the
// user's, which the C library still has.
func init() {
	if value := C.users_cpus(); value != nil {
		_ = os.Setenv("GOMAXPROCS", C.GoString(value))
	} else {
		_ = os.Unsetenv("GOMAXPROCS")
	}
}
