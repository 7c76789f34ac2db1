nodeRegistration:
  criSocket: unix:///run/containerd/containerd.sock
  kubeletExtraArgs:
    - {name: cloud-provider, value: "@cloud@"}
    # ironherd approves the requests for these certificates.
    - {name: rotate-server-certificates, value: "true"}
