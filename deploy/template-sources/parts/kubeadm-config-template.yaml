apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
kind: KubeadmConfigTemplate
metadata:
  name: "@name@"
spec:
  template:
    spec:
      #include kubeadm-node.yaml
