controlPlaneLoadBalancer:
  enabled: false
# No cloud controller manager runs that would read it.
skipCreatingHetznerSecretInWorkloadCluster: true
#include credentials.yaml
sshKeys:
  #include HetznerBareMetal/rescue-key.yaml
