# The tools that build, lint and test the project. test/with-tools installs them.
# The cluster's own programs exist for Linux alone, so they are in test/lab/environment.yml.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - nodejs=24
  - go-nocgo=1.26
  - kubernetes-helm=4
  - golangci-lint=2.12
  - shellcheck=0.11
  - actionlint=1.7
