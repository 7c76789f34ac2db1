apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineHealthCheck
metadata:
  name: "@name@"
spec:
  clusterName: "${CLUSTER_NAME}"
  selector:
    matchLabels:
      nodepool: "@name@"
  #include health-check.yaml owner=${CLUSTER_NAME} startup=${NODE_STARTUP_TIMEOUT_SECONDS:=600}
    #include worker-threshold.yaml
---
#include kubeadm-config-template.yaml
      preKubeadmCommands:
        #include prepare-node-command.yaml cluster=${CLUSTER_NAME} version=${KUBERNETES_VERSION}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata:
  name: "@name@"
spec:
  clusterName: "${CLUSTER_NAME}"
  replicas: ${WORKER_MACHINE_COUNT}
  remediation:
    #include max-in-flight.yaml
  selector:
    matchLabels:
      nodepool: "@name@"
  template:
    metadata:
      labels:
        nodepool: "@name@"
    spec:
      clusterName: "${CLUSTER_NAME}"
      version: "${KUBERNETES_VERSION}"
      bootstrap:
        configRef:
          apiGroup: bootstrap.cluster.x-k8s.io
          kind: KubeadmConfigTemplate
          name: "@name@"
      infrastructureRef:
        apiGroup: infrastructure.cluster.x-k8s.io
        kind: @server@MachineTemplate
        name: "@name@"
      #include drain.yaml
