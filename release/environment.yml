# The tools that only a release needs. release/with-tools installs them.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - cosign=3.0
  - crane=0.21
  - syft=1.44
