# Written by `cargo xtask codegen` from deploy/template-sources. Do not edit.
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  name: "${CLUSTER_NAME}"
  annotations:
    # A dedicated server reads its number from the host name that this gives.
    capi.syself.com/constant-bare-metal-hostname: "true"
spec:
  clusterNetwork:
    pods:
      cidrBlocks: [10.244.0.0/16]
  topology:
    classRef:
      name: quick-start
    version: "${KUBERNETES_VERSION}"
    controlPlane:
      replicas: ${CONTROL_PLANE_MACHINE_COUNT}
      # A health check here replaces the class's as a whole, so it is repeated for one timeout.
      healthCheck:
        checks:
          nodeStartupTimeoutSeconds: ${NODE_STARTUP_TIMEOUT_SECONDS:=600}
          unhealthyNodeConditions:
            - {type: Ready, status: "False", timeoutSeconds: 600}
            - {type: Ready, status: Unknown, timeoutSeconds: 600}
        remediation:
          templateRef:
            apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
            kind: HCloudRemediationTemplate
            name: "quick-start-reboot"
    workers:
      machineDeployments:
        - class: hcloud-worker
          name: md-0
          replicas: ${WORKER_MACHINE_COUNT}
          healthCheck:
            checks:
              nodeStartupTimeoutSeconds: ${NODE_STARTUP_TIMEOUT_SECONDS:=600}
              unhealthyNodeConditions:
                - {type: Ready, status: "False", timeoutSeconds: 600}
                - {type: Ready, status: Unknown, timeoutSeconds: 600}
            remediation:
              templateRef:
                apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
                kind: HCloudRemediationTemplate
                name: "quick-start-reboot"
              triggerIf:
                unhealthyLessThanOrEqualTo: 40%
              maxInFlight: 2
          failureDomain: "${HCLOUD_REGION}"
        - class: baremetal-worker
          name: md-1
          replicas: ${WORKER_MACHINE_COUNT}
          healthCheck:
            checks:
              nodeStartupTimeoutSeconds: ${NODE_STARTUP_TIMEOUT_SECONDS:=600}
              unhealthyNodeConditions:
                - {type: Ready, status: "False", timeoutSeconds: 600}
                - {type: Ready, status: Unknown, timeoutSeconds: 600}
            remediation:
              templateRef:
                apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
                kind: HetznerBareMetalRemediationTemplate
                name: "quick-start-reboot"
              triggerIf:
                unhealthyLessThanOrEqualTo: 40%
              maxInFlight: 2
    variables:
      - name: region
        value: "${HCLOUD_REGION}"
      - name: hcloudSSHKeyName
        value:
          - name: "${SSH_KEY_NAME}"
      - name: hcloudPlacementGroups
        value:
          - {name: control-plane, type: spread}
          - {name: md-0, type: spread}
      - name: hcloudControlPlaneMachineType
        value: "${HCLOUD_CONTROL_PLANE_MACHINE_TYPE}"
      - name: hcloudControlPlanePlacementGroupName
        value: control-plane
      - name: hcloudWorkerMachineType
        value: "${HCLOUD_WORKER_MACHINE_TYPE}"
      - name: hcloudWorkerMachinePlacementGroupName
        value: md-0
      - name: bareMetalWorkerHostSelector
        value:
          matchLabels:
            baremetal-pool: "${BAREMETAL_POOL}"
