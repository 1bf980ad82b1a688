#!/usr/bin/env bash
# Prepares an offline stand-in for the base image that the agents' Dockerfiles name.
# It is Debian with this machine's Node and a cache of the agents' packages, since the lab reaches no registry.
set -euo pipefail
cache=$1
agents=$(dirname "$0")/../../agents
exec 3>"$cache/bases.lock"
flock 3

argument() { sed -n "s/^ARG $2=//p" "$agents/catalog/$1/Dockerfile"; }

# Whether $1 is in the cache, and was made from $2.
current() { [ -e "$cache/$1" ] && [ "$(cat "$cache/$1.inputs" 2>/dev/null)" = "$2" ]; }

keep() {
  rm -rf "${cache:?}/$1"
  mv "$cache/$1.new" "$cache/$1"
  echo "$2" >"$cache/$1.inputs"
}

packages=python3,python3-venv,iproute2,nftables,ca-certificates,curl,procps,libatomic1
if ! current debian "$packages"; then
  rm -rf "$cache/debian.new"
  debootstrap --variant=minbase --include="$packages" bookworm "$cache/debian.new"
  keep debian "$packages"
fi

node=$(readlink -f "$(command -v node)")
root=$cache/root

create_root() {
  rm -rf "$root"
  cp -a "$cache/debian" "$root"
  cp "$node" "$root/usr/local/bin/node"
  mkdir -p "$root/usr/local/lib/node_modules"
  cp -a "$(dirname "$(readlink -f "$(command -v npm)")")/.." "$root/usr/local/lib/node_modules/npm"
  for program in npm npx; do ln -s "../lib/node_modules/npm/bin/$program-cli.js" "$root/usr/local/bin/$program"; done
}

archive_root() {
  rm -rf "$root"/var/cache/apt/archives/*.deb "$root"/var/lib/apt/lists/*
  : >"$root/etc/apt/sources.list"
  tar -C "$root" -cf "$cache/$1.new" .
  rm -rf "$root"
  keep "$1" "$2"
}

hermes="hermes-agent[$(argument hermes EXTRAS)]==$(argument hermes VERSION)"
openclaw="openclaw@$(argument openclaw VERSION)"
plugins=$(argument openclaw PLUGINS)

inputs="$packages $("$node" --version) $hermes $openclaw $plugins"
if ! current node-base.tar "$inputs"; then
  create_root
  python3.11 -m pip wheel --quiet --wheel-dir "$root/wheels" "$hermes"
  (
    # Only the cache that this fills is kept.
    export npm_config_cache=$root/npm-cache
    npm install --global --prefix "$root/trial" "$openclaw"
    sh "$agents/catalog/openclaw/add-plugins.sh" "$root/trial" "$plugins"
    rm -rf "$root/trial"
  )
  archive_root node-base.tar "$inputs"
fi

inputs="$packages $("$node" --version) $hermes"
if ! current hermes-source-base.tar "$inputs"; then
  create_root
  chroot "$root" sh -c 'apt-get update -qq && apt-get install -y -qq --no-install-recommends git'
  bash "$(dirname "$0")/hermes-source.sh" "$root" "$(argument hermes VERSION)" "$(argument hermes EXTRAS)"
  archive_root hermes-source-base.tar "$inputs"
fi
