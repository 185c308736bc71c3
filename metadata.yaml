# clusterctl takes v1beta2 from 1.11 on. The CRDs' labels name both contracts, so an older Cluster API can still use them.
apiVersion: clusterctl.cluster.x-k8s.io/v1alpha3
kind: Metadata
releaseSeries:
  - major: 0
    minor: 3
    contract: v1beta2
  - major: 0
    minor: 2
    contract: v1beta1
  - major: 0
    minor: 1
    contract: v1beta1
