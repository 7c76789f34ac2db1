#include hetzner-cluster.yaml annotations=HCloud/annotations.yaml delay=${JOIN_DELAY:=135s}
  #include HCloud/cluster-spec.yaml region=${HCLOUD_REGION}
  hcloudPlacementGroups:
    #include HCloud/placement-groups.yaml
  sshKeys:
    hcloud:
      - name: "${SSH_KEY_NAME}"
