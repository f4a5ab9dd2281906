# The cluster's programs. test/lab/cluster installs them, with K8S in place of the version below.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - kubernetes-server=1.34
  - kubernetes-node=1.34
  - kubernetes-client=1.34
  - etcd
