#!/usr/bin/env bash
# Runs the live tests against real OpenShell, in network and mount namespaces of their own.
set -euo pipefail
cd "$(dirname "$0")/../.."

refuse() {
  echo "The live tests cannot run: $1. See docs/testing.md." >&2
  exit 1
}

require_programs() {
  for program; do
    [ -x "${SANDKEEPER_LIVE_BIN:-/nonexistent}/$program" ] ||
      refuse "set SANDKEEPER_LIVE_BIN to a directory of OpenShell's programs, with $program"
  done
}

require_programs openshell openshell-gateway openshell-sandbox
[[ $("$SANDKEEPER_LIVE_BIN/openshell" --version) == *' 0.0.'* ]] ||
  require_programs openshell-driver-docker openshell-supervisor
[ -f "${SANDKEEPER_LIVE_HERMES_IMAGE:-}" ] ||
  refuse "set SANDKEEPER_LIVE_HERMES_IMAGE to a file from: docker save nousresearch/hermes-agent:v1.0.8"
case ${SANDKEEPER_LIVE_PROVIDERS_V2:-false} in
  true | false) ;;
  *) refuse "set SANDKEEPER_LIVE_PROVIDERS_V2 to true or false" ;;
esac
[ "$(id -u)" = 0 ] || refuse "they need root, to start a container engine"
case ${SANDKEEPER_LIVE_ENGINE:-docker} in
  docker) engine=(dockerd docker) ;;
  podman)
    engine=(podman crun runc)
    ! grep -qx '0::/' /proc/self/cgroup ||
      refuse "in the root cgroup, Podman would move the host's other processes to /init; start them in a cgroup of their own"
    ;;
  *) refuse "set SANDKEEPER_LIVE_ENGINE to docker or podman" ;;
esac
for program in "${engine[@]}" pgrep ip iptables debootstrap ssh unshare python3.11 micromamba; do
  command -v "$program" >/dev/null || refuse "install $program"
done

SANDKEEPER_LIVE_BIN=$(realpath "$SANDKEEPER_LIVE_BIN")
export SANDKEEPER_LIVE_BIN
export SANDKEEPER_LIVE_CACHE=${SANDKEEPER_LIVE_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/sandkeeper-live}
mkdir -p "$SANDKEEPER_LIVE_CACHE"
bash test/live/bases.sh "$SANDKEEPER_LIVE_CACHE"

export SANDKEEPER_LIVE_NAMESPACE=1
exec unshare --net --mount bash -c 'ip link set lo up && exec npx vitest run "$@"' - "$@"
