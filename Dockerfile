# Run .ci/package first, or put a release's archive for Linux in target/packages.
# The image has no Node or Python: add what your local servers need. docs/docker.md shows how.
FROM debian:bookworm-slim AS unpacked
COPY target/packages/tool-guardian-rs-*-linux-*.tar.gz /packages/
RUN mkdir /unpacked && cd /unpacked \
    && tar -xf /packages/*-linux-"$(dpkg --print-architecture | sed s/amd64/x64/)".tar.gz --strip-components=1 \
    && sha256sum --check --quiet SHA256SUMS

FROM debian:bookworm-slim
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home guardian && install -d -o guardian -m 700 /home/guardian/.tool-guardian
COPY --from=unpacked /unpacked/bin/ /usr/local/bin/
COPY --from=unpacked /unpacked/LICENSE /unpacked/THIRD-PARTY-NOTICES.txt /usr/local/share/doc/tool-guardian/
USER guardian
# Mount a folder with mcp.json here.
VOLUME /home/guardian/.tool-guardian
EXPOSE 8765
ENTRYPOINT ["tool-guardian"]
# It refuses this address unless TOOL_GUARDIAN_HTTP_TOKEN is set. For stdio, give other arguments.
CMD ["start", "--mode", "router", "--http", "0.0.0.0:8765"]
