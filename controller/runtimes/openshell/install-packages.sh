#!/bin/sh
# Usage: install-packages.sh apt|pip|npm NAME...
# Runs as root while an image is built. What pip and npm install lies in folders of its own, so it replaces nothing of the agent's.
set -eu
manager=$1
shift
root=${SANDKEEPER_GUEST_ROOT:-}
own=$root/usr/local/lib/sandkeeper
# A sandbox looks for programs here, whatever the image's PATH is.
export PATH="$root/usr/local/bin:$root/usr/bin:$PATH" DEBIAN_FRONTEND=noninteractive
umask 022
work=$(mktemp -d)
trap 'rm -rf "$work" "$root"/var/lib/apt/lists/*' EXIT
cd "$work"

refuse() {
  echo "Cannot build the image: packages.$manager: $1" >&2
  exit 1
}

# Runs a command, and keeps its output for `reason`.
logged() {
  status=0
  "$@" >log 2>&1 || status=$?
  cat log
  return $status
}

reason() { { grep -E '^(E: |ERROR: |npm (error|ERR!) )' log || tail -n 1 log; } | head -n 2 | tr '\n' ' ' | cut -c 1-400; }

# If the list fails, its packages are tried one by one, to name the one at fault.
install() {
  logged "with_$manager" "$@" && return
  together=$(reason)
  [ $# -gt 1 ] || refuse "could not install $1: $together"
  for name; do logged "with_$manager" "$name" || refuse "could not install $name: $(reason)"; done
  refuse "could not install $* together: $together"
}

# A program that the image has already stays.
link_programs() {
  for program in "$1"/*; do
    name=${program##*/}
    case $name in python* | [Aa]ctivate*) continue ;; esac
    [ ! -x "$program" ] || command -v "$name" >/dev/null || ln -s "$program" "$root/usr/local/bin/"
  done
}

update_apt() {
  command -v apt-get >/dev/null || refuse "$1"
  logged apt-get update || refuse "could not read the image's package sources: $(reason)"
}

# Without Pattern-Only, apt takes an unknown name with a "." or a "+" for a regular expression.
with_apt() { apt-get install --yes --no-install-recommends --no-remove -o APT::Cmd::Pattern-Only=true -- "$@"; }
with_pip() { "$own/python/bin/python" -m pip install --no-cache-dir --constraint installed -- "$@"; }
with_npm() { npm install --prefix "$own/node" --no-audit --no-fund -- "$@"; }

add_apt() {
  update_apt 'the image has no apt-get'
  install "$@"
}

add_pip() {
  if ! python3 -c 'import ensurepip' 2>/dev/null; then
    update_apt 'the image has no python3 with its venv module, and no apt-get to install that'
    logged with_apt ca-certificates python3 python3-venv || refuse "could not install python3-venv: $(reason)"
  fi
  python3 -m venv --system-site-packages "$own/python"
  export PIP_DISABLE_PIP_VERSION_CHECK=1
  # What python3 has already is found first, so another version of it is refused rather than ignored.
  python3 -c '
from importlib.metadata import distributions
versions = {each.metadata["Name"].lower(): each.version for each in reversed(list(distributions())) if each.metadata["Name"]}
for name in versions.keys() - {"pip", "setuptools", "wheel"}: print(f"{name}==={versions[name]}")' >installed
  install "$@"
  link_programs "$own/python/bin"

  # python3, and an agent's own environment under /opt, look here last. Compiled modules fit one version of Python only.
  for python in python3 "$root"/opt/*/bin/python "$root"/opt/*/.venv/bin/python; do
    command -v "$python" >/dev/null || continue
    "$python" - "$own/python" <<'PYTHON'
import os, site, sys
added = "%s/lib/python%d.%d/site-packages" % (sys.argv[1], *sys.version_info[:2])
if os.path.isdir(added):
    folder = site.getsitepackages()[0]
    os.makedirs(folder, exist_ok=True)
    with open(folder + "/sandkeeper.pth", "w") as file:
        print("import site; site.addsitedir(%r)" % added, file=file)
PYTHON
  done
}

add_npm() {
  command -v npm >/dev/null || refuse 'the image has no npm. Add npm to packages.apt.'
  mkdir -p "$own/node"
  install "$@"
  npm cache clean --force
  link_programs "$own/node/node_modules/.bin"
  # From any folder, both require and import look here last.
  [ ! -d "$root/node_modules" ] || [ -L "$root/node_modules" ] || refuse 'the image has a /node_modules of its own'
  ln -sfn "$own/node/node_modules" "$root/node_modules"
}

"add_$manager" "$@"
