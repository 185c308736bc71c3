# A corporate proxy that opens TLS with a private CA. The certificate here is a throwaway: put yours in.
apiVersion: v1
kind: ConfigMap
metadata:
  name: corporate-ca
data:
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
  name: proxied
spec:
  template:
    spec:
      proxy:
        http: http://proxy.example.com:3128
        https: http://proxy.example.com:3128
        noProxy:
          - .example.com
          # nodeadm calls EC2 before any CA can be installed, so it goes through a VPC endpoint.
          - ec2.us-west-2.amazonaws.com
      trustedCAs:
        - contentFrom:
            configMap: {name: corporate-ca, key: ca.crt}
