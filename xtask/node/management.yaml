#cloud-config
# The management cluster: one node, which also runs the Pods of Cluster API and ironherd.
write_files:
  - path: /etc/containerd/config.toml
    content: |
      version = 2
      [plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
      runtime_type = "io.containerd.runc.v2"
      options = {SystemdCgroup = true}
  - path: /etc/apt/sources.list.d/kubernetes.list
    content: deb [trusted=yes] https://pkgs.k8s.io/deb/ /
  - path: /etc/kubeadm.yaml
    content: |
      apiVersion: kubeadm.k8s.io/v1beta4
      kind: InitConfiguration
      nodeRegistration: {taints: []}
      skipPhases: [addon/coredns]
      timeouts: {controlPlaneComponentHealthCheck: 10m, kubernetesAPICall: 5m}
      ---
      apiVersion: kubeadm.k8s.io/v1beta4
      kind: ClusterConfiguration
      kubernetesVersion: v@version@
      encryptionAlgorithm: ECDSA-P256
      networking: {podSubnet: 10.244.0.0/16}
runcmd:
  - set -e
  - sysctl net.ipv4.ip_forward=1
  - apt-get update
  - apt-get install --yes kubelet kubeadm
  - systemctl start containerd
  - kubeadm init --config /etc/kubeadm.yaml
