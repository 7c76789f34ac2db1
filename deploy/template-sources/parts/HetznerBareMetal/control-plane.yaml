#include control-plane.yaml server=HetznerBareMetal name=${CLUSTER_NAME}-control-plane
---
#include HetznerBareMetal/machines-in-pool.yaml name=${CLUSTER_NAME}-control-plane
