#!/usr/bin/env bash
# What a careful operator's script does, one sandbox after another: `create` or `check`, then the names.
set -euo pipefail
os() { openshell -g lab "$@" </dev/null; }

create() {
  sed "s/@NAME@/$1/" profile.json >"$1.json"
  os provider profile import -f "$1.json"
  os provider create --name "$1" --type "$1" --credential MODEL_KEY
  os sandbox create --name "$1" --from "$IMAGE" --policy policy.json --provider "$1" --no-auto-providers --detach -- sleep infinity
  os sandbox exec -n "$1" --no-tty -- bash -c "
    mkdir -p .hermes && echo $2 >/run/nemoclaw/hermes-api-port
    echo 'model: { provider: custom, base_url: \"$MODEL_URL\", default: mock, api_key: \"\${MODEL_KEY}\" }' >.hermes/config.yaml
    HERMES_HOME=/sandbox/.hermes HERMES_DISABLE_LAZY_INSTALLS=1 API_SERVER_ENABLED=true API_SERVER_PORT=$2 \
      API_SERVER_KEY=0123456789abcdef0123 setsid hermes gateway run >/tmp/log 2>&1 </dev/null &"
  os forward start -d "$2" "$1" >/dev/null 2>&1
  until curl -fs "http://127.0.0.1:$2/health"; do sleep 0.2; done
}

check() {
  os sandbox get "$1"
  os policy get "$1"
  os sandbox exec -n "$1" --no-tty -- cat /run/nemoclaw/hermes-api-port
  curl -fs "http://127.0.0.1:$2/health"
}

port=8642
for name in "${@:2}"; do "$1" "$name" $((port++)); done
