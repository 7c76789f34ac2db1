#include hetzner-cluster.yaml
  #include HCloud/cluster-spec.yaml region=${HCLOUD_REGION}
  hcloudPlacementGroups:
    #include HCloud/placement-groups.yaml
  sshKeys:
    hcloud:
      - name: "${SSH_KEY_NAME}"
