#!/bin/sh
# Usage: add-plugins.sh PREFIX NAME[,NAME...]
# Puts @openclaw/NAME among the plugins that the OpenClaw under PREFIX ships with. It finds those with no
# configuration, and they lie outside the home, which a restore replaces.
set -eu
openclaw=$1/lib/node_modules/openclaw
# A corrected release, such as 2026.9.6-1, has no plugins of its own.
release=$(node -p 'require(path.resolve(process.argv[1])).version.replace(/-\d+$/, "")' "$openclaw/package.json")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

for name in $(echo "$2" | tr , ' '); do
  id=${name%-plugin}
  folder=$openclaw/dist/extensions/$id
  if [ -d "$folder" ] || [ -d "$openclaw/extensions/$id" ]; then continue; fi
  # A registry may lack a plugin for the very release. A plugin also runs on the releases after its own.
  if ! archive=$(npm pack --loglevel error --pack-destination "$work" "@openclaw/$name@<=$release"); then
    echo "Cannot build the image: npm could not get @openclaw/$name for $release. To do without it, leave it out of image.args.PLUGINS, or remove the webSearch that needs it." >&2
    exit 1
  fi
  # The package holds its own dependencies.
  mkdir -p "$folder"
  tar -xzf "$work/$archive" -C "$folder" --strip-components 1 --no-same-owner
done

# Behind a proxy, as on OpenShell 0.0, the Slack plugin hands its WebSocket a dispatcher from OpenClaw's undici. The
# plugin's own, older undici cannot use that, and never connects. Without it, both use OpenClaw's.
if [ -d "$openclaw/node_modules/undici" ]; then rm -rf "$openclaw/dist/extensions/slack/node_modules/undici"; fi

# OpenClaw takes every .js file under its dist/ for an ES module, and the Discord plugin depends on CommonJS.
modules=$openclaw/dist/extensions/discord/node_modules
if [ -d "$modules" ] && [ ! -L "$modules" ]; then
  mkdir "$openclaw/discord-dependencies"
  mv "$modules" "$openclaw/discord-dependencies/"
  ln -s ../../../discord-dependencies/node_modules "$modules"
fi
