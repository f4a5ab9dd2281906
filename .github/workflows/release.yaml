# A tag vX.Y.Z publishes that version, signed with this workflow's identity. It needs:
#   variable REGISTRY   a host and a path, such as registry.example.com/platform
#   secrets REGISTRY_USERNAME and REGISTRY_PASSWORD
name: Release

on:
  push:
    tags: ['v[0-9]*']

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  ci:
    uses: ./.github/workflows/ci.yaml

  slow:
    uses: ./.github/workflows/slow.yaml

  publish:
    needs: [ci, slow]
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions:
      contents: read
      id-token: write
    env:
      REGISTRY: ${{ vars.REGISTRY }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: ./.github/actions/tools
      - name: Log in
        env:
          USERNAME: ${{ secrets.REGISTRY_USERNAME }}
          PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
        run: |
          : "${REGISTRY:?Set the repository variable REGISTRY}"
          release/with-tools crane auth login "${REGISTRY%%/*}" --username "$USERNAME" --password-stdin <<<"$PASSWORD"
      - run: npm run release -- --registry "$REGISTRY" --keyless
      - uses: actions/upload-artifact@v4
        with:
          name: release
          path: target/release

  # A job of its own, so that nothing that builds can write to the repository.
  announce:
    needs: publish
    runs-on: ubuntu-latest
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: release
      - run: gh release create "$GITHUB_REF_NAME" ./* --repo "$GITHUB_REPOSITORY" --verify-tag --generate-notes
        env:
          GH_TOKEN: ${{ github.token }}
