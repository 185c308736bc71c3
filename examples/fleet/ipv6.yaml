# Workers of an IPv6 cluster. EKS picks the service range, and the controller asks the cluster for it.
# Give the range yourself only if the management cluster cannot reach the workload cluster:
#   aws eks describe-cluster --name NAME --query cluster.kubernetesNetworkConfig.serviceIpv6Cidr
apiVersion: nodeadm.bootstrap.cluster.x-k8s.io/v1beta2
kind: NodeadmConfigTemplate
metadata:
  name: ipv6
spec:
  template:
    spec:
      cluster:
        cidr: fd12:3456:789a::/108
      kubelet:
        config:
          # Addresses no longer limit the number of pods. Each needs 11Mi of reserved memory, on top of 255Mi.
          maxPods: 110
          kubeReserved: {memory: 1465Mi}
