apiVersion: apps/v1
kind: Deployment
metadata:
  name: nodeadm-controller
  namespace: nodeadm-system
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: nodeadm-controller
  template:
    metadata:
      labels:
        app.kubernetes.io/name: nodeadm-controller
        cluster.x-k8s.io/provider: bootstrap-nodeadm
    spec:
      serviceAccountName: nodeadm-controller
      terminationGracePeriodSeconds: 10
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        # Lets that user read a projected IRSA token.
        fsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      tolerations:
        - key: node-role.kubernetes.io/control-plane
          effect: NoSchedule
      containers:
        # clusterctl and cluster-api-operator look for this name.
        - name: manager
          image: registry.example.com/nodeadm-controller:v0.3.0
          args:
            - --leader-elect
            - --shared-group=auto
            - --mirror-by-default=false
            - --join-timeout=5m
            - --read-console=false
            - --secrets-manager-prefix=cluster-api-nodeadm
            - --capa-namespace=capa-system
            - --logging-format=text
          env:
            # glibc would give each thread that checks specs a heap of its own, which costs about 10 MiB in all.
            - name: MALLOC_ARENA_MAX
              value: "1"
            - name: POD_NAMESPACE
              valueFrom:
                fieldRef:
                  fieldPath: metadata.namespace
          ports:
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
            requests:
              cpu: 20m
              memory: 48Mi
            limits:
              memory: 512Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          terminationMessagePolicy: FallbackToLogsOnError
