controlPlaneRegions: ["@region@"]
# The load balancer listens on the endpoint's port and forwards to the API servers' own.
controlPlaneEndpoint:
  port: 443
controlPlaneLoadBalancer:
  region: "@region@"
  port: 6443
hcloudNetwork:
  enabled: @network@
#include credentials.yaml
    hcloudToken: hcloud
