#include hetzner-cluster.yaml annotations=hrobot-ids.yaml
  controlPlaneEndpoint:
    host: "${CONTROL_PLANE_ENDPOINT_HOST}"
    port: ${CONTROL_PLANE_ENDPOINT_PORT:=6443}
  #include HetznerBareMetal/cluster-spec.yaml
---
#include HetznerBareMetal/control-plane.yaml cloud= conditions=ready-conditions.yaml
---
#include HetznerBareMetal/workers.yaml cloud= conditions=ready-conditions.yaml exhaustion=reuse.yaml
