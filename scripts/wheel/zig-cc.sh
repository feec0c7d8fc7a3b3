#!/bin/sh
# The C compiler of the wheel's build. It gives Go's options to $ZIG, in the form that Zig accepts.
set -eu

for option; do
    shift
    case $option in
    -Wl,--wrap=*) set -- "$@" "-Wl,-wrap,${option#*=}" ;;
    # Zig cannot leave symbols unresolved, so $WEAK_NVML declares NVML's functions as weak. Any
    # other function that glibc 2.17 lacks is then an error, as it should be.
    -Wl,--unresolved-symbols=*) ;;
    *) set -- "$@" "$option" ;;
    esac
done

# NVML is loaded with dlopen, so its functions must be bound lazily, at their first call.
# Without -O2, Zig would add its checks for undefined behavior, and build their runtime.
exec "$ZIG" cc -target x86_64-linux-gnu.2.17 -O2 -include "$WEAK_NVML" -Wl,-z,lazy "$@"
