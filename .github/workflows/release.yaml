name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

env:
  CARGO_INCREMENTAL: "0"
  CARGO_TERM_COLOR: always
  RUSTUP_TOOLCHAIN: "1.95"
  TAG: ${{ github.ref_name }}

jobs:
  test:
    uses: ./.github/workflows/ci.yaml

  repository:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    outputs:
      image: ${{ steps.name.outputs.image }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Install Rust
        run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - name: Name the image
        id: name
        run: echo "image=ghcr.io/${GITHUB_REPOSITORY,,}:$TAG" >>"$GITHUB_OUTPUT"
      - name: Write the clusterctl repository
        env:
          IMAGE: ${{ steps.name.outputs.image }}
        run: |
          folder=$(cargo xtask dist --image "$IMAGE")
          if [[ "${folder##*/}" != "$TAG" ]]; then
            echo "::error::The tag is $TAG, but Cargo.toml has ${folder##*/}."
            exit 1
          fi
          mkdir assets
          cp "$folder"/* deploy/alerts.yaml deploy/pod-monitor.yaml assets
      - uses: actions/upload-artifact@v4
        with:
          name: asset-repository
          path: assets
          if-no-files-found: error

  plugin:
    strategy:
      matrix:
        include:
          # The older Ubuntu, so that the binaries run with an older C library.
          - {platform: linux-amd64, runner: ubuntu-22.04}
          - {platform: linux-arm64, runner: ubuntu-22.04-arm}
          - {platform: darwin-arm64, runner: macos-15}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Install Rust
        run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - name: Build kubectl-herd
        env:
          PLATFORM: ${{ matrix.platform }}
        run: |
          cargo build --locked --release --package kubectl-herd
          target/release/kubectl-herd --version
          tar -czf "kubectl-herd-$PLATFORM.tar.gz" LICENSE -C target/release kubectl-herd
      - uses: actions/upload-artifact@v4
        with:
          name: asset-${{ matrix.platform }}
          path: kubectl-herd-*.tar.gz
          if-no-files-found: error

  image:
    needs: [test, repository]
    strategy:
      matrix:
        include:
          - {arch: amd64, runner: ubuntu-24.04}
          - {arch: arm64, runner: ubuntu-24.04-arm}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    permissions:
      contents: read
      packages: write
    env:
      IMAGE: ${{ needs.repository.outputs.image }}-${{ matrix.arch }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Build
        run: |
          docker build --file deploy/Dockerfile --tag "$IMAGE" \
            --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" \
            --label "org.opencontainers.image.revision=$GITHUB_SHA" \
            --label "org.opencontainers.image.version=$TAG" .
      - name: Check that the operator and ssh start
        run: |
          docker run --rm --read-only "$IMAGE" --version
          docker run --rm --read-only --entrypoint ssh "$IMAGE" -V
      - name: Push
        env:
          TOKEN: ${{ github.token }}
        run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          docker push "$IMAGE"

  publish:
    needs: [repository, plugin, image]
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: write
      packages: write
    env:
      GH_REPO: ${{ github.repository }}
      GH_TOKEN: ${{ github.token }}
      IMAGE: ${{ needs.repository.outputs.image }}
    steps:
      - uses: actions/download-artifact@v4
        with:
          pattern: asset-*
          path: assets
          merge-multiple: true
      - name: Join the images under one tag
        run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          docker buildx imagetools create --tag "$IMAGE" "$IMAGE-amd64" "$IMAGE-arm64"
      # Last, because clusterctl offers a release as soon as it exists.
      - name: Publish the release
        working-directory: assets
        run: |
          sums=$(sha256sum -- *)
          echo "$sums" >SHA256SUMS
          flags=(--verify-tag --generate-notes)
          [[ "$TAG" != *-* ]] || flags+=(--prerelease)
          gh release create "$TAG" "${flags[@]}" ./*
