# Build from the repository's root: docker build --file deploy/Dockerfile .

# A Rust toolchain with a C compiler. Its C library must be no newer than the base's.
ARG BUILDER=docker.io/library/rust:1.95-trixie
# Debian, or a system derived from it.
ARG BASE=docker.io/library/debian:trixie-slim

FROM ${BUILDER} AS build
ARG PROFILE=release
WORKDIR /src
COPY . .
RUN cargo install --locked --path crates/operator --profile "${PROFILE}" --root /out

FROM ${BASE}
# ssh refuses to run for a user who has no passwd entry.
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends ca-certificates openssh-client \
    && apt-get clean \
    && rm -rf /var/lib/apt/lists/* \
    && groupadd --gid 65532 ironherd \
    && useradd --uid 65532 --gid 65532 --no-log-init --home-dir /nonexistent --shell /usr/sbin/nologin ironherd
COPY LICENSE /usr/share/doc/ironherd/LICENSE
COPY --from=build /out/bin/ironherd /usr/local/bin/ironherd

LABEL org.opencontainers.image.title="ironherd" \
      org.opencontainers.image.description="A Cluster API provider for Hetzner" \
      org.opencontainers.image.licenses="Apache-2.0"
# By number, so that the kubelet can tell that it is not root.
USER 65532:65532
# Only /tmp must be writable.
ENTRYPOINT ["/usr/local/bin/ironherd"]
