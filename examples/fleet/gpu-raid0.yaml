# A GPU pool that keeps images and pods on its NVMe disks. Use it with ami.eksLookupType: AmazonLinux2023GPU.
apiVersion: nodeadm.bootstrap.cluster.x-k8s.io/v1beta2
kind: NodeadmConfigTemplate
metadata:
  name: gpu
spec:
  template:
    spec:
      instance:
        localStorage:
          strategy: RAID0
      kubelet:
        labels:
          example.com/accelerator: nvidia
        taints:
          - {key: nvidia.com/gpu, value: "true", effect: NoSchedule}
      # The driver may still be loading. A node that has no GPU after five minutes never joins.
      preNodeadmCommands:
        - timeout 300 sh -c 'until nvidia-smi --list-gpus; do sleep 5; done'
