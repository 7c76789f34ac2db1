#include cluster.yaml
  infrastructureRef:
    apiGroup: infrastructure.cluster.x-k8s.io
    kind: HetznerCluster
    name: "${CLUSTER_NAME}"
  controlPlaneRef:
    apiGroup: controlplane.cluster.x-k8s.io
    kind: KubeadmControlPlane
    name: "${CLUSTER_NAME}-control-plane"
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: HetznerCluster
metadata:
  name: "${CLUSTER_NAME}"
  #include hrobot-ids.yaml
spec:
  controlPlaneEndpoint:
    host: "${CONTROL_PLANE_ENDPOINT_HOST}"
    port: ${CONTROL_PLANE_ENDPOINT_PORT:=6443}
  #include hetzner-cluster-spec.yaml
---
#include bare-metal-control-plane.yaml name=${CLUSTER_NAME}-control-plane
---
#include bare-metal-workers.yaml name=${CLUSTER_NAME}-md-1
---
#include remediation-template.yaml owner=${CLUSTER_NAME}
