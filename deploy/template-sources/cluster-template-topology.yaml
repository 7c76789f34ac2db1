<% import "parts/capi.jinja" as capi %>
<% import "parts/hetzner.jinja" as hetzner %>
<% set owner = "quick-start" %>
<< capi.topology(owner, "HCloud") >>
    workers:
      machineDeployments:
        << capi.topology_pool(owner, "HCloud", "hcloud-worker", "md-0") | indent(8) >>
          failureDomain: "${HCLOUD_REGION}"
        << capi.topology_pool(owner, "HetznerBareMetal", "baremetal-worker", "md-1") | indent(8) >>
    variables:
      - name: region
        value: "${HCLOUD_REGION}"
      - name: hcloudSSHKeyName
        value:
          - name: "${SSH_KEY_NAME}"
      - name: hcloudPlacementGroups
        value:
          << hetzner.placement_groups() | indent(10) >>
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
          << hetzner.host_selector() | indent(10) >>
