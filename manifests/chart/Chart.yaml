apiVersion: v2
name: lease-handoff
description: Frees a stopping Kubernetes leader's lock, behind a fence, with no change to the app
type: application
version: 0.3.0
appVersion: 0.3.0
# The fence is a ValidatingAdmissionPolicy. The -0 admits versions such as 1.30.2-eks-1552ad0.
kubeVersion: '>=1.30.0-0'
keywords: [leader-election, lease, failover]
annotations:
  artifacthub.io/license: Apache-2.0
