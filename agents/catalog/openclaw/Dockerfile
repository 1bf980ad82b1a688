# OpenClaw for OpenShell. BASE must be Debian with Node 24.16 or later.
ARG BASE=docker.io/library/node:26-bookworm-slim
FROM ${BASE}

RUN apt-get update \
 && apt-get install -y --no-install-recommends ca-certificates curl iproute2 nftables procps \
 && rm -rf /var/lib/apt/lists/*

ARG VERSION=2026.9.6
ARG PLUGINS=brave-plugin,discord,slack
COPY add-plugins.sh /usr/local/share/sandkeeper/
RUN npm install --global --prefix /usr/local "openclaw@${VERSION}" \
 && sh /usr/local/share/sandkeeper/add-plugins.sh /usr/local "${PLUGINS}" \
 && npm cache clean --force

# sandkeeper names here the plugin of a search provider that is not among PLUGINS.
ARG SEARCH_PLUGIN
RUN sh /usr/local/share/sandkeeper/add-plugins.sh /usr/local "${SEARCH_PLUGIN:-}"

# For "protocol: tcp", OpenShell gives an output chain the priority dstnat, which Debian 12's nft takes only as a number.
RUN dpkg-divert --local --rename /usr/sbin/nft \
 && printf '#!/bin/bash -p\nexec /usr/sbin/nft.distrib "${@/priority dstnat/priority -100}"\n' >/usr/sbin/nft \
 && chmod 755 /usr/sbin/nft

# A gateway can run the image under another uid. It then assigns /sandbox to that uid, but not the directories in /run.
RUN groupadd --non-unique --gid 1001 sandbox \
 && useradd --non-unique --uid 1001 --gid sandbox --home-dir /sandbox --shell /bin/bash sandbox \
 && install -d -m 755 -o sandbox -g sandbox /sandbox \
 && install -d -m 777 -o sandbox -g sandbox /run/sandkeeper /run/sandkeeper-agent

# OpenShell requires a command, and a numeric USER to update the image of an existing sandbox.
USER 1001:1001
WORKDIR /sandbox
CMD ["/bin/bash"]
