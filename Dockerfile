# This file has not been built or run. The image has no Node or Python: add what your local servers need.
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo install --locked --profile dist --path router --root /installed

FROM debian:bookworm-slim
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home guardian && install -d -o guardian -m 700 /home/guardian/.tool-guardian
COPY --from=build /installed/bin/ /usr/local/bin/
USER guardian
# Mount a folder with mcp.json here.
VOLUME /home/guardian/.tool-guardian
EXPOSE 8765
ENTRYPOINT ["tool-guardian"]
# It refuses this address unless TOOL_GUARDIAN_HTTP_TOKEN is set.
CMD ["start", "--mode", "router", "--http", "0.0.0.0:8765"]
