#include hrobot-ids.yaml
  # A dedicated server joins only when the cloud controller manager can know its new name.
  infrastructure.cluster.x-k8s.io/join-delay: "@delay@"
