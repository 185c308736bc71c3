apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: AWSMachineTemplate
metadata:
  name: eks-nodeadm
spec:
  template:
    spec:
      ami:
        eksLookupType: AmazonLinux2023
      cloudInit:
        insecureSkipSecretsManager: true
      iamInstanceProfile: nodes.cluster-api-provider-aws.sigs.k8s.io
      instanceType: ${AWS_NODE_MACHINE_TYPE:=m7i.large}
---
apiVersion: nodeadm.bootstrap.cluster.x-k8s.io/v1beta2
kind: NodeadmConfigTemplate
metadata:
  name: eks-nodeadm
spec:
  template:
    spec:
      kubelet:
        config:
          serializeImagePulls: false
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: AWSManagedClusterTemplate
metadata:
  name: eks-nodeadm
spec:
  template:
    spec: {}
---
apiVersion: controlplane.cluster.x-k8s.io/v1beta2
kind: AWSManagedControlPlaneTemplate
metadata:
  name: eks-nodeadm
spec:
  template:
    spec:
      sshKeyName: ${AWS_SSH_KEY_NAME:=""}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: ClusterClass
metadata:
  name: eks-nodeadm
spec:
  controlPlane:
    templateRef:
      apiVersion: controlplane.cluster.x-k8s.io/v1beta2
      kind: AWSManagedControlPlaneTemplate
      name: eks-nodeadm
  infrastructure:
    templateRef:
      apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
      kind: AWSManagedClusterTemplate
      name: eks-nodeadm
  workers:
    machineDeployments:
      - class: workers
        bootstrap:
          templateRef:
            apiVersion: nodeadm.bootstrap.cluster.x-k8s.io/v1beta2
            kind: NodeadmConfigTemplate
            name: eks-nodeadm
        infrastructure:
          templateRef:
            apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
            kind: AWSMachineTemplate
            name: eks-nodeadm
  variables:
    - name: region
      required: true
      schema:
        openAPIV3Schema: {type: string}
    # Use this to raise the pod limit, because nodeadm then reserves memory to match.
    - name: podCapacity
      required: false
      schema:
        openAPIV3Schema:
          type: object
          properties:
            prefixDelegation: {type: boolean}
            reservedENIs: {type: integer, minimum: 0}
            limit: {type: integer, format: int32, minimum: 1}
    # This sets the pod limit but not the reserved memory, so use it only to lower the limit. Do not give both.
    - name: maxPods
      required: false
      schema:
        openAPIV3Schema: {type: integer, minimum: 1}
  patches:
    - name: region
      definitions:
        - selector:
            apiVersion: controlplane.cluster.x-k8s.io/v1beta2
            kind: AWSManagedControlPlaneTemplate
            matchResources: {controlPlane: true}
          jsonPatches:
            - op: add
              path: /spec/template/spec/region
              valueFrom: {variable: region}
    - name: maxPods
      enabledIf: "{{ if .maxPods }}true{{ end }}"
      definitions:
        - selector:
            apiVersion: nodeadm.bootstrap.cluster.x-k8s.io/v1beta2
            kind: NodeadmConfigTemplate
            matchResources:
              machineDeploymentClass: {names: [workers]}
          jsonPatches:
            - op: add
              path: /spec/template/spec/kubelet/config/maxPods
              valueFrom: {variable: maxPods}
    - name: podCapacity
      enabledIf: "{{ if .podCapacity }}true{{ end }}"
      definitions:
        - selector:
            apiVersion: nodeadm.bootstrap.cluster.x-k8s.io/v1beta2
            kind: NodeadmConfigTemplate
            matchResources:
              machineDeploymentClass: {names: [workers]}
          jsonPatches:
            - op: add
              path: /spec/template/spec/kubelet/podCapacity
              valueFrom: {variable: podCapacity}
