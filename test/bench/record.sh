#!/usr/bin/env bash
# Stands in for `openshell` on PATH, and adds each call with its input and its files to the script in RECORDING.
set -euo pipefail
input=$(mktemp -p "$RECORDING")
cat >"$input"

words=()
for word in "$@"; do
  if [[ $word == /* && -f $word ]]; then
    copy=$(mktemp -d -p "$RECORDING")/${word##*/}
    cp "$word" "$copy"
    word=$copy
  fi
  words+=("$word")
done
echo "openshell ${words[*]@Q} <${input@Q} >/dev/null 2>&1" >>"$RECORDING/calls.sh"
exec "$SANDKEEPER_LIVE_BIN/openshell" "$@" <"$input"
