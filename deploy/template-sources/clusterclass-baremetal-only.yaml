<% import "parts/class.jinja" as class %>
<% import "parts/class-patches.jinja" as patches %>
<% import "parts/class-variables.jinja" as variables %>
<% import "parts/hetzner.jinja" as hetzner %>
<% set owner = "baremetal-only" %>
<% set control_plane = "baremetal-only-control-plane" %>
<< class.head(owner, "HetznerBareMetal", control_plane) >>
  workers:
    machineDeployments:
      << class.pool(owner, "HetznerBareMetal", "baremetal-worker") | indent(6) >>
  variables:
    << variables.endpoint(host_required=true, port=6443) | indent(4) >>
    << variables.host_selector("bareMetalControlPlaneHostSelector", required=true) | indent(4) >>
    << variables.bare_metal_workers() | indent(4) >>
  patches:
    << patches.endpoint() | indent(4) >>
    - name: control-plane-hosts
      definitions:
        << patches.select_machines("HetznerBareMetal") | indent(8) >>
          jsonPatches:
            << patches.assign("hostSelector", "bareMetalControlPlaneHostSelector") | indent(12) >>
    << patches.bare_metal_workers() | indent(4) >>
    << patches.prepare_node("baremetal-worker") | indent(4) >>
---
<< class.cluster_template_head(owner) >>
      controlPlaneEndpoint:
        port: 6443
      << hetzner.bare_metal_spec() | indent(6) >>
---
<< class.control_plane_template(control_plane, "HetznerBareMetal", cloud_provider="") >>
---
<< hetzner.bare_metal_machine_template(control_plane, in_class=true) >>
---
<< class.bare_metal_worker_templates(owner, cloud_provider="") >>
