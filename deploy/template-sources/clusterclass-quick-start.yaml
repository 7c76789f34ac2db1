<% import "parts/class.jinja" as class %>
<% import "parts/class-patches.jinja" as patches %>
<% import "parts/class-variables.jinja" as variables %>
<% import "parts/health.jinja" as health %>
<% import "parts/hetzner.jinja" as hetzner %>
<% import "parts/kubeadm.jinja" as kubeadm %>
<% set owner = "quick-start" %>
<% set control_plane = "quick-start-hcloud-control-plane" %>
<% set control_plane_group = "hcloudControlPlanePlacementGroupName" %>
<% set worker = "quick-start-hcloud-worker" %>
<% set worker_group = "hcloudWorkerMachinePlacementGroupName" %>
<< class.head(owner, "HCloud", control_plane) >>
  workers:
    machineDeployments:
      << class.pool(owner, "HCloud", "hcloud-worker") | indent(6) >>
      << class.pool(owner, "HetznerBareMetal", "baremetal-worker") | indent(6) >>
  variables:
    - name: region
      required: true
      schema:
        openAPIV3Schema:
          description: The location of the control plane and its load balancer.
          type: string
          pattern: ^[a-z0-9]+$
          default: fsn1
    - name: hcloudSSHKeyName
      required: true
      schema:
        openAPIV3Schema:
          description: SSH keys of the Hetzner Cloud project, for every cloud server.
          type: array
          items:
            type: object
            required: [name]
            properties:
              name: {type: string}
    << variables.endpoint(host_required=false, port=443) | indent(4) >>
    - name: clusterLoadBalancerType
      required: false
      schema:
        openAPIV3Schema:
          type: string
          default: lb11
    - name: clusterLoadBalancerExtraServices
      required: false
      schema:
        openAPIV3Schema:
          description: More ports that the load balancer forwards to the control plane.
          type: array
          default: []
          items:
            type: object
            properties:
              protocol: {type: string}
              listenPort: {type: integer}
              destinationPort: {type: integer}
    - name: hcloudNetwork
      required: false
      schema:
        openAPIV3Schema:
          description: A private network for the cloud servers. It cannot be changed later.
          type: object
          default: {enabled: false}
          properties:
            enabled: {type: boolean}
            cidrBlock: {type: string}
            subnetCidrBlock: {type: string}
            networkZone: {type: string}
    - name: hcloudPlacementGroups
      required: false
      schema:
        openAPIV3Schema:
          type: array
          default: []
          items:
            type: object
            required: [name]
            properties:
              name: {type: string}
              type: {type: string}
    << variables.cloud_machines("ControlPlane", "cx33", control_plane_group) | indent(4) >>
    << variables.cloud_machines("Worker", "cx23", worker_group) | indent(4) >>
    << variables.bare_metal_workers() | indent(4) >>
  patches:
    - name: cluster
      definitions:
        << patches.select_cluster() | indent(8) >>
          jsonPatches:
            - op: add
              path: /spec/template/spec/controlPlaneRegions
              valueFrom:
                template: '["{{.region}}"]'
            << patches.assign("controlPlaneLoadBalancer/region", "region") | indent(12) >>
            << patches.assign("controlPlaneLoadBalancer/type", "clusterLoadBalancerType") | indent(12) >>
            << patches.assign("controlPlaneLoadBalancer/extraServices", "clusterLoadBalancerExtraServices") | indent(12) >>
            << patches.assign("hcloudNetwork", "hcloudNetwork") | indent(12) >>
            << patches.assign("hcloudPlacementGroups", "hcloudPlacementGroups") | indent(12) >>
            << patches.assign("sshKeys/hcloud", "hcloudSSHKeyName") | indent(12) >>
    << patches.endpoint() | indent(4) >>
    << patches.cloud_machines("control-plane", "ControlPlane", control_plane_group) | indent(4) >>
    << patches.cloud_machines("worker", "Worker", worker_group, "hcloud-worker") | indent(4) >>
    << patches.bare_metal_workers() | indent(4) >>
    << patches.prepare_node("hcloud-worker,baremetal-worker") | indent(4) >>
---
<< class.cluster_template_head(owner, join_delay="135s") >>
      << hetzner.cloud_spec("fsn1") | indent(6) >>
      sshKeys:
        robotRescueSecretRef:
          << hetzner.robot_ssh_key() | indent(10) >>
---
<< class.control_plane_template(control_plane, "HCloud", cloud_provider="external") >>
---
<< hetzner.cloud_machine_template(control_plane, "cx33") >>
---
<< kubeadm.config_template(worker, "HCloud", cloud_provider="external", in_class=true) >>
---
<< hetzner.cloud_machine_template(worker, "cx23") >>
---
<< health.remediation_template(owner, "HCloud") >>
---
<< class.bare_metal_worker_templates(owner, cloud_provider="external") >>
