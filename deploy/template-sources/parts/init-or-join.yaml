nodeRegistration:
  criSocket: unix:///run/containerd/containerd.sock
  kubeletExtraArgs:
    - {name: cloud-provider, value: "@cloud@"}
    # The kubelet reports its own IPv4 address until a cloud controller manager gives it others.
    - {name: node-ip, value: 0.0.0.0}
    # ironherd approves the requests for these certificates.
    - {name: rotate-server-certificates, value: "true"}
timeouts:
  # A load balancer can take longer than kubeadm's 60 seconds to find a target healthy.
  kubernetesAPICallSeconds: 300
