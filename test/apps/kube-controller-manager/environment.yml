# The last release of kube-controller-manager that can lock a ConfigMap alone.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - kubernetes-server=1.23
