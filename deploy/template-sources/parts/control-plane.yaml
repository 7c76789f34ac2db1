apiVersion: controlplane.cluster.x-k8s.io/v1beta2
kind: KubeadmControlPlane
metadata:
  name: "@name@"
spec:
  replicas: ${CONTROL_PLANE_MACHINE_COUNT}
  version: "${KUBERNETES_VERSION}"
  machineTemplate:
    spec:
      infrastructureRef:
        apiGroup: infrastructure.cluster.x-k8s.io
        kind: @server@MachineTemplate
        name: "@name@"
      #include drain.yaml
  kubeadmConfigSpec:
    #include kubeadm-control-plane.yaml
    preKubeadmCommands:
      #include prepare-node-command.yaml cluster=${CLUSTER_NAME} version=${KUBERNETES_VERSION}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineHealthCheck
metadata:
  name: "@name@"
spec:
  clusterName: "${CLUSTER_NAME}"
  selector:
    matchLabels:
      cluster.x-k8s.io/control-plane: ""
  #include health-check.yaml owner=${CLUSTER_NAME} startup=${NODE_STARTUP_TIMEOUT_SECONDS:=600}
