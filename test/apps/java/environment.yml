# Builds the Java apps, and gives them their runtime.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - openjdk=21
  - maven=3.9
