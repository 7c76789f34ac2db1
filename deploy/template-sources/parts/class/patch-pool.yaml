- selector:
    apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
    kind: @server@MachineTemplate
    matchResources:
      machineDeploymentClass:
        names: [@class@]
  jsonPatches:
