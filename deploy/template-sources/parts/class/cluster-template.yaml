apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: HetznerClusterTemplate
metadata:
  name: @owner@
spec:
  template:
    metadata:
      #include @annotations@
    spec:
