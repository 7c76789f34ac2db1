#include control-plane.yaml server=HCloud name=${CLUSTER_NAME}-control-plane cloud=external conditions=ready-conditions.yaml
---
#include HCloud/machine-template.yaml name=${CLUSTER_NAME}-control-plane type=${HCLOUD_CONTROL_PLANE_MACHINE_TYPE}
      placementGroupName: control-plane
