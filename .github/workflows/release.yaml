name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        include:
          - {runner: ubuntu-24.04, arch: amd64}
          - {runner: ubuntu-24.04-arm, arch: arm64}
    runs-on: ${{ matrix.runner }}
    # Linked against the runner's own glibc, the plugin would not start on older systems.
    container: docker.io/library/rust:1.95-bookworm
    steps:
      - uses: actions/checkout@v4
      - run: make image plugin
      - run: mv "dist/nodeadm-controller-$GITHUB_REF_NAME.oci.tar" "dist/image-${{ matrix.arch }}.tar"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.arch }}
          path: dist/

  macos:
    runs-on: macos-15
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - run: make plugin
      - uses: actions/upload-artifact@v4
        with:
          name: macos
          path: dist/

  publish:
    needs: [build, macos]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
      # To sign the provenance, and to store it.
      id-token: write
      attestations: write
    env:
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - uses: azure/setup-helm@v4
      - name: Name the image and log in
        run: |
          repository="ghcr.io/${GITHUB_REPOSITORY,,}"
          printf 'REPOSITORY=%s\nIMAGE=%s\n' "$repository" "$repository:$GITHUB_REF_NAME" >> "$GITHUB_ENV"
          for client in docker podman "helm registry"; do
            $client login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<< "$GH_TOKEN"
          done
      - uses: anchore/sbom-action@v0
        with:
          file: Cargo.lock
          format: spdx-json
          output-file: dist/sbom.spdx.json
          upload-artifact: false
          upload-release-assets: false
      - run: DOWNLOADS="$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/releases/download/$GITHUB_REF_NAME" make release
      - name: Push the image
        id: image
        run: |
          podman manifest create release
          for archive in dist/image-*.tar; do podman manifest add release "oci-archive:$archive"; done
          podman manifest push --all --digestfile dist/image.digest release "docker://$IMAGE"
          echo "digest=$(cat dist/image.digest)" >> "$GITHUB_OUTPUT"
      - name: Push the chart
        id: chart
        shell: bash
        run: |
          helm push dist/bootstrap-nodeadm/"$GITHUB_REF_NAME"/nodeadm-controller-*.tgz "oci://$REPOSITORY/charts" 2>&1 | tee dist/chart.log
          digest=$(grep --only-matching --max-count 1 'sha256:[0-9a-f]*' dist/chart.log)
          echo "digest=$digest" >> "$GITHUB_OUTPUT"
      - name: Sign the provenance of the image
        uses: actions/attest-build-provenance@v3
        with:
          subject-name: ${{ env.REPOSITORY }}
          subject-digest: ${{ steps.image.outputs.digest }}
          push-to-registry: true
      - name: Sign the SBOM of the image
        uses: actions/attest-sbom@v3
        with:
          subject-name: ${{ env.REPOSITORY }}
          subject-digest: ${{ steps.image.outputs.digest }}
          sbom-path: dist/sbom.spdx.json
          push-to-registry: true
      - name: Sign the provenance of the chart
        uses: actions/attest-build-provenance@v3
        with:
          subject-name: ${{ env.REPOSITORY }}/charts/nodeadm-controller
          subject-digest: ${{ steps.chart.outputs.digest }}
          push-to-registry: true
      - name: Sign the provenance of each file
        uses: actions/attest-build-provenance@v3
        with:
          subject-path: dist/bootstrap-nodeadm/${{ github.ref_name }}/*
      - run: gh release create "$GITHUB_REF_NAME" --generate-notes dist/bootstrap-nodeadm/"$GITHUB_REF_NAME"/*
