# The CRDs serve both contracts. v1beta1 is the one that every clusterctl from 1.9 to 1.15 accepts.
apiVersion: clusterctl.cluster.x-k8s.io/v1alpha3
kind: Metadata
releaseSeries:
  - major: 0
    minor: 3
    contract: v1beta1
  - major: 0
    minor: 2
    contract: v1beta1
  - major: 0
    minor: 1
    contract: v1beta1
