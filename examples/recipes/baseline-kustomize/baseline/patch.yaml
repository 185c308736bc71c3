# A proxy, its CA, and an agent that forwards the logs.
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
