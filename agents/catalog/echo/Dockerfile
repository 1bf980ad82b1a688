# The echo agent for OpenShell. BASE must be Debian with Node 20 or later.
ARG BASE=docker.io/library/node:26-bookworm-slim
FROM ${BASE}

RUN apt-get update \
 && apt-get install -y --no-install-recommends iproute2 nftables \
 && rm -rf /var/lib/apt/lists/*

COPY sandkeeper-echo.cjs /usr/local/bin/
RUN chmod 755 /usr/local/bin/sandkeeper-echo.cjs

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
