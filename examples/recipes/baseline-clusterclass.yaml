# A ClusterClass that gives two kinds of workers one baseline: a proxy, its CA, and an agent that forwards the logs.
apiVersion: v1
kind: ConfigMap
metadata:
  name: baseline-ca
data:
  # This certificate is a throwaway: put yours in.
  ca.crt: |
    -----BEGIN CERTIFICATE-----
    MIIBgDCCASWgAwIBAgIUYRbRGKG6KgSEy0sKBfvbr7LjHkkwCgYIKoZIzj0EAwIw
    FTETMBEGA1UEAwwKRXhhbXBsZSBDQTAeFw0yNjEyMjUwNDQzMDRaFw0zNjEyMjIw
    NDQzMDRaMBUxEzARBgNVBAMMCkV4YW1wbGUgQ0EwWTATBgcqhkjOPQIBBggqhkjO
    PQMBBwNCAAQJ1mvSLkLVyNAOM+MFTSyDqQ+n2dKUb3lu8DDsL/RmXukwtlZY5Q9d
    1PYB+hXHgZ/rSZdgR1nMTgVNLFYqM0pWo1MwUTAdBgNVHQ4EFgQUD5bONwkylJ2R
    qQRekfQO1T/tGx4wHwYDVR0jBBgwFoAUD5bONwkylJ2RqQRekfQO1T/tGx4wDwYD
    VR0TAQH/BAUwAwEB/zAKBggqhkjOPQQDAgNJADBGAiEAmHI/fw0+ht5lhACR1aDh
    3VGbYJhY2F8pCs6MwSBjWIsCIQD2SPUgskhSv0nvKZ6av+7JDldilWrf4prW4PT6
    Z2eSfQ==
    -----END CERTIFICATE-----
---
apiVersion: nodeadm.bootstrap.cluster.x-k8s.io/v1beta2
kind: NodeadmConfigTemplate
metadata:
  name: company-web
spec:
  template:
    spec:
      kubelet:
        labels: {team: web}
      files: []
      preNodeadmCommands: []
---
apiVersion: nodeadm.bootstrap.cluster.x-k8s.io/v1beta2
kind: NodeadmConfigTemplate
metadata:
  name: company-data
spec:
  template:
    spec:
      kubelet:
        labels: {team: data}
      files: []
      preNodeadmCommands:
        # The SSM agent may hold the lock of the package database at first boot, so keep trying.
        - timeout 300 sh -c 'until dnf install -y nfs-utils; do sleep 5; done'
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: AWSMachineTemplate
metadata:
  name: company
spec:
  template:
    spec:
      ami:
        eksLookupType: AmazonLinux2023
      cloudInit:
        insecureSkipSecretsManager: true
      iamInstanceProfile: nodes.cluster-api-provider-aws.sigs.k8s.io
      instanceType: m7i.large
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: AWSManagedClusterTemplate
metadata:
  name: company
spec:
  template:
    spec: {}
---
apiVersion: controlplane.cluster.x-k8s.io/v1beta2
kind: AWSManagedControlPlaneTemplate
metadata:
  name: company
spec:
  template:
    spec:
      region: us-west-2
      sshKeyName: ""
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: ClusterClass
metadata:
  name: company
spec:
  controlPlane:
    templateRef:
      apiVersion: controlplane.cluster.x-k8s.io/v1beta2
      kind: AWSManagedControlPlaneTemplate
      name: company
  infrastructure:
    templateRef:
      apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
      kind: AWSManagedClusterTemplate
      name: company
  workers:
    machineDeployments:
      - class: web
        bootstrap:
          templateRef:
            apiVersion: nodeadm.bootstrap.cluster.x-k8s.io/v1beta2
            kind: NodeadmConfigTemplate
            name: company-web
        infrastructure:
          templateRef:
            apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
            kind: AWSMachineTemplate
            name: company
      - class: data
        bootstrap:
          templateRef:
            apiVersion: nodeadm.bootstrap.cluster.x-k8s.io/v1beta2
            kind: NodeadmConfigTemplate
            name: company-data
        infrastructure:
          templateRef:
            apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
            kind: AWSMachineTemplate
            name: company
  patches:
    - name: baseline
      definitions:
        - selector:
            apiVersion: nodeadm.bootstrap.cluster.x-k8s.io/v1beta2
            kind: NodeadmConfigTemplate
            matchResources:
              machineDeploymentClass: {names: ["*"]}
          jsonPatches:
            - op: add
              path: /spec/template/spec/proxy
              value:
                http: http://proxy.example.com:3128
                https: http://proxy.example.com:3128
                # nodeadm calls EC2 before any CA can be installed, so that call must not go through a proxy that opens TLS.
                noProxy: [.example.com, ec2.us-west-2.amazonaws.com]
            - op: add
              path: /spec/template/spec/trustedCAs
              value:
                - contentFrom:
                    configMap: {name: baseline-ca, key: ca.crt}
            # A path that ends in /- adds to the template's own list, which must exist.
            - op: add
              path: /spec/template/spec/files/-
              value:
                path: /etc/rsyslog.d/forward.conf
                content: |
                  *.* @@logs.example.com:514
            - op: add
              path: /spec/template/spec/preNodeadmCommands/-
              value: |
                timeout 300 sh -c 'until dnf install -y rsyslog; do sleep 5; done'
                systemctl enable --now rsyslog
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  name: shop
spec:
  clusterNetwork:
    services:
      cidrBlocks: [172.20.0.0/16]
  topology:
    classRef:
      name: company
    version: v1.36.0
    workers:
      machineDeployments:
        - {class: web, name: web, replicas: 2}
        - {class: data, name: data, replicas: 2}
