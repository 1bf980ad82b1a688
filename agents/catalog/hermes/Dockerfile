# Hermes for OpenShell. BASE must be Debian with Node 20 or later. sandkeeper sets METHOD, which install.sh explains.
ARG BASE=docker.io/library/node:26-bookworm-slim
ARG METHOD=pypi
FROM ${BASE} AS installed

RUN apt-get update \
 && apt-get install -y --no-install-recommends ca-certificates curl iproute2 nftables procps python3 python3-venv \
 && rm -rf /var/lib/apt/lists/*

ARG VERSION=0.19.0
ARG EXTRAS=anthropic,exa,firecrawl,mcp,messaging,parallel-web,slack,web
ARG METHOD
ARG SOURCE
COPY install.sh /usr/local/share/sandkeeper/
RUN bash /usr/local/share/sandkeeper/install.sh

# For "protocol: tcp", OpenShell gives an output chain the priority dstnat, which Debian 12's nft takes only as a number.
RUN dpkg-divert --local --rename /usr/sbin/nft \
 && printf '#!/bin/bash -p\nexec /usr/sbin/nft.distrib "${@/priority dstnat/priority -100}"\n' >/usr/sbin/nft \
 && chmod 755 /usr/sbin/nft

# A gateway can run the image under another uid. It then assigns /sandbox to that uid, but not the directories in /run.
RUN groupadd --non-unique --gid 1001 sandbox \
 && useradd --non-unique --uid 1001 --gid sandbox --home-dir /sandbox --shell /bin/bash sandbox \
 && install -d -m 755 -o sandbox -g sandbox /sandbox \
 && install -d -m 777 -o sandbox -g sandbox /run/nemoclaw /run/sandkeeper-agent

# The upstream image declares a VOLUME, which no instruction removes. A copy of its files has none of its metadata.
# Docker's legacy builder also runs unused stages, so for the other methods that copy is of a single file.
FROM scratch AS files-pypi
COPY install.sh /
FROM files-pypi AS files-source
FROM installed AS files-image
FROM files-${METHOD} AS files

FROM installed AS from-pypi
FROM installed AS from-source
FROM scratch AS from-image
COPY --from=files / /
ENV PATH=/opt/hermes/bin:/opt/hermes/.venv/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin

FROM from-${METHOD}
ENV PATH=/usr/local/bin:${PATH} HERMES_HOME=/sandbox/.hermes
ENTRYPOINT []

# OpenShell requires a command, and a numeric USER to update the image of an existing sandbox.
USER 1001:1001
WORKDIR /sandbox
CMD ["/bin/bash"]
