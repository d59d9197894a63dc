# Two targets, `pawl` (the default) and `harvester-upgrade`. docs/images.md describes them.

ARG RUST_IMAGE=rust:1.95-bookworm
# Any image with a static Helm at /helm. This one holds the Helm that Rancher installs itself with.
ARG HELM_IMAGE=rancher/system-agent-installer-rancher:v2.15.0
# Must be that of the release you upgrade to, so no default could be right.
ARG UPGRADE_IMAGE=rancher/harvester-upgrade:set-UPGRADE_IMAGE-to-the-target-release

FROM ${RUST_IMAGE} AS build
ARG PROFILE=release
# For `pawl --version`.
ARG PAWL_COMMIT
WORKDIR /source
COPY . .
# Naming the target keeps the flag away from procedural macros, which cannot be static.
RUN RUSTFLAGS="-C target-feature=+crt-static" \
    cargo install --locked --no-track --path crates/pawl --profile "$PROFILE" --target host-tuple --root /out
RUN mkdir -p /small/etc/ssl/certs && cp /etc/ssl/certs/ca-certificates.crt /small/etc/ssl/certs/ && \
    mkdir -m 1777 /small/tmp
# Harvester's controller starts these two commands by name.
RUN mkdir /entry && ln -s /usr/local/bin/pawl /entry/upgrade_manifests.sh && \
    ln -s /usr/local/bin/pawl /entry/do_upgrade_node.sh

FROM ${UPGRADE_IMAGE} AS upstream

# pawl takes the place of upstream's scripts, so it would hide whatever a later release adds to them.
FROM build AS reviewed
ARG UNREVIEWED_SCRIPTS=refuse
COPY --from=upstream /usr/local/ /upstream/
RUN sh phases/harvester/upstream/compare.sh /upstream phases/harvester/upstream/reviewed.sha256 || \
    [ "$UNREVIEWED_SCRIPTS" = accept ]

# Upstream's files all stay as they are; pawl's entry points come before them on the PATH.
FROM upstream AS harvester-upgrade
COPY --from=build /out/bin/pawl /usr/local/bin/pawl
COPY --from=reviewed /entry/ /opt/pawl/bin/
ENV PATH=/opt/pawl/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin

FROM ${HELM_IMAGE} AS helm

FROM scratch AS pawl
COPY --from=build /small/ /
COPY --from=helm /helm /usr/local/bin/helm
COPY --from=build /out/bin/pawl /usr/local/bin/pawl
ENV PATH=/usr/local/bin HOME=/tmp
USER 65532:65532
ENTRYPOINT ["pawl"]
