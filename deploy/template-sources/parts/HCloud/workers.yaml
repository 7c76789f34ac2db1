#include workers.yaml server=HCloud name=${CLUSTER_NAME}-md-0 cloud=external conditions=ready-conditions.yaml
      failureDomain: "${HCLOUD_REGION}"
---
#include HCloud/machine-template.yaml name=${CLUSTER_NAME}-md-0 type=${HCLOUD_WORKER_MACHINE_TYPE}
      placementGroupName: md-0
---
#include remediation-template.yaml server=HCloud owner=${CLUSTER_NAME}
