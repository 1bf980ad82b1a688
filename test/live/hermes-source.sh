#!/usr/bin/env bash
# Fills the Debian tree $1 with a stand-in for a release of Hermes that comes as source, and with all that installs it
# offline. It is PyPI's source distribution of $2, with a lock file and a tag, in the repository /srv/hermes.
set -euo pipefail
root=$1 version=$2 extras=$3
source=$root/srv/hermes
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

python3.11 -m pip download --quiet --no-deps --no-binary hermes-agent --dest "$work" "hermes-agent==$version"
python3.11 -m pip download --quiet --dest "$root/wheels" uv 'setuptools<83'
python3.11 -m pip install --quiet --target "$work/uv" "$root"/wheels/uv-*.whl
mkdir -p "$source/web"
tar -xzf "$work"/hermes_agent-*.tar.gz -C "$source" --strip-components 1 --no-same-owner

# uv gets its Pythons from GitHub. This catalogue gives it conda-forge's instead.
micromamba create --quiet -y -p "$work/python" -c conda-forge 'python=3.13'
tar -C "$work" -czf "$root/srv/python.tar.gz" python
"$work/python/bin/python3" - >"$root/srv/pythons.json" <<'PYTHON'
import json, platform, sys
numbers = dict(zip(['major', 'minor', 'patch'], sys.version_info))
where = {'arch': {'family': platform.machine()}, 'os': 'linux', 'libc': 'gnu', 'url': 'file:///srv/python.tar.gz'}
print(json.dumps({'cpython': {'name': 'cpython', **numbers, **where}}))
PYTHON

cd "$source"
# The distribution holds only the built dashboard, so the stand-in's build puts that in its place.
mv hermes_cli/web_dist web/built
echo '{ "name": "hermes", "workspaces": ["web"] }' >package.json
echo '{ "name": "web", "scripts": { "build": "cp -r built ../hermes_cli/web_dist" } }' >web/package.json
npm install --package-lock-only --no-audit

IFS=, read -ra extras <<<"$extras"
"$work/uv/bin/uv" export --quiet --no-cache --system-certs --no-dev --no-emit-project --python "$work/python/bin/python3" \
  "${extras[@]/#/--extra=}" >"$work/locked.txt"
"$work/python/bin/python3" -m pip download --quiet --no-deps --dest "$root/wheels" -r "$work/locked.txt"
sed -i -E 's|url = "https://[^"]*/|url = "file:///wheels/|' uv.lock
mkdir -p "$root/etc/uv"
printf 'no-index = true\nfind-links = ["/wheels"]\n' >"$root/etc/uv/uv.toml"

git init --quiet
git add --force .
git -c user.name=test -c user.email=test@example.com commit --quiet -m "Hermes $version"
git tag v2026.7.20
