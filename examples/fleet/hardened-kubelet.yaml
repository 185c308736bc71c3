# A stricter kubelet. nodeadm already turns off anonymous access and the read-only port.
apiVersion: nodeadm.bootstrap.cluster.x-k8s.io/v1beta2
kind: NodeadmConfigTemplate
metadata:
  name: hardened
spec:
  template:
    spec:
      kubelet:
        config:
          seccompDefault: true
          podPidsLimit: 4096
          eventRecordQPS: 10
          streamingConnectionIdleTimeout: 5m
          tlsMinVersion: VersionTLS12
          tlsCipherSuites:
            - TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256
            - TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384
            - TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256
            - TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384
          systemReserved:
            memory: 200Mi
          evictionSoft:
            memory.available: 500Mi
          evictionSoftGracePeriod:
            memory.available: 1m
      files:
        - path: /etc/sysctl.d/90-hardening.conf
          content: |
            kernel.kptr_restrict = 2
            kernel.dmesg_restrict = 1
      preNodeadmCommands:
        - sysctl --load /etc/sysctl.d/90-hardening.conf
