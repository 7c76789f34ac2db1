joinConfiguration:
  #include init-or-join.yaml
files:
  - path: /etc/modules-load.d/kubernetes.conf
    content: |
      overlay
      br_netfilter
  - path: /etc/sysctl.d/99-zz-kubernetes.conf
    content: |
      net.ipv4.ip_forward = 1
      net.bridge.bridge-nf-call-iptables = 1
      net.bridge.bridge-nf-call-ip6tables = 1
  # containerd 1.7 and 2 both read this version of the format.
  - path: /etc/containerd/config.toml
    content: |
      version = 2
      [plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
      runtime_type = "io.containerd.runc.v2"
      [plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc.options]
      SystemdCgroup = true
  - path: /usr/local/sbin/provider-id
    permissions: "0755"
    content: |
      #include @server@/provider-id.sh
  - path: /usr/local/sbin/prepare-node
    permissions: "0755"
    content: |
      #include prepare-node.sh
