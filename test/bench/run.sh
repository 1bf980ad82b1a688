#!/usr/bin/env bash
# Runs the benchmarks: the live ones too where SANDKEEPER_LIVE_BIN is set. Arguments go to vitest, such as -t start.
set -euo pipefail
cd "$(dirname "$0")/../.."

[ -x /usr/bin/time ] || { echo "The benchmarks need GNU time, in /usr/bin/time." >&2 && exit 1; }
export SANDKEEPER_BENCH=1
npx vitest run --disable-console-intercept "$@"
if [ -n "${SANDKEEPER_LIVE_BIN:-}" ]; then
  bash test/live/run.sh --disable-console-intercept "$@"
else
  echo "SANDKEEPER_LIVE_BIN is not set, so the live benchmarks are left out." >&2
fi
