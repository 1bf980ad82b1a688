#!/usr/bin/env bash
# Puts release VERSION of Hermes in /opt/hermes, and `hermes` in /usr/local/bin. METHOD says where it comes from:
# pypi, source (the git repository SOURCE), or image (the base is the upstream image, and holds it already).
set -euo pipefail
root=/opt/hermes
program=/usr/local/bin/hermes
bytecode=$root/.bytecode

refuse() {
  echo "Cannot build the image: $1" >&2
  exit 1
}

from_pypi() {
  [ ! -e $root/.venv ] || refuse "BASE holds a Hermes already. Set image.version to its tag, such as v1.0.8."
  python3 -m venv $root
  $root/bin/pip install --no-cache-dir "hermes-agent[$EXTRAS]==$VERSION" ||
    refuse "pip could not install Hermes $VERSION. PyPI ends at 0.19.0: name a later release by its git tag."
  ln -s $root/bin/hermes $program
}

from_source() {
  apt-get update
  apt-get install -y --no-install-recommends git
  git -c advice.detachedHead=false clone --quiet --depth 1 --branch "$VERSION" -- "$SOURCE" $root ||
    refuse "git could not get $VERSION from image.args.SOURCE. Check the tag and the address."
  cd $root
  rm -rf .git /var/lib/apt/lists/*
  [ -f uv.lock ] || refuse "the source at $VERSION has no uv.lock. Name a release of Hermes."
  [ -f package-lock.json ] || refuse "the source at $VERSION does not build with npm. Without SOURCE, the upstream image is used."

  local work extras
  work=$(mktemp -d)
  python3 -m venv "$work"
  "$work/bin/pip" install --no-cache-dir uv
  # Debian's Python is too old for the later releases, so uv gets the one that the release asks for.
  IFS=, read -ra extras <<<"$EXTRAS"
  UV_PYTHON_INSTALL_DIR=$root/.python "$work/bin/uv" sync --frozen --no-dev --managed-python --compile-bytecode \
    "${extras[@]/#/--extra=}" || refuse "uv could not install Hermes $VERSION with the extras $EXTRAS."
  "$work/bin/uv" cache clean

  { npm ci --workspace web --cache "$work/npm" && npm run build --workspace web; } ||
    refuse "npm could not build the dashboard of Hermes $VERSION. Without SOURCE, the upstream image is used."
  rm -rf "$work" node_modules web/node_modules
  ln -s $root/.venv/bin/hermes $program
}

from_image() {
  [ -x $root/.venv/bin/hermes ] || refuse "BASE has no Hermes in $root/.venv. Leave BASE out, or set SOURCE."
  # OpenShell drops an image's variables, and these say where the parts of the program lie.
  rm -f $program
  {
    echo '#!/usr/bin/env bash'
    for name in $(compgen -e | grep -E '^(HERMES|PLAYWRIGHT)_'); do
      if [[ ${!name} == $root/* || ${!name} == /usr/* ]]; then printf 'export %s=${%s-%q}\n' "$name" "$name" "${!name}"; fi
    done
    echo "export PYTHONPYCACHEPREFIX=$bytecode"
    echo "exec $root/.venv/bin/hermes \"\$@\""
  } >$program
  chmod 755 $program
  # Upstream's launcher reads bytecode only from that prefix, by default in the home, so each new sandbox would compile
  # every module. The agent's own scripts inherit the prefix. Some files are templates that do not compile.
  PYTHONPYCACHEPREFIX=$bytecode $root/.venv/bin/python -m compileall -qq -j 0 $root || true
  for python in $root/.venv/bin/python /usr/bin/python3; do
    PYTHONPYCACHEPREFIX=$bytecode $python -m compileall -qq -j 0 "$($python -c 'import os; print(os.path.dirname(os.__file__))')" || true
  done
  # Network rules admit Node by its resolved path.
  if [ -L /usr/local/bin/node ]; then cp --remove-destination "$(realpath /usr/local/bin/node)" /usr/local/bin/node; fi
}

"from_$METHOD"

if [ "$METHOD" != pypi ]; then
  python=$(realpath $root/.venv/bin/python)
  case $python in
  /usr/bin/python3* | /usr/local/bin/python3* | $root/*/python3*) ;;
  *) refuse "Hermes $VERSION runs on $python, which no network rule would admit. Use another release or BASE." ;;
  esac

fi
