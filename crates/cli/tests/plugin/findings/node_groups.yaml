# Sound node groups for the rules' examples. An example is merged into the first that has every kind that it names,
# or into the last if it names the Cluster. SPEC stands for the example's spec.
- apiVersion: cluster.x-k8s.io/v1beta2
  kind: Cluster
  metadata: {name: one}
  spec:
    controlPlaneRef: {apiGroup: controlplane.cluster.x-k8s.io, kind: AWSManagedControlPlane, name: one}
- apiVersion: controlplane.cluster.x-k8s.io/v1beta2
  kind: AWSManagedControlPlane
  metadata: {name: one}
  spec: {region: us-west-2}
- apiVersion: cluster.x-k8s.io/v1beta2
  kind: MachineDeployment
  metadata: {name: workers}
  spec:
    clusterName: one
    template:
      spec:
        clusterName: one
        version: v1.34.0
        bootstrap:
          configRef: {apiGroup: nodeadm.bootstrap.cluster.x-k8s.io, kind: NodeadmConfigTemplate, name: workers}
        infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: AWSMachineTemplate, name: workers}
- apiVersion: nodeadm.bootstrap.cluster.x-k8s.io/v1beta2
  kind: NodeadmConfigTemplate
  metadata: {name: workers}
  spec: {template: {spec: SPEC}}
- apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
  kind: AWSMachineTemplate
  metadata: {name: workers}
  spec:
    template:
      spec:
        ami: {eksLookupType: AmazonLinux2023}
        cloudInit: {insecureSkipSecretsManager: true}
        instanceType: m5d.xlarge
---
- apiVersion: cluster.x-k8s.io/v1beta2
  kind: MachinePool
  metadata: {name: workers}
  spec:
    clusterName: one
    template:
      spec:
        clusterName: one
        version: v1.34.0
        bootstrap:
          configRef: {apiGroup: nodeadm.bootstrap.cluster.x-k8s.io, kind: NodeadmConfig, name: workers}
        infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: AWSManagedMachinePool, name: workers}
- apiVersion: nodeadm.bootstrap.cluster.x-k8s.io/v1beta2
  kind: NodeadmConfig
  metadata: {name: workers}
  spec: SPEC
- apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
  kind: AWSManagedMachinePool
  metadata: {name: workers}
  spec:
    amiType: CUSTOM
    awsLaunchTemplate: {ami: {eksLookupType: AmazonLinux2023}}
---
- apiVersion: cluster.x-k8s.io/v1beta2
  kind: Cluster
  metadata: {name: one}
  spec:
    topology:
      classRef: {name: eks}
      version: v1.34.0
      workers:
        machineDeployments: [{name: web, class: general}]
- apiVersion: cluster.x-k8s.io/v1beta2
  kind: ClusterClass
  metadata: {name: eks}
  spec:
    variables:
      - {name: maxPods, required: false, schema: {openAPIV3Schema: {type: integer}}}
    workers:
      machineDeployments:
        - class: general
          bootstrap:
            templateRef: {apiVersion: nodeadm.bootstrap.cluster.x-k8s.io/v1beta2, kind: NodeadmConfigTemplate, name: workers}
          infrastructure:
            templateRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: AWSMachineTemplate, name: workers}
- apiVersion: nodeadm.bootstrap.cluster.x-k8s.io/v1beta2
  kind: NodeadmConfigTemplate
  metadata: {name: workers}
  spec: {template: {spec: SPEC}}
- apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
  kind: AWSMachineTemplate
  metadata: {name: workers}
  spec:
    template:
      spec:
        ami: {eksLookupType: AmazonLinux2023}
        cloudInit: {insecureSkipSecretsManager: true}
        instanceType: m5d.xlarge
