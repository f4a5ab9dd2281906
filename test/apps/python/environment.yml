# The interpreter for the Python app.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.13
  - pip
