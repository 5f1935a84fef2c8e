#!/bin/sh
# Runs its arguments with the image's compiled kernels.
set -eu

if [ -n "$KERNEL_CPU" ]; then
  export NUMBA_CPU_NAME="$KERNEL_CPU" NUMBA_CPU_FEATURES=""
fi

# Another CPU compiles again, so it needs a writable copy. --update keeps what an earlier start on
# this volume compiled.
if [ -d /opt/rankone/kernels ]; then
  cp --recursive --update --no-preserve=mode /opt/rankone/kernels/. "$RANKONE_CACHE_DIR"
fi

exec "$@"
