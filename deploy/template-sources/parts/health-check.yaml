checks:
  nodeStartupTimeoutSeconds: @startup@
  unhealthyNodeConditions:
    #include @conditions@
remediation:
  templateRef:
    apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
    kind: @server@RemediationTemplate
    name: "@owner@-reboot"
