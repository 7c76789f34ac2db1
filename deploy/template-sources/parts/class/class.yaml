apiVersion: cluster.x-k8s.io/v1beta2
kind: ClusterClass
metadata:
  name: @owner@
spec:
  infrastructure:
    templateRef:
      apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
      kind: HetznerClusterTemplate
      name: @owner@
  controlPlane:
    templateRef:
      apiVersion: controlplane.cluster.x-k8s.io/v1beta2
      kind: KubeadmControlPlaneTemplate
      name: @name@
    machineInfrastructure:
      templateRef:
        apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
        kind: @server@MachineTemplate
        name: @name@
    #include drain.yaml
    healthCheck:
      #include health-check.yaml startup=600 conditions=ready-conditions.yaml
