- selector:
    apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
    kind: HetznerClusterTemplate
    matchResources:
      infrastructureCluster: true
  jsonPatches:
