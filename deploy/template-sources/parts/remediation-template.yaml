apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: @server@RemediationTemplate
metadata:
  name: "@owner@-reboot"
spec:
  template:
    spec:
      strategy:
        type: Reboot
        retryLimit: 2
        timeout: 5m
