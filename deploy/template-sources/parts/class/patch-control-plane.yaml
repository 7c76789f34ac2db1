- selector:
    apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
    kind: @server@MachineTemplate
    matchResources:
      controlPlane: true
  jsonPatches:
