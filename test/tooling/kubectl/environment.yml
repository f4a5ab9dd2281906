# The kubectl beside which the client is tested. The lab's own is there only where a lab can run.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - kubernetes-client=1.34
