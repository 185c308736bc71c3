image:
  repository: registry.example.com/nodeadm-controller
  # The chart's appVersion unless given.
  tag: ""
  # As sha256:..., to pin the image.
  digest: ""
  pullPolicy: ""
imagePullSecrets: []

# The IAM role for IRSA. EKS Pod Identity needs none here.
roleARN: ""
serviceAccountAnnotations: {}

# Serves only this namespace, which must exist, and takes away the right to read any other's Secrets.
watchNamespace: ""
# With watchNamespace: the Secrets of AWSClusterStaticIdentities, in flags.capa-namespace, that it may still read.
staticIdentitySecrets: []

# The controller's flags, without their dashes. values.schema.json lists those that can be set here.
flags:
  shared-group: auto
  mirror-by-default: false
  join-timeout: 5m
  read-console: false
  secrets-manager-prefix: cluster-api-nodeadm
  capa-namespace: capa-system
  logging-format: text
# More environment variables, as in a container.
env: []

replicas: 1
resources:
  requests:
    cpu: 20m
    memory: 48Mi
  limits:
    memory: 512Mi
nodeSelector: {}
affinity: {}
tolerations:
  - key: node-role.kubernetes.io/control-plane
    effect: NoSchedule
topologySpreadConstraints: []
priorityClassName: ""
podLabels: {}
podAnnotations: {}

# For the controller's own calls. If the URL holds a password, set HTTPS_PROXY from a Secret in env instead.
proxy:
  url: ""
  noProxy: []
# A ConfigMap in the release's namespace whose keys hold PEM certificates. They are trusted beside the public CAs.
caConfigMap: ""

# Denies an invalid spec when it is applied. Needs cert-manager.
webhook:
  enabled: false

# A PodMonitor and a PrometheusRule. Needs the Prometheus operator's CRDs.
alerts:
  enabled: false
  # For the selectors of your Prometheus.
  labels: {}

# An upgrade updates the CRDs, and removing the release leaves them. Turn this off if something else owns them.
crds:
  enabled: true
