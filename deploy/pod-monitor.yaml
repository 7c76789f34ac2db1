# Makes the Prometheus Operator scrape both replicas, as the job ironherd. Optional:
# kustomization.yaml does not include it.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: ironherd
  namespace: ironherd-system
spec:
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      app.kubernetes.io/name: ironherd
  podMetricsEndpoints:
    - port: metrics
