- class: @class@
  bootstrap:
    templateRef:
      apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
      kind: KubeadmConfigTemplate
      name: @owner@-@class@
  infrastructure:
    templateRef:
      apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
      kind: @server@MachineTemplate
      name: @owner@-@class@
  #include drain.yaml
  healthCheck:
    #include health-check.yaml startup=600 conditions=ready-conditions.yaml
      #include worker-threshold.yaml
      #include max-in-flight.yaml
