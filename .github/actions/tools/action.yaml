name: Tools
description: What the project's commands need before they install the rest themselves
runs:
  using: composite
  steps:
    - uses: mamba-org/setup-micromamba@v2
      with:
        init-shell: none
    # The checkout belongs to the runner's user, not to root.
    - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      shell: bash
