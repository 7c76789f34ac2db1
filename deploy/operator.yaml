apiVersion: apps/v1
kind: Deployment
metadata:
  name: ironherd
  namespace: ironherd-system
spec:
  # One replica is the leader. Both serve the webhook.
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: ironherd
  template:
    metadata:
      labels:
        app.kubernetes.io/name: ironherd
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8080"
    spec:
      serviceAccountName: ironherd
      # Reconciles in flight get 20 seconds, and then the Lease is released.
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        # The user that has a passwd entry in the image.
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - key: node-role.kubernetes.io/control-plane
          effect: NoSchedule
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          # Not required, because a bootstrap cluster has only one node.
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: ironherd
          matchLabelKeys: [pod-template-hash]
      containers:
        # clusterctl requires this name.
        - name: manager
          image: ironherd
          args:
            - --inspect=always
            - --leader-elect=true
            - --health-probe-bind-address=:9440
            - --metrics-bind-address=:8080
            - --webhook-bind-address=:9443
            - --webhook-cert-dir=/etc/ironherd/tls
          ports:
            - {name: health, containerPort: 9440}
            - {name: metrics, containerPort: 8080}
            - {name: webhook, containerPort: 9443}
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: health}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            # For up to 1,000 hosts: see docs/performance.md.
            requests: {cpu: 100m, memory: 64Mi}
            # No limit on CPU: a throttled leader could miss the renewal of its Lease.
            limits: {memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
            readOnlyRootFilesystem: true
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: tls, mountPath: /etc/ironherd/tls, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: tls
          secret:
            secretName: ironherd-webhook-tls
        # In memory, because ssh reads private keys from here.
        - name: tmp
          emptyDir: {medium: Memory, sizeLimit: 64Mi}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: ironherd
  namespace: ironherd-system
spec:
  maxUnavailable: 1
  # A broken operator must not hold up a drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: ironherd
