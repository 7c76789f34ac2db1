clusterConfiguration:
  apiServer:
    extraArgs:
      # It may reach a kubelet over the internet, so it checks who answers.
      - {name: kubelet-certificate-authority, value: /etc/kubernetes/pki/ca.crt}
  controllerManager:
    extraArgs:
      - {name: cloud-provider, value: "@cloud@"}
initConfiguration:
  #include init-or-join.yaml
#include kubeadm-node.yaml
