# The suites that CI has no time for: every week, by hand, and before a release.
name: Slow suites

on:
  schedule:
    - cron: '17 3 * * 1'
  workflow_dispatch:
  workflow_call:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        script:
          - test:electors
          - test:field
          - test:install
          - test:monitoring
          - test:nodes
          - test:release
          - test:upgrade
        include:
          # Only with several nodes can these two lose one.
          - { script: chaos, lab: NODES=3 APISERVERS=2 }
          - { script: differential, lab: NODES=3 }
          # CI's own suites, on the oldest and the newest Kubernetes and with image volumes.
          - { script: test, k8s: '1.30' }
          - { script: test, k8s: '1.37' }
          - { script: test, image-volumes: '1' }
    env:
      K8S: ${{ matrix.k8s }}
      IMAGE_VOLUMES: ${{ matrix.image-volumes }}
    runs-on: ubuntu-latest
    timeout-minutes: 180
    # ci.yaml says why.
    container:
      image: node:20-bookworm
      options: --privileged --init --volume /tmp
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
          # The suite `upgrade` builds earlier releases from the history.
          fetch-depth: 0
      - uses: ./.github/actions/tools
      - run: env ${{ matrix.lab }} npm run ${{ matrix.script }}
