# Tests every change. A tag vX.Y.Z also publishes the images and the chart, which needs:
#   variable REGISTRY   a host and a path, such as registry.example.com/platform
#   secrets REGISTRY_USERNAME and REGISTRY_PASSWORD
name: CI

on:
  pull_request:
  push:
    branches: [main]
    tags: ['v*']

permissions:
  contents: read

concurrency:
  group: ${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

defaults:
  run:
    shell: bash

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    # The lab needs Debian, root and namespaces of its own. It lives in /tmp, which is a volume because
    # containerd cannot put an overlay on the container's.
    container:
      image: node:20-bookworm
      options: --privileged --init --volume /tmp
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      # The checkout belongs to the runner's user, not to root.
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: .ci/run

  image:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: docker build --tag lease-handoff .
      - run: docker build --target shim --tag lease-handoff:shim .
      - name: Run both entry points as a strict cluster would
        run: |
          strict=(--rm --user 12345 --read-only --cap-drop ALL --tmpfs /out:exec)
          docker run "${strict[@]}" lease-handoff certs --out /out/tls
          docker run "${strict[@]}" --entrypoint sh lease-handoff \
            -c '/usr/local/bin/lease-handoff-shim install /out/shim && test -x /out/shim'
      - name: See that the shim's image is small, and installs the shim
        run: |
          (($(docker image inspect --format '{{.Size}}' lease-handoff:shim) <= 8000000))
          out=$(mktemp -d) && chmod 777 "$out"
          docker run --rm --user 12345 --read-only --cap-drop ALL --volume "$out:/out" \
            --entrypoint /shim lease-handoff:shim install /out/shim
          test -x "$out/shim"

  publish:
    if: github.ref_type == 'tag'
    needs: [test, image]
    runs-on: ubuntu-latest
    timeout-minutes: 30
    env:
      REGISTRY: ${{ vars.REGISTRY }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: docker/setup-buildx-action@v3
      - uses: azure/setup-helm@v4
      - name: Check the settings
        run: |
          version=$(jq -r .version package.json)
          [ "$GITHUB_REF_NAME" = "v$version" ] || { echo "::error::package.json has version $version"; exit 1; }
          [ -n "$REGISTRY" ] || { echo "::error::Set the repository variable REGISTRY"; exit 1; }
          echo "VERSION=$version" >>"$GITHUB_ENV"
      - name: Log in
        env:
          USERNAME: ${{ secrets.REGISTRY_USERNAME }}
          PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
        run: |
          docker login "${REGISTRY%%/*}" --username "$USERNAME" --password-stdin <<<"$PASSWORD"
          helm registry login "${REGISTRY%%/*}" --username "$USERNAME" --password-stdin <<<"$PASSWORD"
      - name: Push the images
        run: |
          docker buildx build --platform linux/amd64,linux/arm64 --tag "$REGISTRY/lease-handoff:$VERSION" --push .
          docker buildx build --platform linux/amd64,linux/arm64 --target shim --tag "$REGISTRY/lease-handoff:$VERSION-shim" --push .
      - name: Push the chart, with that registry as its default
        run: |
          yq --inplace '.registry = strenv(REGISTRY)' manifests/chart/values.yaml
          helm package manifests/chart
          helm push "lease-handoff-$VERSION.tgz" "oci://$REGISTRY/charts"
