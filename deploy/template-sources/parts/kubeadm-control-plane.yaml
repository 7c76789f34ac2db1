initConfiguration:
  #include node-registration.yaml
#include kubeadm-node.yaml
