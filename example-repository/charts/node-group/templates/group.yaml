apiVersion: nodeadm.bootstrap.cluster.x-k8s.io/v1beta2
kind: NodeadmConfigTemplate
metadata:
  name: {{ .Release.Name }}
spec:
  template:
    spec:
      updatePolicy: Replace
      kubelet:
        config: {{- toYaml .Values.kubeletConfig | nindent 10 }}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: AWSMachineTemplate
metadata:
  name: {{ .Release.Name }}-{{ .Values.instanceType | replace "." "-" }}
spec:
  template:
    spec:
      ami:
        eksLookupType: AmazonLinux2023
      cloudInit:
        insecureSkipSecretsManager: true
      iamInstanceProfile: nodes.cluster-api-provider-aws.sigs.k8s.io
      instanceType: {{ .Values.instanceType }}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata:
  name: {{ .Release.Name }}
spec:
  clusterName: {{ .Values.cluster }}
  replicas: {{ .Values.replicas }}
  template:
    spec:
      clusterName: {{ .Values.cluster }}
      version: {{ .Values.version }}
      bootstrap:
        configRef:
          apiGroup: nodeadm.bootstrap.cluster.x-k8s.io
          kind: NodeadmConfigTemplate
          name: {{ .Release.Name }}
      infrastructureRef:
        apiGroup: infrastructure.cluster.x-k8s.io
        kind: AWSMachineTemplate
        name: {{ .Release.Name }}-{{ .Values.instanceType | replace "." "-" }}
