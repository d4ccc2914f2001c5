#!/bin/sh
# Run a command with the kernels that were compiled into the image.
set -eu

# numba files its code under the processor's name, so the image's would seldom be a node's. All
# processors with AVX2 share this one. On any other, numba compiles what it does not find.
if ld.so --help 2>/dev/null | grep -q 'x86-64-v3 (supported'; then
    export NUMBA_CPU_NAME="${NUMBA_CPU_NAME-x86-64-v3}" NUMBA_CPU_FEATURES="${NUMBA_CPU_FEATURES-}"
fi

# numba reads only a cache that it can write. A copy that is cut short must not pass for one.
compiled="$(dirname "$0")/kernels"
if [ -d "$compiled" ] && [ ! -e "$NUMBA_CACHE_DIR" ] && copy="$(mktemp -d "$NUMBA_CACHE_DIR.XXXXXX")"; then
    cp -RT --no-preserve=mode "$compiled" "$copy" && mv -T "$copy" "$NUMBA_CACHE_DIR" || rm -rf "$copy"
fi
exec "$@"
