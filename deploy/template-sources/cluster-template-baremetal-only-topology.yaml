<% import "parts/capi.jinja" as capi %>
<% import "parts/hetzner.jinja" as hetzner %>
<% set owner = "baremetal-only" %>
<< capi.topology(owner, "HetznerBareMetal") >>
    workers:
      machineDeployments:
        << capi.topology_pool(owner, "HetznerBareMetal", "baremetal-worker", "md-1") | indent(8) >>
    variables:
      - name: clusterEndpointHost
        value: "${CONTROL_PLANE_ENDPOINT_HOST}"
      - name: clusterEndpointPort
        value: ${CONTROL_PLANE_ENDPOINT_PORT:=6443}
      - name: bareMetalControlPlaneHostSelector
        value:
          << hetzner.host_selector() | indent(10) >>
      - name: bareMetalWorkerHostSelector
        value:
          << hetzner.host_selector() | indent(10) >>
