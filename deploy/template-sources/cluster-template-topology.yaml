#include class/topology.yaml owner=quick-start server=HCloud
    workers:
      machineDeployments:
        #include class/topology-pool.yaml owner=quick-start server=HCloud class=hcloud-worker name=md-0
          failureDomain: "${HCLOUD_REGION}"
        #include class/topology-pool.yaml owner=quick-start server=HetznerBareMetal class=baremetal-worker name=md-1
    variables:
      - name: region
        value: "${HCLOUD_REGION}"
      - name: hcloudSSHKeyName
        value:
          - name: "${SSH_KEY_NAME}"
      - name: hcloudPlacementGroups
        value:
          #include HCloud/placement-groups.yaml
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
          #include HetznerBareMetal/pool.yaml
