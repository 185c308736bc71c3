name: empty-spec
spec: {}
---
name: kubelet-flags-only
spec:
  kubelet:
    flags: ["--register-with-taints=key=value:NoExecute"]
---
name: kubelet-config-only
spec:
  kubelet:
    config:
      evictionHard: {memory.available: 2000Mi}
---
name: kubelet-config-and-flags
spec:
  kubelet:
    config: {maxPods: 110, shutdownGracePeriod: 30s, featureGates: {RotateKubeletServerCertificate: true}}
    flags: ["--node-labels=team=data,tier=batch", "--v=2"]
---
name: repo-file-eviction-and-pre-bootstrap-commands
spec:
  files:
    - path: /etc/yum.repos.d/extra.repo
      owner: root:root
      permissions: "0755"
      content: |-
        [baseos]
        name=Extra - BaseOS
        baseurl=https://mirror.example.com/9/BaseOS/$basearch/os/
        enabled=1

        [appstream]
        name=Extra - AppStream
        enabled=1
  kubelet:
    config:
      evictionHard: {memory.available: 2000Mi}
  preBootstrapCommands:
    - yum -y update; yum -y install nfs-utils lvm2
---
name: pre-nodeadm-commands-with-heredoc
spec:
  preNodeadmCommands:
    - echo "start" >> /var/log/prep.log
    - |
      cat <<'END' > /etc/sysctl.d/90-inotify.conf
      fs.inotify.max_user_watches = 524288
      END
---
name: node-feature-gates
spec:
  featureGates: {InstanceIdNodeName: true, FastImagePull: false}
---
name: containerd-one-table
spec:
  containerd:
    config: |
      [plugins."io.containerd.grpc.v1.cri".containerd]
      discard_unpacked_layers = false
---
name: containerd-base-runtime-spec
spec:
  containerd:
    baseRuntimeSpec:
      process:
        rlimits: [{type: RLIMIT_NOFILE, soft: 1024, hard: 1048576}]
---
name: kubelet-values-that-look-like-other-types
spec:
  kubelet:
    config:
      staticPodURLHeader: {X-Mode: ["on", "no", "0755", "1_000", "12:30:45", "2026-01-01", "null"]}
---
name: file-starts-indented
spec:
  files:
    - path: /etc/motd
      content: "    Welcome\nManaged by the platform team\n"
---
name: file-not-ascii
spec:
  files:
    - path: /etc/issue.net
      content: "Zugriff nur für Befugte — 関係者のみ\n"
---
name: command-not-ascii
spec:
  preNodeadmCommands: ['echo "✓ préparé" > /var/log/prep.log']
---
name: file-holds-a-mime-document
spec:
  files:
    - path: /opt/sample-userdata.txt
      content: "Content-Type: multipart/mixed; boundary=\"//\"\n\n--//\nContent-Type: text/plain\n\nhello\n--//--\n"
---
name: command-holds-a-mime-boundary
spec:
  preNodeadmCommands: ["cat > /opt/sample.txt <<'END'\n--//\nEND", "echo after"]
---
name: file-with-braces-stays-literal
spec:
  files:
    - path: /etc/fluent-bit/record.tpl
      content: "node={{ hostname }} {{#if x}}${HOME}{{/if}}\n"
---
name: file-base64
spec:
  files:
    - {path: /opt/blob.bin, encoding: base64, content: AAECA/7/}
---
name: file-from-secret-is-byte-exact
secrets: {registry: {token: "s3cr3t-without-newline"}}
spec:
  ignoreChecks: [secret-in-userdata]
  files:
    - {path: /etc/registry/token, permissions: "0600", contentFrom: {secret: {name: registry, key: token}}}
    - {path: /etc/registry/host, content: "registry.example.com\n"}
---
name: binary-file-from-secret
base64Secrets: {keytab: {krb5: "BQIAAABHAAL//gCA"}}
spec:
  ignoreChecks: [secret-in-userdata]
  files:
    - {path: /etc/krb5.keytab, contentFrom: {secret: {name: keytab, key: krb5}}}
---
name: user-with-key
spec:
  users:
    - name: ops
      sudo: ALL=(ALL) NOPASSWD:ALL
      groups: wheel, adm
      sshAuthorizedKeys: [ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIEXAMPLEEXAMPLEEXAMPLEEXAMPLEEXAMPLE0000 ops@example.com]
---
name: user-sudo-rule-with-colon-space
spec:
  users:
    - {name: deploy, sudo: "ALL=(ALL) NOPASSWD: ALL"}
  files:
    - {path: /etc/deploy.conf, content: "enabled\n"}
---
name: user-password-from-secret
secrets: {console: {hash: "$6$rounds=4096$salt$Xk1"}}
spec:
  ignoreChecks: [secret-in-userdata]
  users:
    - {name: console, lockPassword: false, passwdFrom: {secret: {name: console, key: hash}}}
---
name: ntp-on
spec:
  ntp: {enabled: true, servers: [time.example.com, "2001:db8::123"]}
---
name: ntp-off
spec:
  ntp: {enabled: false}
---
name: data-disk
spec:
  diskSetup:
    partitions: [{device: /dev/nvme1n1, layout: true, overwrite: false, tableType: gpt}]
    filesystems: [{device: /dev/nvme1n1, filesystem: xfs, label: data, partition: auto}]
  mounts: [[LABEL=data, /data]]
---
name: mkfs-options-and-full-fstab-line
spec:
  diskSetup:
    filesystems: [{device: /dev/nvme1n1, filesystem: ext4, label: data, extraOpts: ["-m", "0"]}]
  mounts: [[LABEL=data, /data, ext4, "defaults,nofail", "0", "2"]]
---
name: machine-pool
owner: MachinePool
spec:
  kubelet: {flags: ["--node-labels=pool=blue"]}
---
name: local-nvme-raid
spec:
  instance:
    localStorage: {strategy: RAID0, disabledMounts: [PodLogs]}
---
name: proxy-environment
spec:
  instance:
    environment:
      default: {HTTPS_PROXY: "http://proxy.example.com:3128", NO_PROXY: "localhost,.internal", FIPS: "on"}
---
name: max-pods-expression
spec:
  kubelet: {maxPodsExpression: "((default_enis - 1) * (ips_per_eni - 1)) + 2"}
---
name: endpoint-host-without-scheme
cluster: {spec: {controlPlaneEndpoint: {host: api.example.com, port: 443}}}
controlPlane: {spec: {controlPlaneEndpoint: {host: api.example.com, port: 443}}}
expect: {nodeConfig: {cluster: {apiServerEndpoint: "https://api.example.com"}}}
spec: {}
---
name: endpoint-ipv6-address
cluster: {spec: {controlPlaneEndpoint: {host: "fd12:3456::10", port: 6443}}}
controlPlane: {spec: {controlPlaneEndpoint: {host: "fd12:3456::10", port: 6443}}}
expect: {nodeConfig: {cluster: {apiServerEndpoint: "https://[fd12:3456::10]:6443"}}}
spec: {}
---
name: cluster-name-of-digits
controlPlane: {spec: {eksClusterName: "20260101"}}
expect: {nodeConfig: {cluster: {name: "20260101"}}}
spec: {}
---
name: service-range-left-to-eks
liveCluster: true
cluster: {spec: {clusterNetwork: null}}
expect: {nodeConfig: {cluster: {cidr: 10.100.0.0/16}}}
spec: {}
---
name: ipv6-cluster-with-range-given
cluster: {spec: {clusterNetwork: null}}
controlPlane: {spec: {network: {vpc: {ipv6: {cidrBlock: "2001:db8:1:100::/56"}}}}}
expect: {nodeConfig: {cluster: {cidr: "fd00:1:2::/108"}}}
spec:
  cluster: {cidr: "fd00:1:2::/108"}
---
name: node-local-dns-wins
spec:
  kubelet:
    config: {clusterDNS: [169.254.20.10]}
---
name: quoted-labels-flag
spec:
  kubelet:
    flags: ['--node-labels="team=data,tier=batch"']
---
name: text-file-over-16-kb
spec:
  files:
    - path: /etc/audit/rules.d/50-services.rules
      content: |
        # rule 0
        -w /etc/service-0/settings.conf -p wa -k settings-change
        # rule 1
        -w /etc/service-1/settings.conf -p wa -k settings-change
        # rule 2
        -w /etc/service-2/settings.conf -p wa -k settings-change
        # rule 3
        -w /etc/service-3/settings.conf -p wa -k settings-change
        # rule 4
        -w /etc/service-4/settings.conf -p wa -k settings-change
        # rule 5
        -w /etc/service-5/settings.conf -p wa -k settings-change
        # rule 6
        -w /etc/service-6/settings.conf -p wa -k settings-change
        # rule 7
        -w /etc/service-7/settings.conf -p wa -k settings-change
        # rule 8
        -w /etc/service-8/settings.conf -p wa -k settings-change
        # rule 9
        -w /etc/service-9/settings.conf -p wa -k settings-change
        # rule 10
        -w /etc/service-10/settings.conf -p wa -k settings-change
        # rule 11
        -w /etc/service-11/settings.conf -p wa -k settings-change
        # rule 12
        -w /etc/service-12/settings.conf -p wa -k settings-change
        # rule 13
        -w /etc/service-13/settings.conf -p wa -k settings-change
        # rule 14
        -w /etc/service-14/settings.conf -p wa -k settings-change
        # rule 15
        -w /etc/service-15/settings.conf -p wa -k settings-change
        # rule 16
        -w /etc/service-16/settings.conf -p wa -k settings-change
        # rule 17
        -w /etc/service-17/settings.conf -p wa -k settings-change
        # rule 18
        -w /etc/service-18/settings.conf -p wa -k settings-change
        # rule 19
        -w /etc/service-19/settings.conf -p wa -k settings-change
        # rule 20
        -w /etc/service-20/settings.conf -p wa -k settings-change
        # rule 21
        -w /etc/service-21/settings.conf -p wa -k settings-change
        # rule 22
        -w /etc/service-22/settings.conf -p wa -k settings-change
        # rule 23
        -w /etc/service-23/settings.conf -p wa -k settings-change
        # rule 24
        -w /etc/service-24/settings.conf -p wa -k settings-change
        # rule 25
        -w /etc/service-25/settings.conf -p wa -k settings-change
        # rule 26
        -w /etc/service-26/settings.conf -p wa -k settings-change
        # rule 27
        -w /etc/service-27/settings.conf -p wa -k settings-change
        # rule 28
        -w /etc/service-28/settings.conf -p wa -k settings-change
        # rule 29
        -w /etc/service-29/settings.conf -p wa -k settings-change
        # rule 30
        -w /etc/service-30/settings.conf -p wa -k settings-change
        # rule 31
        -w /etc/service-31/settings.conf -p wa -k settings-change
        # rule 32
        -w /etc/service-32/settings.conf -p wa -k settings-change
        # rule 33
        -w /etc/service-33/settings.conf -p wa -k settings-change
        # rule 34
        -w /etc/service-34/settings.conf -p wa -k settings-change
        # rule 35
        -w /etc/service-35/settings.conf -p wa -k settings-change
        # rule 36
        -w /etc/service-36/settings.conf -p wa -k settings-change
        # rule 37
        -w /etc/service-37/settings.conf -p wa -k settings-change
        # rule 38
        -w /etc/service-38/settings.conf -p wa -k settings-change
        # rule 39
        -w /etc/service-39/settings.conf -p wa -k settings-change
        # rule 40
        -w /etc/service-40/settings.conf -p wa -k settings-change
        # rule 41
        -w /etc/service-41/settings.conf -p wa -k settings-change
        # rule 42
        -w /etc/service-42/settings.conf -p wa -k settings-change
        # rule 43
        -w /etc/service-43/settings.conf -p wa -k settings-change
        # rule 44
        -w /etc/service-44/settings.conf -p wa -k settings-change
        # rule 45
        -w /etc/service-45/settings.conf -p wa -k settings-change
        # rule 46
        -w /etc/service-46/settings.conf -p wa -k settings-change
        # rule 47
        -w /etc/service-47/settings.conf -p wa -k settings-change
        # rule 48
        -w /etc/service-48/settings.conf -p wa -k settings-change
        # rule 49
        -w /etc/service-49/settings.conf -p wa -k settings-change
        # rule 50
        -w /etc/service-50/settings.conf -p wa -k settings-change
        # rule 51
        -w /etc/service-51/settings.conf -p wa -k settings-change
        # rule 52
        -w /etc/service-52/settings.conf -p wa -k settings-change
        # rule 53
        -w /etc/service-53/settings.conf -p wa -k settings-change
        # rule 54
        -w /etc/service-54/settings.conf -p wa -k settings-change
        # rule 55
        -w /etc/service-55/settings.conf -p wa -k settings-change
        # rule 56
        -w /etc/service-56/settings.conf -p wa -k settings-change
        # rule 57
        -w /etc/service-57/settings.conf -p wa -k settings-change
        # rule 58
        -w /etc/service-58/settings.conf -p wa -k settings-change
        # rule 59
        -w /etc/service-59/settings.conf -p wa -k settings-change
        # rule 60
        -w /etc/service-60/settings.conf -p wa -k settings-change
        # rule 61
        -w /etc/service-61/settings.conf -p wa -k settings-change
        # rule 62
        -w /etc/service-62/settings.conf -p wa -k settings-change
        # rule 63
        -w /etc/service-63/settings.conf -p wa -k settings-change
        # rule 64
        -w /etc/service-64/settings.conf -p wa -k settings-change
        # rule 65
        -w /etc/service-65/settings.conf -p wa -k settings-change
        # rule 66
        -w /etc/service-66/settings.conf -p wa -k settings-change
        # rule 67
        -w /etc/service-67/settings.conf -p wa -k settings-change
        # rule 68
        -w /etc/service-68/settings.conf -p wa -k settings-change
        # rule 69
        -w /etc/service-69/settings.conf -p wa -k settings-change
        # rule 70
        -w /etc/service-70/settings.conf -p wa -k settings-change
        # rule 71
        -w /etc/service-71/settings.conf -p wa -k settings-change
        # rule 72
        -w /etc/service-72/settings.conf -p wa -k settings-change
        # rule 73
        -w /etc/service-73/settings.conf -p wa -k settings-change
        # rule 74
        -w /etc/service-74/settings.conf -p wa -k settings-change
        # rule 75
        -w /etc/service-75/settings.conf -p wa -k settings-change
        # rule 76
        -w /etc/service-76/settings.conf -p wa -k settings-change
        # rule 77
        -w /etc/service-77/settings.conf -p wa -k settings-change
        # rule 78
        -w /etc/service-78/settings.conf -p wa -k settings-change
        # rule 79
        -w /etc/service-79/settings.conf -p wa -k settings-change
        # rule 80
        -w /etc/service-80/settings.conf -p wa -k settings-change
        # rule 81
        -w /etc/service-81/settings.conf -p wa -k settings-change
        # rule 82
        -w /etc/service-82/settings.conf -p wa -k settings-change
        # rule 83
        -w /etc/service-83/settings.conf -p wa -k settings-change
        # rule 84
        -w /etc/service-84/settings.conf -p wa -k settings-change
        # rule 85
        -w /etc/service-85/settings.conf -p wa -k settings-change
        # rule 86
        -w /etc/service-86/settings.conf -p wa -k settings-change
        # rule 87
        -w /etc/service-87/settings.conf -p wa -k settings-change
        # rule 88
        -w /etc/service-88/settings.conf -p wa -k settings-change
        # rule 89
        -w /etc/service-89/settings.conf -p wa -k settings-change
        # rule 90
        -w /etc/service-90/settings.conf -p wa -k settings-change
        # rule 91
        -w /etc/service-91/settings.conf -p wa -k settings-change
        # rule 92
        -w /etc/service-92/settings.conf -p wa -k settings-change
        # rule 93
        -w /etc/service-93/settings.conf -p wa -k settings-change
        # rule 94
        -w /etc/service-94/settings.conf -p wa -k settings-change
        # rule 95
        -w /etc/service-95/settings.conf -p wa -k settings-change
        # rule 96
        -w /etc/service-96/settings.conf -p wa -k settings-change
        # rule 97
        -w /etc/service-97/settings.conf -p wa -k settings-change
        # rule 98
        -w /etc/service-98/settings.conf -p wa -k settings-change
        # rule 99
        -w /etc/service-99/settings.conf -p wa -k settings-change
        # rule 100
        -w /etc/service-100/settings.conf -p wa -k settings-change
        # rule 101
        -w /etc/service-101/settings.conf -p wa -k settings-change
        # rule 102
        -w /etc/service-102/settings.conf -p wa -k settings-change
        # rule 103
        -w /etc/service-103/settings.conf -p wa -k settings-change
        # rule 104
        -w /etc/service-104/settings.conf -p wa -k settings-change
        # rule 105
        -w /etc/service-105/settings.conf -p wa -k settings-change
        # rule 106
        -w /etc/service-106/settings.conf -p wa -k settings-change
        # rule 107
        -w /etc/service-107/settings.conf -p wa -k settings-change
        # rule 108
        -w /etc/service-108/settings.conf -p wa -k settings-change
        # rule 109
        -w /etc/service-109/settings.conf -p wa -k settings-change
        # rule 110
        -w /etc/service-110/settings.conf -p wa -k settings-change
        # rule 111
        -w /etc/service-111/settings.conf -p wa -k settings-change
        # rule 112
        -w /etc/service-112/settings.conf -p wa -k settings-change
        # rule 113
        -w /etc/service-113/settings.conf -p wa -k settings-change
        # rule 114
        -w /etc/service-114/settings.conf -p wa -k settings-change
        # rule 115
        -w /etc/service-115/settings.conf -p wa -k settings-change
        # rule 116
        -w /etc/service-116/settings.conf -p wa -k settings-change
        # rule 117
        -w /etc/service-117/settings.conf -p wa -k settings-change
        # rule 118
        -w /etc/service-118/settings.conf -p wa -k settings-change
        # rule 119
        -w /etc/service-119/settings.conf -p wa -k settings-change
        # rule 120
        -w /etc/service-120/settings.conf -p wa -k settings-change
        # rule 121
        -w /etc/service-121/settings.conf -p wa -k settings-change
        # rule 122
        -w /etc/service-122/settings.conf -p wa -k settings-change
        # rule 123
        -w /etc/service-123/settings.conf -p wa -k settings-change
        # rule 124
        -w /etc/service-124/settings.conf -p wa -k settings-change
        # rule 125
        -w /etc/service-125/settings.conf -p wa -k settings-change
        # rule 126
        -w /etc/service-126/settings.conf -p wa -k settings-change
        # rule 127
        -w /etc/service-127/settings.conf -p wa -k settings-change
        # rule 128
        -w /etc/service-128/settings.conf -p wa -k settings-change
        # rule 129
        -w /etc/service-129/settings.conf -p wa -k settings-change
        # rule 130
        -w /etc/service-130/settings.conf -p wa -k settings-change
        # rule 131
        -w /etc/service-131/settings.conf -p wa -k settings-change
        # rule 132
        -w /etc/service-132/settings.conf -p wa -k settings-change
        # rule 133
        -w /etc/service-133/settings.conf -p wa -k settings-change
        # rule 134
        -w /etc/service-134/settings.conf -p wa -k settings-change
        # rule 135
        -w /etc/service-135/settings.conf -p wa -k settings-change
        # rule 136
        -w /etc/service-136/settings.conf -p wa -k settings-change
        # rule 137
        -w /etc/service-137/settings.conf -p wa -k settings-change
        # rule 138
        -w /etc/service-138/settings.conf -p wa -k settings-change
        # rule 139
        -w /etc/service-139/settings.conf -p wa -k settings-change
        # rule 140
        -w /etc/service-140/settings.conf -p wa -k settings-change
        # rule 141
        -w /etc/service-141/settings.conf -p wa -k settings-change
        # rule 142
        -w /etc/service-142/settings.conf -p wa -k settings-change
        # rule 143
        -w /etc/service-143/settings.conf -p wa -k settings-change
        # rule 144
        -w /etc/service-144/settings.conf -p wa -k settings-change
        # rule 145
        -w /etc/service-145/settings.conf -p wa -k settings-change
        # rule 146
        -w /etc/service-146/settings.conf -p wa -k settings-change
        # rule 147
        -w /etc/service-147/settings.conf -p wa -k settings-change
        # rule 148
        -w /etc/service-148/settings.conf -p wa -k settings-change
        # rule 149
        -w /etc/service-149/settings.conf -p wa -k settings-change
        # rule 150
        -w /etc/service-150/settings.conf -p wa -k settings-change
        # rule 151
        -w /etc/service-151/settings.conf -p wa -k settings-change
        # rule 152
        -w /etc/service-152/settings.conf -p wa -k settings-change
        # rule 153
        -w /etc/service-153/settings.conf -p wa -k settings-change
        # rule 154
        -w /etc/service-154/settings.conf -p wa -k settings-change
        # rule 155
        -w /etc/service-155/settings.conf -p wa -k settings-change
        # rule 156
        -w /etc/service-156/settings.conf -p wa -k settings-change
        # rule 157
        -w /etc/service-157/settings.conf -p wa -k settings-change
        # rule 158
        -w /etc/service-158/settings.conf -p wa -k settings-change
        # rule 159
        -w /etc/service-159/settings.conf -p wa -k settings-change
        # rule 160
        -w /etc/service-160/settings.conf -p wa -k settings-change
        # rule 161
        -w /etc/service-161/settings.conf -p wa -k settings-change
        # rule 162
        -w /etc/service-162/settings.conf -p wa -k settings-change
        # rule 163
        -w /etc/service-163/settings.conf -p wa -k settings-change
        # rule 164
        -w /etc/service-164/settings.conf -p wa -k settings-change
        # rule 165
        -w /etc/service-165/settings.conf -p wa -k settings-change
        # rule 166
        -w /etc/service-166/settings.conf -p wa -k settings-change
        # rule 167
        -w /etc/service-167/settings.conf -p wa -k settings-change
        # rule 168
        -w /etc/service-168/settings.conf -p wa -k settings-change
        # rule 169
        -w /etc/service-169/settings.conf -p wa -k settings-change
        # rule 170
        -w /etc/service-170/settings.conf -p wa -k settings-change
        # rule 171
        -w /etc/service-171/settings.conf -p wa -k settings-change
        # rule 172
        -w /etc/service-172/settings.conf -p wa -k settings-change
        # rule 173
        -w /etc/service-173/settings.conf -p wa -k settings-change
        # rule 174
        -w /etc/service-174/settings.conf -p wa -k settings-change
        # rule 175
        -w /etc/service-175/settings.conf -p wa -k settings-change
        # rule 176
        -w /etc/service-176/settings.conf -p wa -k settings-change
        # rule 177
        -w /etc/service-177/settings.conf -p wa -k settings-change
        # rule 178
        -w /etc/service-178/settings.conf -p wa -k settings-change
        # rule 179
        -w /etc/service-179/settings.conf -p wa -k settings-change
        # rule 180
        -w /etc/service-180/settings.conf -p wa -k settings-change
        # rule 181
        -w /etc/service-181/settings.conf -p wa -k settings-change
        # rule 182
        -w /etc/service-182/settings.conf -p wa -k settings-change
        # rule 183
        -w /etc/service-183/settings.conf -p wa -k settings-change
        # rule 184
        -w /etc/service-184/settings.conf -p wa -k settings-change
        # rule 185
        -w /etc/service-185/settings.conf -p wa -k settings-change
        # rule 186
        -w /etc/service-186/settings.conf -p wa -k settings-change
        # rule 187
        -w /etc/service-187/settings.conf -p wa -k settings-change
        # rule 188
        -w /etc/service-188/settings.conf -p wa -k settings-change
        # rule 189
        -w /etc/service-189/settings.conf -p wa -k settings-change
        # rule 190
        -w /etc/service-190/settings.conf -p wa -k settings-change
        # rule 191
        -w /etc/service-191/settings.conf -p wa -k settings-change
        # rule 192
        -w /etc/service-192/settings.conf -p wa -k settings-change
        # rule 193
        -w /etc/service-193/settings.conf -p wa -k settings-change
        # rule 194
        -w /etc/service-194/settings.conf -p wa -k settings-change
        # rule 195
        -w /etc/service-195/settings.conf -p wa -k settings-change
        # rule 196
        -w /etc/service-196/settings.conf -p wa -k settings-change
        # rule 197
        -w /etc/service-197/settings.conf -p wa -k settings-change
        # rule 198
        -w /etc/service-198/settings.conf -p wa -k settings-change
        # rule 199
        -w /etc/service-199/settings.conf -p wa -k settings-change
        # rule 200
        -w /etc/service-200/settings.conf -p wa -k settings-change
        # rule 201
        -w /etc/service-201/settings.conf -p wa -k settings-change
        # rule 202
        -w /etc/service-202/settings.conf -p wa -k settings-change
        # rule 203
        -w /etc/service-203/settings.conf -p wa -k settings-change
        # rule 204
        -w /etc/service-204/settings.conf -p wa -k settings-change
        # rule 205
        -w /etc/service-205/settings.conf -p wa -k settings-change
        # rule 206
        -w /etc/service-206/settings.conf -p wa -k settings-change
        # rule 207
        -w /etc/service-207/settings.conf -p wa -k settings-change
        # rule 208
        -w /etc/service-208/settings.conf -p wa -k settings-change
        # rule 209
        -w /etc/service-209/settings.conf -p wa -k settings-change
        # rule 210
        -w /etc/service-210/settings.conf -p wa -k settings-change
        # rule 211
        -w /etc/service-211/settings.conf -p wa -k settings-change
        # rule 212
        -w /etc/service-212/settings.conf -p wa -k settings-change
        # rule 213
        -w /etc/service-213/settings.conf -p wa -k settings-change
        # rule 214
        -w /etc/service-214/settings.conf -p wa -k settings-change
        # rule 215
        -w /etc/service-215/settings.conf -p wa -k settings-change
        # rule 216
        -w /etc/service-216/settings.conf -p wa -k settings-change
        # rule 217
        -w /etc/service-217/settings.conf -p wa -k settings-change
        # rule 218
        -w /etc/service-218/settings.conf -p wa -k settings-change
        # rule 219
        -w /etc/service-219/settings.conf -p wa -k settings-change
        # rule 220
        -w /etc/service-220/settings.conf -p wa -k settings-change
        # rule 221
        -w /etc/service-221/settings.conf -p wa -k settings-change
        # rule 222
        -w /etc/service-222/settings.conf -p wa -k settings-change
        # rule 223
        -w /etc/service-223/settings.conf -p wa -k settings-change
        # rule 224
        -w /etc/service-224/settings.conf -p wa -k settings-change
        # rule 225
        -w /etc/service-225/settings.conf -p wa -k settings-change
        # rule 226
        -w /etc/service-226/settings.conf -p wa -k settings-change
        # rule 227
        -w /etc/service-227/settings.conf -p wa -k settings-change
        # rule 228
        -w /etc/service-228/settings.conf -p wa -k settings-change
        # rule 229
        -w /etc/service-229/settings.conf -p wa -k settings-change
        # rule 230
        -w /etc/service-230/settings.conf -p wa -k settings-change
        # rule 231
        -w /etc/service-231/settings.conf -p wa -k settings-change
        # rule 232
        -w /etc/service-232/settings.conf -p wa -k settings-change
        # rule 233
        -w /etc/service-233/settings.conf -p wa -k settings-change
        # rule 234
        -w /etc/service-234/settings.conf -p wa -k settings-change
        # rule 235
        -w /etc/service-235/settings.conf -p wa -k settings-change
        # rule 236
        -w /etc/service-236/settings.conf -p wa -k settings-change
        # rule 237
        -w /etc/service-237/settings.conf -p wa -k settings-change
        # rule 238
        -w /etc/service-238/settings.conf -p wa -k settings-change
        # rule 239
        -w /etc/service-239/settings.conf -p wa -k settings-change
        # rule 240
        -w /etc/service-240/settings.conf -p wa -k settings-change
        # rule 241
        -w /etc/service-241/settings.conf -p wa -k settings-change
        # rule 242
        -w /etc/service-242/settings.conf -p wa -k settings-change
        # rule 243
        -w /etc/service-243/settings.conf -p wa -k settings-change
        # rule 244
        -w /etc/service-244/settings.conf -p wa -k settings-change
        # rule 245
        -w /etc/service-245/settings.conf -p wa -k settings-change
        # rule 246
        -w /etc/service-246/settings.conf -p wa -k settings-change
        # rule 247
        -w /etc/service-247/settings.conf -p wa -k settings-change
        # rule 248
        -w /etc/service-248/settings.conf -p wa -k settings-change
        # rule 249
        -w /etc/service-249/settings.conf -p wa -k settings-change
        # rule 250
        -w /etc/service-250/settings.conf -p wa -k settings-change
        # rule 251
        -w /etc/service-251/settings.conf -p wa -k settings-change
        # rule 252
        -w /etc/service-252/settings.conf -p wa -k settings-change
        # rule 253
        -w /etc/service-253/settings.conf -p wa -k settings-change
        # rule 254
        -w /etc/service-254/settings.conf -p wa -k settings-change
        # rule 255
        -w /etc/service-255/settings.conf -p wa -k settings-change
        # rule 256
        -w /etc/service-256/settings.conf -p wa -k settings-change
        # rule 257
        -w /etc/service-257/settings.conf -p wa -k settings-change
        # rule 258
        -w /etc/service-258/settings.conf -p wa -k settings-change
        # rule 259
        -w /etc/service-259/settings.conf -p wa -k settings-change
        # rule 260
        -w /etc/service-260/settings.conf -p wa -k settings-change
        # rule 261
        -w /etc/service-261/settings.conf -p wa -k settings-change
        # rule 262
        -w /etc/service-262/settings.conf -p wa -k settings-change
        # rule 263
        -w /etc/service-263/settings.conf -p wa -k settings-change
        # rule 264
        -w /etc/service-264/settings.conf -p wa -k settings-change
        # rule 265
        -w /etc/service-265/settings.conf -p wa -k settings-change
        # rule 266
        -w /etc/service-266/settings.conf -p wa -k settings-change
        # rule 267
        -w /etc/service-267/settings.conf -p wa -k settings-change
        # rule 268
        -w /etc/service-268/settings.conf -p wa -k settings-change
        # rule 269
        -w /etc/service-269/settings.conf -p wa -k settings-change
        # rule 270
        -w /etc/service-270/settings.conf -p wa -k settings-change
        # rule 271
        -w /etc/service-271/settings.conf -p wa -k settings-change
        # rule 272
        -w /etc/service-272/settings.conf -p wa -k settings-change
        # rule 273
        -w /etc/service-273/settings.conf -p wa -k settings-change
        # rule 274
        -w /etc/service-274/settings.conf -p wa -k settings-change
        # rule 275
        -w /etc/service-275/settings.conf -p wa -k settings-change
        # rule 276
        -w /etc/service-276/settings.conf -p wa -k settings-change
        # rule 277
        -w /etc/service-277/settings.conf -p wa -k settings-change
        # rule 278
        -w /etc/service-278/settings.conf -p wa -k settings-change
        # rule 279
        -w /etc/service-279/settings.conf -p wa -k settings-change
        # rule 280
        -w /etc/service-280/settings.conf -p wa -k settings-change
        # rule 281
        -w /etc/service-281/settings.conf -p wa -k settings-change
        # rule 282
        -w /etc/service-282/settings.conf -p wa -k settings-change
        # rule 283
        -w /etc/service-283/settings.conf -p wa -k settings-change
        # rule 284
        -w /etc/service-284/settings.conf -p wa -k settings-change
        # rule 285
        -w /etc/service-285/settings.conf -p wa -k settings-change
        # rule 286
        -w /etc/service-286/settings.conf -p wa -k settings-change
        # rule 287
        -w /etc/service-287/settings.conf -p wa -k settings-change
        # rule 288
        -w /etc/service-288/settings.conf -p wa -k settings-change
        # rule 289
        -w /etc/service-289/settings.conf -p wa -k settings-change
        # rule 290
        -w /etc/service-290/settings.conf -p wa -k settings-change
        # rule 291
        -w /etc/service-291/settings.conf -p wa -k settings-change
        # rule 292
        -w /etc/service-292/settings.conf -p wa -k settings-change
        # rule 293
        -w /etc/service-293/settings.conf -p wa -k settings-change
        # rule 294
        -w /etc/service-294/settings.conf -p wa -k settings-change
        # rule 295
        -w /etc/service-295/settings.conf -p wa -k settings-change
        # rule 296
        -w /etc/service-296/settings.conf -p wa -k settings-change
        # rule 297
        -w /etc/service-297/settings.conf -p wa -k settings-change
        # rule 298
        -w /etc/service-298/settings.conf -p wa -k settings-change
        # rule 299
        -w /etc/service-299/settings.conf -p wa -k settings-change
        # rule 300
        -w /etc/service-300/settings.conf -p wa -k settings-change
        # rule 301
        -w /etc/service-301/settings.conf -p wa -k settings-change
        # rule 302
        -w /etc/service-302/settings.conf -p wa -k settings-change
        # rule 303
        -w /etc/service-303/settings.conf -p wa -k settings-change
        # rule 304
        -w /etc/service-304/settings.conf -p wa -k settings-change
        # rule 305
        -w /etc/service-305/settings.conf -p wa -k settings-change
        # rule 306
        -w /etc/service-306/settings.conf -p wa -k settings-change
        # rule 307
        -w /etc/service-307/settings.conf -p wa -k settings-change
        # rule 308
        -w /etc/service-308/settings.conf -p wa -k settings-change
        # rule 309
        -w /etc/service-309/settings.conf -p wa -k settings-change
        # rule 310
        -w /etc/service-310/settings.conf -p wa -k settings-change
        # rule 311
        -w /etc/service-311/settings.conf -p wa -k settings-change
        # rule 312
        -w /etc/service-312/settings.conf -p wa -k settings-change
        # rule 313
        -w /etc/service-313/settings.conf -p wa -k settings-change
        # rule 314
        -w /etc/service-314/settings.conf -p wa -k settings-change
        # rule 315
        -w /etc/service-315/settings.conf -p wa -k settings-change
        # rule 316
        -w /etc/service-316/settings.conf -p wa -k settings-change
        # rule 317
        -w /etc/service-317/settings.conf -p wa -k settings-change
        # rule 318
        -w /etc/service-318/settings.conf -p wa -k settings-change
        # rule 319
        -w /etc/service-319/settings.conf -p wa -k settings-change
        # rule 320
        -w /etc/service-320/settings.conf -p wa -k settings-change
        # rule 321
        -w /etc/service-321/settings.conf -p wa -k settings-change
        # rule 322
        -w /etc/service-322/settings.conf -p wa -k settings-change
        # rule 323
        -w /etc/service-323/settings.conf -p wa -k settings-change
        # rule 324
        -w /etc/service-324/settings.conf -p wa -k settings-change
        # rule 325
        -w /etc/service-325/settings.conf -p wa -k settings-change
        # rule 326
        -w /etc/service-326/settings.conf -p wa -k settings-change
        # rule 327
        -w /etc/service-327/settings.conf -p wa -k settings-change
        # rule 328
        -w /etc/service-328/settings.conf -p wa -k settings-change
        # rule 329
        -w /etc/service-329/settings.conf -p wa -k settings-change
