- name: clusterEndpointHost
  required: @required@
  schema:
    openAPIV3Schema:
      description: The host name or IP address that leads to the control plane's servers.
      type: string
      maxLength: 512
- name: clusterEndpointPort
  required: false
  schema:
    openAPIV3Schema:
      description: The endpoint's port. The servers themselves listen on 6443.
      type: integer
      minimum: 1
      maximum: 65535
      default: @port@
