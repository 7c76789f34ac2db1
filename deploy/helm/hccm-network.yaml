# Additional values for a cluster with a private network. Use them together with hccm.yaml.
networking:
  enabled: true
env:
  # The CNI uses a tunnel, and routes cannot lead to dedicated servers.
  HCLOUD_NETWORK_ROUTES_ENABLED:
    value: "false"
  # The check asks the metadata service of Hetzner Cloud, which a dedicated server does not have.
  HCLOUD_NETWORK_DISABLE_ATTACHED_CHECK:
    value: "true"
