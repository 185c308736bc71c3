apiVersion: apps/v1
kind: Deployment
{{ include "nodeadm.metadata" (list "nodeadm-controller" .Release.Namespace) }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels:
      app.kubernetes.io/name: nodeadm-controller
  template:
    metadata:
      labels:
        {{- merge (include "nodeadm.labels" . | fromYaml) (.Values.podLabels | default dict) | toYaml | nindent 8 }}
      {{- /* A pod is given its role when it is created, so a new role must replace the pod. */}}
      {{- $annotations := deepCopy (.Values.podAnnotations | default dict) }}
      {{- with .Values.roleARN }}
      {{- $_ := set $annotations "nodeadm.bootstrap.cluster.x-k8s.io/role-arn" . }}
      {{- end }}
      {{- with $annotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: nodeadm-controller
      terminationGracePeriodSeconds: 10
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      {{- range list "imagePullSecrets" "nodeSelector" "affinity" "tolerations" "topologySpreadConstraints" "priorityClassName" }}
      {{- if index $.Values . }}
      {{- pick $.Values . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      containers:
        - name: manager
          {{- with .Values.image }}
          image: "{{ .repository }}:{{ .tag | default $.Chart.AppVersion }}{{ with .digest }}@{{ . }}{{ end }}"
          {{- with .pullPolicy }}
          imagePullPolicy: {{ . }}
          {{- end }}
          {{- end }}
          args:
            - --leader-elect
            {{- with .Values.watchNamespace }}
            - --namespace={{ . }}
            {{- end }}
            {{- range $flag, $value := .Values.flags }}
            - {{ printf "--%s=%v" $flag $value | quote }}
            {{- end }}
            {{- if .Values.webhook.enabled }}
            - --webhook-port=9443
            - --webhook-cert-dir=/etc/nodeadm-webhook
            {{- end }}
          env:
            - name: MALLOC_ARENA_MAX
              value: "1"
            - name: POD_NAMESPACE
              valueFrom:
                fieldRef:
                  fieldPath: metadata.namespace
            {{- with .Values.proxy.url }}
            - name: HTTPS_PROXY
              value: {{ quote . }}
            {{- end }}
            {{- with .Values.proxy.noProxy }}
            - name: NO_PROXY
              value: {{ join "," . | quote }}
            {{- end }}
            {{- if .Values.caConfigMap }}
            - name: SSL_CERT_DIR
              value: /etc/ssl/certs:/etc/private-ca
            {{- end }}
            {{- with .Values.env }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            {{- if .Values.webhook.enabled }}
            - name: webhook
              containerPort: 9443
            {{- end }}
            - name: health
              containerPort: 9440
            - name: metrics
              containerPort: 8080
          livenessProbe:
            httpGet:
              path: /healthz
              port: health
            timeoutSeconds: 5
          readinessProbe:
            httpGet:
              path: /readyz
              port: health
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          terminationMessagePolicy: FallbackToLogsOnError
      {{- if or .Values.webhook.enabled .Values.caConfigMap }}
          volumeMounts:
            {{- if .Values.webhook.enabled }}
            - {name: webhook-certificate, mountPath: /etc/nodeadm-webhook, readOnly: true}
            {{- end }}
            {{- if .Values.caConfigMap }}
            - {name: private-ca, mountPath: /etc/private-ca, readOnly: true}
            {{- end }}
      volumes:
        {{- if .Values.webhook.enabled }}
        - name: webhook-certificate
          secret: {secretName: nodeadm-webhook-certificate, optional: true}
        {{- end }}
        {{- with .Values.caConfigMap }}
        - name: private-ca
          configMap: {name: {{ quote . }}}
        {{- end }}
      {{- end }}
