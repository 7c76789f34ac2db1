apiVersion: controlplane.cluster.x-k8s.io/v1beta2
kind: KubeadmControlPlaneTemplate
metadata:
  name: @name@
spec:
  template:
    spec:
      kubeadmConfigSpec:
        #include kubeadm-control-plane.yaml
