# What a node group becomes when its owner does as a finding says. The mended groups are model-labelled.
#
#   rule     The rule's id. A rule has an entry for each of its messages that is worth trying.
#   broken   A group that draws the rule. Without it, the rule's own example is used.
#   fixes    For each alternative that the fix offers: words of the fix, and the whole mended group.
#
# A group is written as a rule's example is: fields of a spec, and then, after a line `# Kind`, a merge patch for that
# object of node_groups.yaml. `<a certificate>` and `<a certificate in base64>` stand for a valid one.

# Any field
rule: overridden
fixes:
  keep only one: "kubelet: {config: {podPidsLimit: 1024}}"
---
rule: overridden
broken: |
  # AWSMachineTemplate
  spec: {template: {spec: {imageLookupFormat: "own-*"}}}
fixes:
  remove its imageLookup fields: ""
  remove ami.eksLookupType: |
    # AWSMachineTemplate
    spec: {template: {spec: {imageLookupFormat: "own-*", ami: null}}}
---
rule: no-effect
fixes:
  give that: 'secretsManager: {mode: Fetch, endpoint: "https://vpce.example.com"}'
  remove this: ""
---
rule: no-effect
broken: |
  featureGates: {FastImagePull: true}
  # AWSMachineTemplate
  spec: {template: {spec: {instanceType: m6i.large}}}
fixes:
  use a larger type: "featureGates: {FastImagePull: true}"
  remove the gate: |
    # AWSMachineTemplate
    spec: {template: {spec: {instanceType: m6i.large}}}
---
rule: no-effect
broken: |
  instance: {localStorage: {strategy: RAID0}}
  # AWSMachineTemplate
  spec: {template: {spec: {instanceType: m6i.large}}}
fixes:
  use a type that has such disks: "instance: {localStorage: {strategy: RAID0}}"
  remove this: ""
---
rule: no-effect
broken: "kubelet: {config: {reservedMemory: [{numaNode: 0, limits: {memory: 1Gi}}]}}"
fixes:
  reserve the memory in systemReserved: "kubelet: {config: {systemReserved: {memory: 1Gi}}}"
---
rule: no-effect
broken: |
  containerd: {config: "[plugins.'io.containerd.cri.v1.runtime'.containerd.runtimes.runc]\ncgroup_writable = true"}
  # AWSMachineTemplate
  spec: {template: {spec: {instanceType: g5.xlarge, ami: {eksLookupType: AmazonLinux2023GPU}}}}
fixes:
  give them under runtimes.nvidia: |
    containerd: {config: "[plugins.'io.containerd.cri.v1.runtime'.containerd.runtimes.nvidia]\ncgroup_writable = true"}
    # AWSMachineTemplate
    spec: {template: {spec: {instanceType: g5.xlarge, ami: {eksLookupType: AmazonLinux2023GPU}}}}
---
rule: ignore-unknown
fixes:
  did you mean kubelet-label?: "ignoreChecks: [kubelet-label]"
---
rule: unchecked
fixes:
  put its settings in the spec: "kubelet: {config: {podPidsLimit: 1024}}"
---
rule: unchecked
broken: 'kubelet: {maxPodsExpression: "[20, 30][0]"}'
fixes:
  "write it with arithmetic and ?: alone": 'kubelet: {maxPodsExpression: "20"}'
---
# Manifests and ClusterClasses
rule: syntax
fixes:
  correct it: "kubelet: {flags: [--v=2]}"
---
rule: schema
fixes:
  did you mean labels?: "kubelet: {labels: {team: data}}"
---
rule: reference-missing
fixes:
  add the key: |
    files: [{path: /etc/motd, contentFrom: {configMap: {name: motd, key: text}}}]
    # ConfigMap
    {apiVersion: v1, metadata: {name: motd}, data: {txt: Welcome, text: Welcome}}
  name one that it has: |
    files: [{path: /etc/motd, contentFrom: {configMap: {name: motd, key: txt}}}]
    # ConfigMap
    {apiVersion: v1, metadata: {name: motd}, data: {txt: Welcome}}
---
rule: reference-ambiguous
fixes:
  keep it in this file or folder: |
    files: [{path: /etc/motd, contentFrom: {configMap: {name: motd, key: text}}}]
    # ConfigMap in workers/motd.yaml
    {apiVersion: v1, metadata: {name: motd}, data: {text: Europe}}
    # ConfigMap in asia/motd.yaml
    {apiVersion: v1, metadata: {name: motd}, data: {text: Asia}}
  give one cluster's files at a time: |
    files: [{path: /etc/motd, contentFrom: {configMap: {name: motd, key: text}}}]
    # ConfigMap in europe/motd.yaml
    {apiVersion: v1, metadata: {name: motd}, data: {text: Europe}}
---
rule: config-ref
fixes:
  did you mean workers?: |
    # MachineDeployment
    spec: {template: {spec: {bootstrap: {configRef: {name: workers}}}}}
---
rule: pool-secret-name
fixes:
  remove it, and keep configRef: |
    # MachinePool
    spec: {template: {spec: {bootstrap: {dataSecretName: null}}}}
---
rule: class-variable
fixes:
  give an integer: |
    # Cluster
    spec: {topology: {variables: [{name: maxPods, value: 58}]}}
---
rule: class-patch
fixes:
  supply what it needs: |
    kubelet: {flags: []}
    # ClusterClass
    spec:
      patches:
      - name: verbosity
        definitions:
        - selector:
            apiVersion: nodeadm.bootstrap.cluster.x-k8s.io/v1beta2
            kind: NodeadmConfigTemplate
            matchResources: {machineDeploymentClass: {names: [general]}}
          jsonPatches: [{op: add, path: /spec/template/spec/kubelet/flags/-, value: --v=2}]
  mend it: |
    # ClusterClass
    spec:
      patches:
      - name: verbosity
        definitions:
        - selector:
            apiVersion: nodeadm.bootstrap.cluster.x-k8s.io/v1beta2
            kind: NodeadmConfigTemplate
            matchResources: {machineDeploymentClass: {names: [general]}}
          jsonPatches: [{op: add, path: /spec/template/spec/kubelet, value: {flags: [--v=2]}}]
  guard it with enabledIf: |
    # ClusterClass
    spec:
      patches:
      - name: verbosity
        enabledIf: "{{ if .maxPods }}true{{ end }}"
        definitions:
        - selector:
            apiVersion: nodeadm.bootstrap.cluster.x-k8s.io/v1beta2
            kind: NodeadmConfigTemplate
            matchResources: {machineDeploymentClass: {names: [general]}}
          jsonPatches: [{op: add, path: /spec/template/spec/kubelet/flags/-, value: --v=2}]
---
rule: class-worker
fixes:
  did you mean general?: |
    # Cluster
    spec: {topology: {workers: {machineDeployments: [{name: web, class: general}]}}}
---
rule: class-unknown
fixes:
  pass its file too: |
    # Cluster
    spec: {topology: {classRef: {name: elsewhere}}}
    # ClusterClass
    metadata: {name: elsewhere}
---
# Size
rule: input-limit
fixes:
  make it smaller: "instance: {environment: {default: {NOTE: <400 random characters>}}}"
---
rule: userdata-size
fixes:
  shorten them: "files: [{path: /etc/blob, content: <3000 random characters>}]"
  use contentFrom.s3: |
    files:
    - path: /etc/blob
      contentFrom: {s3: {uri: "s3://files/blob", sha256: e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855}}
  set secretsManager.mode to Fetch: |
    secretsManager: {mode: Fetch}
    files: [{path: /etc/blob, content: <30000 random characters>}]
---
rule: payload-size
fixes:
  shorten them: |
    secretsManager: {mode: Fetch}
    files: [{path: /etc/blob, content: <30000 random characters>}]
  use contentFrom.s3: |
    secretsManager: {mode: Fetch}
    files:
    - path: /etc/blob
      contentFrom: {s3: {uri: "s3://files/blob", sha256: e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855}}
---
rule: size-fallback
fixes:
  shorten them: "files: [{path: /etc/blob, content: <3000 random characters>}]"
  use contentFrom.s3: |
    files:
    - path: /etc/blob
      contentFrom: {s3: {uri: "s3://files/blob", sha256: e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855}}
---
# Secrets
rule: secret-in-userdata
fixes:
  set secretsManager.mode to Fetch: |
    secretsManager: {mode: Fetch}
    files: [{path: /etc/agent/token, contentFrom: {secret: {name: agent, key: token}}}]
  listing the rule in ignoreChecks: |
    ignoreChecks: [secret-in-userdata]
    files: [{path: /etc/agent/token, contentFrom: {secret: {name: agent, key: token}}}]
---
rule: credentials-in-nodeconfig
fixes:
  let the proxy admit nodes by their address: 'proxy: {https: "http://proxy.example.com:3128"}'
---
rule: credentials-in-nodeconfig
broken: |
  containerd: {config: "[plugins.'io.containerd.grpc.v1.cri'.registry.configs.'cache.example.com'.auth]\npassword = 'hunter2'"}
fixes:
  use containerd.registries, with secretsManager.mode Fetch: |
    secretsManager: {mode: Fetch}
    containerd:
      registries: [{host: cache.example.com, mirrors: [{url: "https://cache.example.com", auth: {secret: {name: login}}}]}]
---
rule: credentials-in-nodeconfig
broken: "instance: {environment: {agent: {API_TOKEN: hunter2hunter2}}}"
fixes:
  put it in a file, from a Secret, with secretsManager.mode Fetch: |
    secretsManager: {mode: Fetch}
    files: [{path: /etc/agent/token, contentFrom: {secret: {name: agent, key: token}}}]
---
# The cluster
rule: cluster-endpoint
fixes:
  as https://host: 'cluster: {apiServerEndpoint: "https://api.example.com"}'
  https://host:port: 'cluster: {apiServerEndpoint: "https://api.example.com:6443"}'
---
rule: cluster-ca
fixes:
  give the PEM itself: "cluster: {certificateAuthority: <a certificate>}"
  the PEM encoded in base64 once: "cluster: {certificateAuthority: <a certificate in base64>}"
---
rule: cluster-cidr
fixes:
  give the DNS Service's address in kubelet.config.clusterDNS: |
    cluster: {cidr: 172.20.0.128/25}
    kubelet: {config: {clusterDNS: [172.20.0.138]}}
---
rule: cluster-cidr
broken: "cluster: {cidr: 10.100.0.0}"
fixes:
  such as 10.100.0.0/16: "cluster: {cidr: 10.100.0.0/16}"
---
rule: cluster-cidr-family
fixes:
  give the range that aws eks describe-cluster shows: |
    cluster: {cidr: 172.20.0.0/16}
    # AWSManagedControlPlane
    spec: {network: {vpc: {cidrBlock: 10.0.0.0/16}}}
---
rule: cluster-cidr-overlap
fixes:
  give the range that aws eks describe-cluster shows: |
    cluster: {cidr: 172.20.0.0/16}
    # AWSManagedControlPlane
    spec: {network: {vpc: {cidrBlock: 10.0.0.0/16}}}
---
rule: cluster-outpost
fixes:
  give cluster.id: "cluster: {enableOutpost: true, id: 1b2c3d4e}"
---
# Kubelet
rule: kubelet-flag-syntax
fixes:
  write --flag=value: "kubelet: {flags: [--serialize-image-pulls=false]}"
---
rule: kubelet-flag-backslash
fixes:
  use quotes instead: |
    kubelet: {flags: ['--node-labels="team=data"']}
---
rule: kubelet-flag-unknown
fixes:
  remove it: "kubelet: {flags: []}"
---
rule: kubelet-flag-value
fixes:
  give a whole number: "kubelet: {flags: [--image-gc-high-threshold=90]}"
---
rule: kubelet-flag-value
broken: "kubelet: {flags: [--eviction-hard=memory.available=500Mi]}"
fixes:
  memory.available<500Mi,nodefs.available<10%,nodefs.inodesFree<5%: |
    kubelet: {flags: ["--eviction-hard=memory.available<500Mi,nodefs.available<10%,nodefs.inodesFree<5%"]}
---
rule: kubelet-flag-value
broken: "kubelet: {flags: [--eviction-soft=memory.available=500Mi]}"
fixes:
  each with a time in --eviction-soft-grace-period: |
    kubelet: {flags: [--eviction-soft=memory.available<500Mi, --eviction-soft-grace-period=memory.available=1m]}
---
rule: kubelet-config-unknown
fixes:
  did you mean podPidsLimit?: "kubelet: {config: {podPidsLimit: 1024}}"
---
rule: kubelet-config-unknown
broken: "kubelet: {config: {maxPodsExpression: max_pods}}"
fixes:
  to kubelet.maxPodsExpression: "kubelet: {maxPodsExpression: max_pods}"
---
rule: kubelet-config-type
fixes:
  give a time such as 30s, 5m or 24h: "kubelet: {config: {shutdownGracePeriod: 24h}}"
---
rule: kubelet-gate-unknown
fixes:
  remove it: "kubelet: {config: {featureGates: {}}}"
---
rule: kubelet-gate-locked
fixes:
  remove it: "kubelet: {config: {featureGates: {}}}"
---
rule: kubelet-value
fixes:
  did you mean LimitedSwap?: "kubelet: {config: {memorySwap: {swapBehavior: LimitedSwap}}}"
---
rule: kubelet-value
broken: |
  kubelet:
    config: {memoryManagerPolicy: Static, kubeReserved: {memory: 900Mi}, reservedMemory: [{limits: {memory: 1000Mi, cpu: 1}}]}
fixes:
  reserve only memory, once for each node: |
    kubelet:
      config: {memoryManagerPolicy: Static, kubeReserved: {memory: 900Mi}, reservedMemory: [{limits: {memory: 1000Mi}}]}
---
rule: kubelet-ignored
fixes:
  correct it: "kubelet: {config: {clusterDNS: [10.100.0.10]}}"
---
rule: kubelet-ignored
broken: |
  kubelet: {config: {resolvConf: /etc/pods.conf}}
  # MachineDeployment
  spec: {template: {spec: {version: v1.31.0}}}
fixes:
  use the flag --resolv-conf: |
    kubelet: {flags: [--resolv-conf=/etc/pods.conf]}
    # MachineDeployment
    spec: {template: {spec: {version: v1.31.0}}}
---
rule: kubelet-gate-needed
fixes:
  turn the gate on: "kubelet: {flags: [--feature-gates=RotateKubeletServerCertificate=true]}"
---
rule: kubelet-conflict
fixes:
  set both: "kubelet: {config: {shutdownGracePeriod: 10s, shutdownGracePeriodCriticalPods: 5s}}"
---
rule: kubelet-conflict
broken: 'kubelet: {config: {reservedSystemCPUs: "0"}}'
fixes:
  set systemReservedCgroup and kubeReservedCgroup to "": |
    kubelet: {config: {reservedSystemCPUs: "0", systemReservedCgroup: "", kubeReservedCgroup: ""}}
---
rule: kubelet-conflict
broken: "kubelet: {config: {shutdownGracePeriodByPodPriority: [{priority: 0, shutdownGracePeriodSeconds: 60}]}}"
fixes:
  set shutdownGracePeriod and shutdownGracePeriodCriticalPods to 0s: |
    kubelet:
      config:
        shutdownGracePeriodByPodPriority: [{priority: 0, shutdownGracePeriodSeconds: 60}]
        shutdownGracePeriod: 0s
        shutdownGracePeriodCriticalPods: 0s
---
rule: kubelet-late-failure
fixes:
  give one in evictionSoftGracePeriod: |
    kubelet: {config: {evictionSoft: {memory.available: 500Mi}, evictionSoftGracePeriod: {memory.available: 1m}}}
---
rule: kubelet-late-failure
broken: "kubelet: {config: {memoryManagerPolicy: Static}}"
fixes:
  give kubeReserved.memory, and reservedMemory that adds up to it: |
    kubelet:
      config: {memoryManagerPolicy: Static, kubeReserved: {memory: 900Mi}, reservedMemory: [{limits: {memory: 1000Mi}}]}
---
rule: kubelet-late-failure
broken: |
  kubelet:
    config:
      memoryManagerPolicy: Static
      kubeReserved: {memory: 900Mi}
      evictionHard: {memory.available: 5%}
      reservedMemory: [{limits: {memory: 1400Mi, hugepages-2Mi: 64Mi}}]
fixes:
  remove it, and reserve only memory: &static-memory |
    kubelet:
      config:
        memoryManagerPolicy: Static
        kubeReserved: {memory: 900Mi}
        evictionHard: {memory.available: 500Mi}
        reservedMemory: [{limits: {memory: 1400Mi}}]
  give the threshold for memory.available as a quantity: *static-memory
---
rule: kubelet-late-failure
broken: 'kubelet: {config: {cpuManagerPolicyOptions: {full-pcpus-only: "true"}}}'
fixes:
  set cpuManagerPolicy to static: |
    kubelet: {config: {cpuManagerPolicy: static, cpuManagerPolicyOptions: {full-pcpus-only: "true"}}}
---
rule: kubelet-label
fixes:
  use a domain of your own: 'kubelet: {labels: {example.com/worker: ""}}'
  labels from the Machine: |
    # MachineDeployment
    spec: {template: {metadata: {labels: {node-role.kubernetes.io/worker: ""}}}}
---
rule: kubelet-label
broken: "kubelet: {flags: [--node-labels=example.com/id=$ID]}"
fixes:
  use kubelet.labelsFromMetadata: "kubelet: {labelsFromMetadata: {example.com/id: instance-id}}"
  write the label from preNodeadmCommands into /etc/eks/nodeadm.d/: |
    preNodeadmCommands:
    - |
      ID=$(cat /etc/machine-id)
      mkdir -p /etc/eks/nodeadm.d
      cat > /etc/eks/nodeadm.d/10-id.yaml <<END
      apiVersion: node.eks.aws/v1alpha1
      kind: NodeConfig
      spec:
        kubelet:
          flags: [--node-labels=example.com/id=$ID]
      END
---
rule: kubelet-taint
fixes:
  as in dedicated=value:NoSchedule: "kubelet: {flags: [--register-with-taints=dedicated=gpu:NoSchedule]}"
---
rule: kubelet-doubtful
fixes:
  use kubelet.config.evictionHard: "kubelet: {config: {evictionHard: {memory.available: 1Gi}}}"
---
rule: label-field
fixes:
  use up to 63 letters: "kubelet: {labels: {team: data-web}}"
---
rule: label-metadata
fixes:
  instance-id: "kubelet: {labelsFromMetadata: {example.com/address: instance-id}}"
---
rule: taint-folded
fixes:
  up to 63 letters: "kubelet: {taints: [{key: gpu-only, effect: NoSchedule}]}"
---
rule: max-pods-expression
fixes:
  "write a < b ? a : b for a minimum": 'kubelet: {maxPodsExpression: "max_pods < 110 ? max_pods : 110"}'
---
rule: max-pods-expression
broken: 'kubelet: {maxPodsExpression: "max_pods +"}'
fixes:
  (default_enis - 1) * (ips_per_eni - 1) + 2: 'kubelet: {maxPodsExpression: "(default_enis - 1) * (ips_per_eni - 1) + 2"}'
---
rule: pod-capacity
fixes:
  make limit 1 or more: "kubelet: {podCapacity: {limit: 30}}"
---
# containerd
rule: containerd-toml
broken: 'containerd: {config: "debug.level = info"}'
fixes:
  correct it: |
    containerd: {config: "debug.level = 'info'"}
---
rule: containerd-schema
fixes:
  remove the version line: 'containerd: {config: ""}'
---
rule: containerd-key
fixes:
  move it under [plugins."io.containerd.grpc.v1.cri".containerd], and set config_path = "/etc/containerd/certs.d": |
    containerd:
      config: |
        [plugins."io.containerd.grpc.v1.cri".containerd]
        discard_unpacked_layers = false
        [plugins."io.containerd.grpc.v1.cri".registry]
        config_path = "/etc/containerd/certs.d"
---
rule: containerd-value
fixes:
  without quotes: 'containerd: {config: "oom_score = -999"}'
---
rule: containerd-value
broken: |
  containerd: {config: "[plugins.'io.containerd.cri.v1.images']\nsnapshotter = 'soci'"}
fixes:
  remove it, and turn on featureGates.FastImagePull: "featureGates: {FastImagePull: true}"
---
rule: containerd-value
broken: |
  containerd: {config: "grpc.address = '/run/cri.sock'"}
fixes:
  remove it: ""
  give the same socket as kubelet.config.containerRuntimeEndpoint: |
    containerd: {config: "grpc.address = '/run/cri.sock'"}
    kubelet: {config: {containerRuntimeEndpoint: "unix:///run/cri.sock"}}
---
rule: containerd-unusual
fixes:
  set SystemdCgroup = true: |
    containerd: {config: "[plugins.'io.containerd.grpc.v1.cri'.containerd.runtimes.runc.options]\nSystemdCgroup = true"}
---
rule: runtime-spec-number
fixes:
  give 9007199254740992 or less: |
    containerd: {baseRuntimeSpec: {process: {rlimits: [{type: RLIMIT_NOFILE, hard: 9007199254740992}]}}}
---
rule: runtime-spec-value
fixes:
  raise hard to soft or more: |
    containerd: {baseRuntimeSpec: {process: {rlimits: [{type: RLIMIT_NOFILE, soft: 65536, hard: 65536}]}}}
---
rule: containerd-registry
fixes:
  use containerd.registries: 'containerd: {registries: [{host: docker.io, mirrors: [{url: "https://cache.example.com"}]}]}'
---
rule: registry
fixes:
  give one such as docker.io: "containerd: {registries: [{host: docker.io}]}"
  _default: "containerd: {registries: [{host: _default}]}"
---
rule: registry
broken: 'containerd: {registries: [{host: docker.io, mirrors: [{url: "https://nodes:hunter2@cache.example.com"}]}]}'
fixes:
  a login in auth, with secretsManager.mode Fetch: |
    secretsManager: {mode: Fetch}
    containerd: {registries: [{host: docker.io, mirrors: [{url: "https://cache.example.com", auth: {secret: {name: login}}}]}]}
---
rule: mirror-skipped
fixes:
  give docker.io as the host: 'containerd: {registries: [{host: docker.io, mirrors: [{url: "https://cache.example.com"}]}]}'
---
rule: mirror-skipped
broken: |
  containerd: {config: "[plugins.'io.containerd.cri.v1.images']\ndiscard_unpacked_layers = false"}
fixes:
  set config_path = "/etc/containerd/certs.d" under [plugins."io.containerd.cri.v1.images".registry]: |
    containerd:
      config: |
        [plugins."io.containerd.cri.v1.images"]
        discard_unpacked_layers = false
        [plugins."io.containerd.cri.v1.images".registry]
        config_path = "/etc/containerd/certs.d"
---
rule: mirror-skipped
broken: |
  featureGates: {FastImagePull: true}
  containerd: {registries: [{host: docker.io, mirrors: [{url: "https://cache.example.com"}]}]}
fixes:
  turn it off: 'containerd: {registries: [{host: docker.io, mirrors: [{url: "https://cache.example.com"}]}]}'
  name the mirror in each image's name: "featureGates: {FastImagePull: true}"
---
# nodeadm's own settings
rule: nodeadm-gate
fixes:
  move it to kubelet.config.featureGates: "kubelet: {config: {featureGates: {NodeSwap: true}}}"
---
rule: node-name-mapping
fixes:
  give the role an access entry of type EC2: |
    featureGates: {InstanceIdNodeName: true}
    # AWSManagedControlPlane
    spec: {accessEntries: [{principalARN: "arn:aws:iam::111122223333:role/nodes", type: ec2}]}
  map it to system:node:{{SessionName}}: |
    featureGates: {InstanceIdNodeName: true}
    # AWSManagedControlPlane
    spec:
      iamAuthenticatorConfig:
        mapRoles: [{rolearn: "arn:aws:iam::111122223333:role/nodes", username: "system:node:{{SessionName}}"}]
---
rule: environment
fixes:
  write containerd: 'instance: {environment: {containerd: {GOGC: "50"}}}'
---
rule: network
fixes:
  give one IP address: "instance: {network: {nameservers: [10.0.0.2]}}"
---
rule: local-storage
fixes:
  RAID0: "instance: {localStorage: {strategy: RAID0, mountPath: /mnt/disks}}"
  Mount: "instance: {localStorage: {strategy: Mount, mountPath: /mnt/disks}}"
  RAID10 on four disks or more: |
    instance: {localStorage: {strategy: RAID10, mountPath: /mnt/disks}}
    # AWSMachineTemplate
    spec: {template: {spec: {instanceType: m5d.24xlarge}}}
---
rule: recent-ami
fixes:
  look the image up with ami.eksLookupType: "instance: {network: {nameservers: [10.0.0.2]}}"
  list the rule in ignoreChecks: |
    instance: {network: {nameservers: [10.0.0.2]}}
    ignoreChecks: [recent-ami]
    # AWSMachineTemplate
    spec: {template: {spec: {ami: {id: ami-0123456789abcdef0}}}}
---
# Certificates
rule: certificate
fixes:
  give text that starts with -----BEGIN CERTIFICATE-----: "trustedCAs: [{content: <a certificate>}]"
---
rule: certificate-x509
fixes:
  copy it again, whole: "trustedCAs: [{content: <a certificate>}]"
---
rule: certificate-expired
fixes:
  replace it with the renewed one: "trustedCAs: [{content: <a certificate>}]"
  remove it: "trustedCAs: []"
---
rule: fetch-endpoint
fixes:
  give one that starts with https://: 'secretsManager: {mode: Fetch, endpoint: "https://vpce.example.com"}'
---
# The node group's other objects
rule: capa-secrets-manager
fixes:
  set its cloudInit.insecureSkipSecretsManager to true: ""
  secretsManager.mode here to Fetch: "secretsManager: {mode: Fetch}"
---
rule: capa-secrets-manager
broken: |
  # AWSMachineTemplate
  spec: {template: {spec: {cloudInit: null, ignition: {version: "3.4"}}}}
fixes:
  remove its ignition, set its cloudInit.insecureSkipSecretsManager to true: ""
---
rule: instance-profile
fixes:
  name the instance profile: |
    # AWSMachineTemplate
    spec: {template: {spec: {iamInstanceProfile: nodes.cluster-api-provider-aws.sigs.k8s.io}}}
---
rule: metadata-disabled
fixes:
  set its instanceMetadataOptions.httpEndpoint to enabled: |
    # AWSMachineTemplate
    spec: {template: {spec: {instanceMetadataOptions: {httpEndpoint: enabled, httpPutResponseHopLimit: 1}}}}
---
rule: replace-disabled
fixes:
  use RollingUpdate: |
    updatePolicy: Replace
    # MachineDeployment
    spec: {rollout: {strategy: {type: RollingUpdate}}}
  NewNodes: |
    updatePolicy: NewNodes
    # MachineDeployment
    spec: {rollout: {strategy: {type: OnDelete}}}
---
rule: ami-lookup
fixes:
  set its ami.eksLookupType to AmazonLinux2023: ""
---
rule: ami-lookup
broken: |
  # AWSMachineTemplate
  spec: {template: {spec: {instanceType: g5.xlarge, ami: {eksLookupType: AmazonLinuxGPU}}}}
fixes:
  set its ami.eksLookupType to AmazonLinux2023GPU: |
    # AWSMachineTemplate
    spec: {template: {spec: {instanceType: g5.xlarge, ami: {eksLookupType: AmazonLinux2023GPU}}}}
---
rule: ami-lookup
broken: |
  # AWSManagedMachinePool
  spec: {amiType: AL2023_x86_64_STANDARD, awsLaunchTemplate: null}
fixes:
  with amiType CUSTOM and an awsLaunchTemplate, and set its ami.eksLookupType to AmazonLinux2023: |
    # AWSManagedMachinePool
    spec: {amiType: CUSTOM, awsLaunchTemplate: {ami: {eksLookupType: AmazonLinux2023}}}
---
rule: ami-id
fixes:
  give an ID that starts with ami-: |
    # AWSMachineTemplate
    spec: {template: {spec: {ami: {id: ami-0123456789abcdef0}}}}
  leave it out and look the image up: ""
---
rule: ami-type
fixes:
  make a new pool with amiType CUSTOM: |
    # AWSManagedMachinePool
    spec: {amiType: CUSTOM}
---
rule: operating-system
fixes:
  make a new pool with amiType CUSTOM, and an image of Amazon Linux 2023: |
    # AWSManagedMachinePool
    spec: {amiType: CUSTOM, awsLaunchTemplate: {ami: {eksLookupType: AmazonLinux2023}}}
---
rule: operating-system
broken: |
  # AWSManagedControlPlane
  spec: {imageLookupBaseOS: ubuntu-24.04}
fixes:
  remove the control plane's imageLookup fields, and set its ami.eksLookupType to AmazonLinux2023: ""
---
rule: ami-mismatch
fixes:
  give as ami.id AWS's arm64 NVIDIA image: |
    # AWSMachineTemplate
    spec: {template: {spec: {instanceType: g5g.xlarge, ami: {id: ami-0123456789abcdef0}}}}
---
rule: ami-mismatch
broken: |
  # AWSMachineTemplate
  spec: {template: {spec: {rootVolume: {size: 10}}}}
fixes:
  give it 20 or more: |
    # AWSMachineTemplate
    spec: {template: {spec: {rootVolume: {size: 20}}}}
---
rule: ami-driver
fixes:
  set its ami.eksLookupType to AmazonLinux2023GPU: |
    # AWSMachineTemplate
    spec: {template: {spec: {instanceType: g5.xlarge, ami: {eksLookupType: AmazonLinux2023GPU}}}}
---
rule: ami-driver
broken: |
  containerd: {config: "[plugins.'io.containerd.cri.v1.runtime'.containerd]\ndefault_runtime_name = 'nvidia'"}
fixes:
  remove the runtime here: ""
  use NVIDIA's image: |
    containerd: {config: "[plugins.'io.containerd.cri.v1.runtime'.containerd]\ndefault_runtime_name = 'nvidia'"}
    # AWSMachineTemplate
    spec: {template: {spec: {ami: {eksLookupType: AmazonLinux2023GPU}}}}
---
rule: ami-driver
broken: |
  containerd: {config: "[plugins.'io.containerd.cri.v1.runtime'.containerd]\ndefault_runtime_name = 'runc'"}
  # AWSMachineTemplate
  spec: {template: {spec: {ami: {eksLookupType: AmazonLinux2023GPU}}}}
fixes:
  remove default_runtime_name: |
    # AWSMachineTemplate
    spec: {template: {spec: {ami: {eksLookupType: AmazonLinux2023GPU}}}}
  define runc with its runtime_type and SystemdCgroup = true: |
    containerd:
      config: |
        [plugins.'io.containerd.cri.v1.runtime'.containerd]
        default_runtime_name = 'runc'
        runtimes.runc = {runtime_type = 'io.containerd.runc.v2', options = {SystemdCgroup = true}}
    # AWSMachineTemplate
    spec: {template: {spec: {ami: {eksLookupType: AmazonLinux2023GPU}}}}
---
rule: instance-too-small
fixes:
  reserve less: |
    kubelet: {config: {systemReserved: {memory: 1Gi}}}
    # AWSMachineTemplate
    spec: {template: {spec: {instanceType: m5.large}}}
  use a larger type: "kubelet: {config: {systemReserved: {memory: 8Gi}}}"
---
rule: instance-too-small
broken: |
  kubelet: {maxPodsExpression: "400"}
  # AWSMachineTemplate
  spec: {template: {spec: {instanceType: c5.large}}}
fixes:
  with kubelet.podCapacity.limit in place of any other limit: |
    kubelet: {podCapacity: {prefixDelegation: true, limit: 110}}
    # AWSMachineTemplate
    spec: {template: {spec: {instanceType: c5.large}}}
  use a larger type: 'kubelet: {maxPodsExpression: "400"}'
---
rule: instance-too-small
broken: "instance: {localStorage: {strategy: RAID10}}"
fixes:
  use RAID0: "instance: {localStorage: {strategy: RAID0}}"
  a type with more disks: |
    instance: {localStorage: {strategy: RAID10}}
    # AWSMachineTemplate
    spec: {template: {spec: {instanceType: m5d.24xlarge}}}
---
rule: pod-reservation
fixes:
  replace it with kubelet.podCapacity: |
    kubelet: {podCapacity: {prefixDelegation: true, limit: 250}}
    # AWSMachineTemplate
    spec: {template: {spec: {instanceType: m5.large}}}
  'with maxPodsExpression: "250"': |
    kubelet: {maxPodsExpression: "250"}
    # AWSMachineTemplate
    spec: {template: {spec: {instanceType: m5.large}}}
  set kubeReserved.memory: |
    kubelet: {config: {maxPods: 250, kubeReserved: {memory: 3005Mi}}}
    # AWSMachineTemplate
    spec: {template: {spec: {instanceType: m5.large}}}
---
rule: pod-reservation
broken: |
  kubelet: {config: {maxPods: 110}}
  # AWSMachineTemplate
  spec: {template: {spec: {instanceType: t3.micro}}}
fixes:
  allow fewer pods: |
    kubelet: {config: {maxPods: 8}}
    # AWSMachineTemplate
    spec: {template: {spec: {instanceType: t3.micro}}}
---
rule: pod-reservation
broken: 'kubelet: {maxPodsExpression: "default_enis * (ips_per_eni - 1) * 16 + 2"}'
fixes:
  replace it with kubelet.podCapacity: "kubelet: {podCapacity: {prefixDelegation: true}}"
---
rule: version-skew
fixes:
  upgrade the control plane first: |
    # AWSManagedControlPlane
    spec: {version: v1.34.0}
  give the group 1.33: |
    # AWSManagedControlPlane
    spec: {version: v1.33.0}
    # MachineDeployment
    spec: {template: {spec: {version: v1.33.0}}}
---
rule: version-skew
broken: |
  # AWSManagedControlPlane
  spec: {version: v1.34.0}
  # MachineDeployment
  spec: {template: {spec: {version: v1.30.0}}}
fixes:
  give the group 1.31 or later: |
    # AWSManagedControlPlane
    spec: {version: v1.34.0}
    # MachineDeployment
    spec: {template: {spec: {version: v1.31.0}}}
---
rule: scale-from-zero
fixes:
  'set {capacity.cluster-autoscaler.kubernetes.io/labels: "team=data", capacity.cluster-autoscaler.kubernetes.io/maxPods: "58"}': |
    kubelet: {labels: {team: data}}
    # MachineDeployment
    metadata:
      annotations:
        cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size: "0"
        cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size: "5"
        capacity.cluster-autoscaler.kubernetes.io/labels: team=data
        capacity.cluster-autoscaler.kubernetes.io/maxPods: "58"
  annotateForAutoscaler has the controller keep those that you leave out: |
    kubelet: {labels: {team: data}}
    annotateForAutoscaler: true
    # MachineDeployment
    metadata:
      annotations:
        cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size: "0"
        cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size: "5"
---
rule: capa-prunes
fixes:
  move to nodeadm.bootstrap.cluster.x-k8s.io/v1beta2: "updatePolicy: Replace"
---
# Proxies, files, users and disks
rule: proxy
fixes:
  give one such as: 'proxy: {https: "http://proxy.example.com:3128"}'
---
rule: proxy-by-hand
fixes:
  use spec.proxy: 'proxy: {http: "http://proxy.example.com:3128"}'
  list 169.254.169.254: |
    instance:
      environment:
        default: {HTTP_PROXY: "http://proxy.example.com:3128", NO_PROXY: "169.254.169.254,.eks.amazonaws.com,10.0.0.0/16"}
---
rule: file-path
fixes:
  give a path such as: "files: [{path: /etc/motd, content: Welcome}]"
---
rule: file-permissions
fixes:
  give a quoted mode: 'files: [{path: /etc/motd, content: Welcome, permissions: "0600"}]'
---
rule: file-owner
fixes:
  give user:group: 'files: [{path: /etc/motd, content: Welcome, owner: "ec2-user:ec2-user"}]'
  run chown: |
    files: [{path: /etc/motd, content: Welcome}]
    preNodeadmCommands: ["chown 1000:1000 /etc/motd"]
---
rule: file-owner-unknown
fixes:
  add it to users: |
    files: [{path: /etc/motd, content: Welcome, owner: nginx}]
    users: [{name: nginx}]
---
rule: file-encoding
fixes:
  encode it so: "files: [{path: /etc/motd, content: V2VsY29tZSE=, encoding: base64}]"
  leave encoding out: 'files: [{path: /etc/motd, content: "Welcome!"}]'
---
rule: file-source
fixes:
  name exactly one: |
    files: [{path: /etc/motd, contentFrom: {configMap: {name: motd, key: text}}}]
    # ConfigMap
    {apiVersion: v1, metadata: {name: motd}, data: {text: Welcome}}
---
rule: file-template
fixes:
  cluster.name: 'files: [{path: /etc/motd, template: true, content: "Welcome to {{cluster.name}}"}]'
  for literal braces: "files: [{path: /etc/motd, template: true, content: 'Welcome to \\{{cluster.nmae}}'}]"
---
rule: user
fixes:
  set shell to /sbin/nologin: "users: [{name: deploy, shell: /sbin/nologin}]"
---
rule: user-password
fixes:
  store the output of openssl passwd -6: |
    secretsManager: {mode: Fetch}
    users: [{name: deploy, lockPassword: false, passwdFrom: {secret: {name: deploy, key: hash}}}]
    # Secret
    {apiVersion: v1, metadata: {name: deploy}, stringData: {hash: "$6$salt$hash"}}
---
rule: host-doubtful
fixes:
  give servers: "ntp: {enabled: true, servers: [169.254.169.123]}"
  leave ntp out: ""
---
rule: disk
fixes:
  as the device: "diskSetup: {filesystems: [{device: /dev/nvme1n1p1, filesystem: xfs, label: data}]}"
---
rule: mount
fixes:
  start it with /: "mounts: [[/dev/nvme1n1, /data]]"
---
# Commands
rule: commands-twice
fixes:
  move these commands: "preNodeadmCommands: [echo one, echo two]"
---
rule: command-nul
fixes:
  write it as printf: |
    preNodeadmCommands:
    - printf 'a\0' > /tmp/names
---
rule: command-syntax
fixes:
  in double quotes: |
    preNodeadmCommands:
    - echo "the node's disks are ready"
---
rule: command-al2
fixes:
  move its arguments to spec.kubelet: "kubelet: {labels: {team: data}}"
---
rule: command-al2
broken: |
  preNodeadmCommands:
  - amazon-linux-extras install -y nginx1
fixes:
  use dnf install: |
    preNodeadmCommands:
    - dnf install -y nginx
---
rule: command-doubtful
fixes:
  use ctr or nerdctl: |
    preNodeadmCommands:
    - systemctl start containerd
    - ctr --namespace k8s.io images pull docker.io/library/busybox:1
  install it first: |
    preNodeadmCommands:
    - dnf install -y docker
    - systemctl start docker
    - docker pull busybox
---
rule: command-doubtful
broken: |
  preNodeadmCommands:
  - dnf install tmux
fixes:
  add -y: |
    preNodeadmCommands:
    - dnf install -y tmux
---
rule: command-doubtful
broken: |
  preNodeadmCommands:
  - dnf install -y tmux curl
fixes:
  leave curl out: |
    preNodeadmCommands:
    - dnf install -y tmux
  add --allowerasing: |
    preNodeadmCommands:
    - dnf install -y --allowerasing tmux curl
---
rule: command-doubtful
broken: |
  preNodeadmCommands:
  - curl http://169.254.169.254/latest/meta-data/instance-id
fixes:
  use ec2-metadata: |
    preNodeadmCommands:
    - ec2-metadata --instance-id
---
rule: command-deadlock
fixes:
  remove it: ""
---
rule: command-deadlock
broken: |
  preNodeadmCommands:
  - until systemctl is-active kubelet; do sleep 1; done
fixes:
  use postNodeadmCommands: |
    postNodeadmCommands:
    - until systemctl is-active kubelet; do sleep 1; done
---
rule: command-deadlock
broken: |
  files:
  - path: /etc/systemd/system/agent.service
    content: |
      [Unit]
      After=multi-user.target
      [Service]
      ExecStart=/opt/agent
  preNodeadmCommands:
  - systemctl start agent
fixes:
  add --no-block: |
    files:
    - path: /etc/systemd/system/agent.service
      content: |
        [Unit]
        After=multi-user.target
        [Service]
        ExecStart=/opt/agent
    preNodeadmCommands:
    - systemctl start --no-block agent
---
# What files, commands and units do
rule: path-rewritten
fixes:
  use spec.containerd.config: "containerd: {config: oom_score = -999}"
---
rule: path-rewritten
broken: |
  files:
  - path: /etc/eks/image-credential-provider/config.json
    content: |
      apiVersion: kubelet.config.k8s.io/v1
      kind: CredentialProviderConfig
      providers:
      - name: ecr-credential-provider
        apiVersion: credentialprovider.kubelet.k8s.io/v1
        matchImages: ["*.dkr.ecr.*.amazonaws.com"]
        defaultCacheDuration: 6h
fixes:
  to name a file of your own: |
    kubelet: {flags: [--image-credential-provider-config=/etc/eks/providers.yaml]}
    files:
    - path: /etc/eks/providers.yaml
      content: |
        apiVersion: kubelet.config.k8s.io/v1
        kind: CredentialProviderConfig
        providers:
        - name: ecr-credential-provider
          apiVersion: credentialprovider.kubelet.k8s.io/v1
          matchImages: ["*.dkr.ecr.*.amazonaws.com"]
          defaultCacheDuration: 6h
---
rule: kubelet-doubtful
broken: "kubelet: {flags: [--image-credential-provider-config=/etc/eks/providers.yaml]}"
fixes:
  add it to files: |
    kubelet: {flags: [--image-credential-provider-config=/etc/eks/providers.yaml]}
    files:
    - path: /etc/eks/providers.yaml
      content: |
        apiVersion: kubelet.config.k8s.io/v1
        kind: CredentialProviderConfig
        providers:
        - name: ecr-credential-provider
          apiVersion: credentialprovider.kubelet.k8s.io/v1
          matchImages: ["*.dkr.ecr.*.amazonaws.com"]
          defaultCacheDuration: 6h
---
rule: path-rewritten
broken: |
  featureGates: {FastImagePull: true}
  files: [{path: /etc/soci-snapshotter-grpc/config.toml, content: debug = true}]
fixes:
  write it elsewhere: |
    featureGates: {FastImagePull: true}
    files:
    - path: /etc/systemd/system/soci-snapshotter.service.d/own.conf
      content: |
        [Service]
        ExecStart=
        ExecStart=/usr/bin/soci-snapshotter-grpc --config /etc/soci.toml
    - {path: /etc/soci.toml, content: debug = true}
---
rule: file-unread
broken: "files: [{path: /etc/sysconfig/kubelet, content: KUBELET_EXTRA_ARGS=--v=2}]"
fixes:
  use spec.kubelet.flags: "kubelet: {flags: [--v=2]}"
---
rule: mount-hides
fixes:
  use instance.localStorage: "instance: {localStorage: {strategy: RAID0}}"
  copy the folder's content to it: |
    preNodeadmCommands:
    - mount /dev/nvme1n1 /mnt
    - cp -a /var/lib/kubelet/. /mnt/
    - umount /mnt
    - echo '/dev/nvme1n1 /var/lib/kubelet xfs defaults 0 0' >>/etc/fstab
    - mount /var/lib/kubelet
---
rule: mount-hides
broken: "mounts: [[/dev/nvme1n1, /var/lib/containerd]]"
fixes:
  images import: |
    mounts: [[/dev/nvme1n1, /var/lib/containerd]]
    preNodeadmCommands:
    - systemctl start containerd
    - ctr --namespace k8s.io images import /etc/eks/pause.tar
  copy the folder's content to it: |
    preNodeadmCommands:
    - mount /dev/nvme1n1 /mnt
    - cp -a /var/lib/containerd/. /mnt/
    - umount /mnt
    - echo '/dev/nvme1n1 /var/lib/containerd xfs defaults 0 0' >>/etc/fstab
    - mount /var/lib/containerd
---
rule: mount-hides
broken: |
  preNodeadmCommands:
  - rm -rf /var/lib/kubelet
fixes:
  copy it back afterwards: |
    preNodeadmCommands:
    - cp -a /var/lib/kubelet /tmp/
    - rm -rf /var/lib/kubelet
    - cp -a /tmp/kubelet /var/lib/
---
rule: pause-image
fixes:
  copy the folder's content to it: |
    preNodeadmCommands:
    - mount /dev/nvme1n1 /mnt
    - cp -a /var/lib/containerd/. /mnt/
    - umount /mnt
    - echo '/dev/nvme1n1 /var/lib/containerd xfs defaults 0 0' >>/etc/fstab
    - mount /var/lib/containerd
  images import: |
    preNodeadmCommands:
    - mount /dev/nvme1n1 /var/lib/containerd
    - systemctl start containerd
    - ctr --namespace k8s.io images import /etc/eks/pause.tar
---
rule: containerd-root
fixes:
  copy that folder: |
    containerd: {config: 'root = "/data/containerd"'}
    preNodeadmCommands:
    - mkdir -p /data
    - cp -a /var/lib/containerd /data/
  use instance.localStorage: "instance: {localStorage: {strategy: RAID0}}"
---
rule: local-storage-early
fixes:
  in postNodeadmCommands: |
    instance: {localStorage: {strategy: RAID0}}
    postNodeadmCommands: [mkdir -p /mnt/k8s-disks/0/cache]
---
rule: unit-stopped
fixes:
  remove it: ""
---
rule: unit-stopped
broken: "postNodeadmCommands: [systemctl stop kubelet]"
fixes:
  start it again: "postNodeadmCommands: [systemctl stop kubelet, systemctl start kubelet]"
---
rule: unit-file
fixes:
  put its section: |
    files:
    - path: /etc/systemd/system/containerd.service.d/limits.conf
      content: |
        [Service]
        LimitNOFILE=1048576
---
rule: unit-file
broken: |
  files:
  - path: /etc/systemd/system/containerd.service.d/limits.conf
    content: |
      [Service]
      ExecStart=/usr/bin/containerd -l debug
fixes:
  put an empty ExecStart= before it: |
    files:
    - path: /etc/systemd/system/containerd.service.d/limits.conf
      content: |
        [Service]
        ExecStart=
        ExecStart=/usr/bin/containerd -l debug
---
rule: swap
fixes:
  set kubelet.config.failSwapOn to false: |
    preNodeadmCommands: [swapon /dev/nvme1n1]
    kubelet: {config: {failSwapOn: false}}
---
rule: sysctl
fixes:
  leave that setting out: ""
---
rule: hosts-file
fixes:
  correct it: |
    files:
    - path: /etc/containerd/certs.d/docker.io/hosts.toml
      content: |
        [host."https://cache.example.com"]
        capabilities = ["pull"]
---
# Drop-in files
rule: drop-in
fixes:
  give that: |
    files:
    - path: /etc/eks/nodeadm.d/20-pids.yaml
      content: |
        apiVersion: node.eks.aws/v1alpha1
        kind: NodeConfig
        spec: {kubelet: {config: {podPidsLimit: 2048}}}
---
rule: drop-in-ignored
fixes:
  move its settings to kubelet.config: "kubelet: {config: {podPidsLimit: 2048}}"
---
rule: drop-in-ignored
broken: |
  files:
  - path: /etc/eks/nodeadm.d/20-pids.conf
    content: |
      apiVersion: node.eks.aws/v1alpha1
      kind: NodeConfig
      spec: {kubelet: {config: {podPidsLimit: 2048}}}
fixes:
  rename it: |
    files:
    - path: /etc/eks/nodeadm.d/20-pids.yaml
      content: |
        apiVersion: node.eks.aws/v1alpha1
        kind: NodeConfig
        spec: {kubelet: {config: {podPidsLimit: 2048}}}
