# Written by `cargo xtask codegen` from crates/api. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    cluster.x-k8s.io/v1beta2: v1beta1
    clusterctl.cluster.x-k8s.io: ""
  name: hetznerclusters.infrastructure.cluster.x-k8s.io
spec:
  group: infrastructure.cluster.x-k8s.io
  names:
    categories:
    - cluster-api
    kind: HetznerCluster
    plural: hetznerclusters
    shortNames:
    - hccl
    singular: hetznercluster
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .metadata.labels.cluster\.x-k8s\.io/cluster-name
      name: Cluster
      type: string
    - jsonPath: .spec.controlPlaneEndpoint.host
      name: Endpoint
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: The Hetzner side of a Cluster API Cluster.
        properties:
          spec:
            description: The credentials of a cluster, and its desired resources in Hetzner Cloud.
            properties:
              bastion:
                description: A small cloud server that gives SSH access to the private network.
                nullable: true
                properties:
                  allowedCIDRs:
                    description: The networks that may connect to the bastion over SSH, such as `203.0.113.0/24`.
                    items:
                      type: string
                    maxItems: 100
                    minItems: 1
                    type: array
                  imageName:
                    default: ubuntu-24.04
                    description: The image. A change applies only when the bastion is next created.
                    type: string
                  region:
                    description: The bastion's location. By default, the first of `controlPlaneRegions`.
                    nullable: true
                    type: string
                  sshKeys:
                    description: The SSH keys for root. If set, they replace the cluster's.
                    items:
                      description: An SSH key that the Hetzner Cloud project already has.
                      properties:
                        fingerprint:
                          description: The key's fingerprint.
                          nullable: true
                          type: string
                        name:
                          description: The key's name in the Hetzner Cloud project.
                          type: string
                      required:
                      - name
                      type: object
                    type: array
                  type:
                    default: cx23
                    description: The server type. A change applies only when the bastion is next created.
                    type: string
                required:
                - allowedCIDRs
                type: object
              controlPlaneEndpoint:
                description: >-
                  The address of the workload cluster's API. With a load balancer, the operator
                  fills it in.
                nullable: true
                properties:
                  host:
                    description: A host name or an IP address.
                    maxLength: 512
                    nullable: true
                    type: string
                  port:
                    description: The port.
                    format: int32
                    nullable: true
                    type: integer
                type: object
              controlPlaneLoadBalancer:
                description: >-
                  A Hetzner Cloud load balancer for the Kubernetes API. If omitted, none is
                  created.
                nullable: true
                properties:
                  algorithm:
                    default: round_robin
                    description: "`round_robin` or `least_connections`."
                    type: string
                  enableProxyProtocol:
                    description: Whether the Kubernetes API service uses the PROXY protocol.
                    nullable: true
                    type: boolean
                  enabled:
                    default: true
                    description: Whether to use a load balancer. If not, `controlPlaneEndpoint` must be set.
                    type: boolean
                  extraServices:
                    description: Services besides the Kubernetes API.
                    items:
                      description: One more service of a load balancer.
                      properties:
                        destinationPort:
                          description: The port on its targets.
                          format: int32
                          nullable: true
                          type: integer
                        listenPort:
                          description: The port on the load balancer.
                          format: int32
                          nullable: true
                          type: integer
                        protocol:
                          description: "`tcp`, `http` or `https`."
                          nullable: true
                          type: string
                      type: object
                    type: array
                  healthCheck:
                    description: The health check of the API service.
                    nullable: true
                    properties:
                      domain:
                        description: The HTTP host header.
                        nullable: true
                        type: string
                      intervalSeconds:
                        description: The time between checks.
                        format: int32
                        nullable: true
                        type: integer
                      path:
                        description: The HTTP path.
                        nullable: true
                        type: string
                      port:
                        description: The port to check, if not the service's.
                        format: int32
                        nullable: true
                        type: integer
                      protocol:
                        description: "`tcp`, `http` or `https`."
                        nullable: true
                        type: string
                      response:
                        description: Text that the HTTP reply must contain.
                        nullable: true
                        type: string
                      retries:
                        description: The number of failed checks after which a target is unhealthy.
                        format: int32
                        nullable: true
                        type: integer
                      statusCodes:
                        description: HTTP statuses that count as healthy.
                        items:
                          type: string
                        nullable: true
                        type: array
                      timeoutSeconds:
                        description: The time that one check may take.
                        format: int32
                        nullable: true
                        type: integer
                    type: object
                  name:
                    description: The name of an existing load balancer to take over.
                    nullable: true
                    type: string
                  port:
                    default: 6443
                    description: The port on which the control plane's servers listen.
                    format: int32
                    type: integer
                  region:
                    description: The load balancer's location, such as `fsn1`.
                    nullable: true
                    type: string
                  targetAddressFamily:
                    description: "Which addresses of dedicated servers become targets: `ipv4`, `ipv6` or `dualstack`."
                    nullable: true
                    type: string
                  type:
                    default: lb11
                    description: The load balancer type, such as `lb11`.
                    type: string
                type: object
              controlPlaneRegions:
                description: The Hetzner Cloud locations of the control plane. Dedicated servers ignore them.
                items:
                  type: string
                type: array
              hcloudFirewall:
                description: A firewall for the cluster's cloud servers.
                nullable: true
                properties:
                  rules:
                    description: |-
                      What it allows besides the cluster's own traffic. With any `out` rule, other outbound
                      traffic is dropped.
                    items:
                      description: Traffic that a firewall allows.
                      properties:
                        description:
                          description: Free text, which Hetzner's console shows.
                          maxLength: 255
                          nullable: true
                          type: string
                        destinationIPs:
                          description: "For `out`: the networks that may be reached."
                          items:
                            type: string
                          maxItems: 100
                          type: array
                        direction:
                          description: "`in` or `out`."
                          type: string
                        port:
                          description: "For `tcp` and `udp`: a port, a range such as `30000-32767`, or `any`."
                          nullable: true
                          x-kubernetes-int-or-string: true
                        protocol:
                          description: "`tcp`, `udp`, `icmp`, `esp` or `gre`."
                          type: string
                        sourceIPs:
                          description: "For `in`: the networks that may connect, such as `203.0.113.0/24`."
                          items:
                            type: string
                          maxItems: 100
                          type: array
                      required:
                      - direction
                      - protocol
                      type: object
                    maxItems: 50
                    type: array
                type: object
              hcloudNetwork:
                description: A Hetzner Cloud private network.
                nullable: true
                properties:
                  cidrBlock:
                    default: 10.0.0.0/16
                    description: The network's address range. An existing network keeps its own.
                    type: string
                  enabled:
                    default: false
                    description: Whether the cluster has a private network.
                    type: boolean
                  id:
                    description: The ID of an existing network to use. It is never relabelled or deleted.
                    format: int64
                    minimum: 1.0
                    nullable: true
                    type: integer
                  networkZone:
                    default: eu-central
                    description: The network zone, such as `eu-central`.
                    type: string
                  subnetCidrBlock:
                    default: 10.0.0.0/24
                    description: |-
                      The address range of the subnet for cloud servers. An existing network gets it only if it has
                      no such subnet.
                    type: string
                type: object
              hcloudPlacementGroups:
                description: Placement groups for cloud servers. Dedicated servers ignore them.
                items:
                  description: A group of cloud servers that run on different hardware.
                  properties:
                    name:
                      description: The group's name, which machines refer to in `placementGroupName`.
                      type: string
                    type:
                      description: The placement group type. Only `spread` exists.
                      nullable: true
                      type: string
                  required:
                  - name
                  type: object
                type: array
              hetznerSecretRef:
                description: The Secret with the Robot login and the Hetzner Cloud token.
                properties:
                  key:
                    default:
                      hetznerRobotPassword: hetzner-robot-password
                      hetznerRobotUser: hetzner-robot-user
                      sshKey: hcloud-ssh-key-name
                    description: The names of the keys in the Secret's data.
                    properties:
                      hcloudToken:
                        description: >-
                          The key of the Hetzner Cloud token, by default `hcloud-token`. Dedicated
                          servers need none.
                        nullable: true
                        type: string
                      hetznerRobotPassword:
                        default: hetzner-robot-password
                        description: The key of that user's password.
                        type: string
                      hetznerRobotUser:
                        default: hetzner-robot-user
                        description: The key of the Robot webservice user.
                        type: string
                      sshKey:
                        default: hcloud-ssh-key-name
                        description: The key that holds the name of an SSH key for cloud servers.
                        type: string
                    type: object
                  name:
                    default: hetzner
                    description: The name of the Secret.
                    type: string
                type: object
              skipCreatingHetznerSecretInWorkloadCluster:
                description: |-
                  Do not copy the credentials Secret into the workload cluster. Its cloud controller manager
                  then needs credentials from another source.
                nullable: true
                type: boolean
              sshKeys:
                description: SSH keys of the whole cluster.
                nullable: true
                properties:
                  hcloud:
                    description: Keys for cloud servers. Dedicated servers ignore them.
                    items:
                      description: An SSH key that the Hetzner Cloud project already has.
                      properties:
                        fingerprint:
                          description: The key's fingerprint.
                          nullable: true
                          type: string
                        name:
                          description: The key's name in the Hetzner Cloud project.
                          type: string
                      required:
                      - name
                      type: object
                    type: array
                  robotRescueSecretRef:
                    description: An SSH key that lets people log in to the rescue system of this cluster's hosts.
                    nullable: true
                    properties:
                      key:
                        description: The names of the keys in the Secret's data.
                        properties:
                          name:
                            description: The data key that holds the key pair's name in Robot.
                            type: string
                          privateKey:
                            description: The data key that holds the private key, which must have no passphrase.
                            type: string
                          publicKey:
                            description: The data key that holds the public key.
                            type: string
                        required:
                        - name
                        - privateKey
                        - publicKey
                        type: object
                      name:
                        description: The name of the Secret.
                        type: string
                    required:
                    - key
                    - name
                    type: object
                type: object
              vSwitch:
                description: A private network for the cluster's dedicated servers.
                nullable: true
                properties:
                  cidrBlock:
                    description: |-
                      The range of the servers' addresses, such as `10.0.1.0/24`. With `hcloudNetwork`, it must be
                      an unused part of that network.
                    maxLength: 64
                    type: string
                  id:
                    description: Its ID in Robot. This is not its VLAN ID.
                    format: int64
                    maximum: 4294967295.0
                    minimum: 1.0
                    type: integer
                  poolRef:
                    description: The IPAM pool that gives addresses to hosts without `spec.privateAddress`.
                    nullable: true
                    properties:
                      apiGroup:
                        description: Its API group, such as `ipam.cluster.x-k8s.io`.
                        maxLength: 253
                        minLength: 1
                        type: string
                      kind:
                        description: Its kind, such as `InClusterIPPool`.
                        maxLength: 63
                        minLength: 1
                        type: string
                      name:
                        description: Its name.
                        maxLength: 253
                        minLength: 1
                        type: string
                    required:
                    - apiGroup
                    - kind
                    - name
                    type: object
                required:
                - cidrBlock
                - id
                type: object
            required:
            - hetznerSecretRef
            type: object
          status:
            description: The observed state of a HetznerCluster.
            nullable: true
            properties:
              bastionAddresses:
                description: The public addresses of the bastion.
                items:
                  type: string
                type: array
              cloudActions:
                description: The cluster's actions in Hetzner Cloud that are under way, or have just failed.
                items:
                  description: An asynchronous operation in Hetzner Cloud.
                  properties:
                    command:
                      description: >-
                        Hetzner's name for the action, such as `create_server`. Set only if it has
                        failed.
                      nullable: true
                      type: string
                    error:
                      description: The action's error, if it has failed.
                      nullable: true
                      type: string
                    id:
                      description: The action's ID in Hetzner Cloud.
                      format: int64
                      type: integer
                    purpose:
                      description: What the action is meant to do.
                      type: string
                    until:
                      description: |-
                        When the operator stops tracking the action. Unless it succeeds, the request is not repeated
                        before then.
                      format: date-time
                      type: string
                  required:
                  - id
                  - purpose
                  - until
                  type: object
                type: array
              conditions:
                description: "`Ready`, `Paused`, and one for each part of the cluster."
                items:
                  description: >-
                    Condition contains details for one aspect of the current state of this API
                    Resource.
                  properties:
                    lastTransitionTime:
                      description: >-
                        lastTransitionTime is the last time the condition transitioned from one status
                        to another. This should be when the underlying condition changed.  If that is not
                        known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: >-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      type: string
                    observedGeneration:
                      description: >-
                        observedGeneration represents the .metadata.generation that the condition was
                        set based upon. For instance, if .metadata.generation is currently 12, but the
                        .status.conditions[x].observedGeneration is 9, the condition is out of date with
                        respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: >-
                        reason contains a programmatic identifier indicating the reason for the
                        condition's last transition. Producers of specific condition types may define expected
                        values and meanings for this field, and whether the values are considered a
                        guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              controlPlaneLoadBalancer:
                description: The load balancer.
                nullable: true
                properties:
                  id:
                    default: 0
                    description: The load balancer's ID in Hetzner Cloud.
                    format: int64
                    type: integer
                  ipv4:
                    description: Its public IPv4 address.
                    nullable: true
                    type: string
                  ipv6:
                    description: Its public IPv6 address.
                    nullable: true
                    type: string
                  ownServices:
                    description: The listening ports of the services that the cluster has added.
                    items:
                      format: int32
                      type: integer
                    type: array
                  ownTargets:
                    description: |-
                      The targets that belong to this cluster: IDs of cloud servers, and addresses of dedicated
                      servers.
                    items:
                      type: string
                    type: array
                type: object
              failingTemplates:
                description: The machine templates whose latest installs have failed.
                items:
                  description: >-
                    Consecutive failed installs from one machine template. Further installs back
                    off.
                  properties:
                    failures:
                      description: How many installs have failed.
                      format: int32
                      type: integer
                    hosts:
                      description: >-
                        The hosts on which the installs failed, oldest first. New machines prefer other
                        hosts.
                      items:
                        type: string
                      type: array
                    lastFailure:
                      description: When the last install failed.
                      format: date-time
                      type: string
                    machine:
                      description: The machine that failed last.
                      type: string
                    message:
                      description: Why it failed.
                      type: string
                    template:
                      description: The machines' MachineSet or control plane, and a digest of what they install.
                      type: string
                  required:
                  - failures
                  - lastFailure
                  - machine
                  - message
                  - template
                  type: object
                type: array
              failureDomains:
                description: The locations over which Cluster API spreads the control plane.
                items:
                  description: A location for machines.
                  properties:
                    controlPlane:
                      description: Whether the control plane may use it.
                      type: boolean
                    name:
                      description: The location's name, such as `fsn1`.
                      type: string
                  required:
                  - controlPlane
                  - name
                  type: object
                type: array
              initialization:
                description: Tells Cluster API when the cluster's infrastructure is provisioned.
                nullable: true
                properties:
                  provisioned:
                    default: false
                    description: The infrastructure is ready for use. It never turns false again.
                    type: boolean
                type: object
              networkStatus:
                description: The private network.
                nullable: true
                properties:
                  id:
                    default: 0
                    description: The network's ID in Hetzner Cloud.
                    format: int64
                    type: integer
                type: object
              ready:
                description: |-
                  Set by an external manager (see the annotation `cluster.x-k8s.io/managed-by`) to report that
                  the cluster is ready. The operator copies it to `initialization.provisioned`.
                nullable: true
                type: boolean
              reboots:
                description: The machines that a remediation currently has permission to reboot.
                items:
                  description: Permission for a remediation to reboot one machine.
                  properties:
                    controlPlane:
                      description: Whether it is part of the control plane.
                      type: boolean
                    machine:
                      description: The name of the Machine.
                      type: string
                    since:
                      description: When the permission was granted.
                      format: date-time
                      type: string
                    until:
                      description: When the permission expires, unless the remediation ends earlier.
                      format: date-time
                      type: string
                  required:
                  - controlPlane
                  - machine
                  - since
                  - until
                  type: object
                type: array
              timers:
                additionalProperties:
                  description: >-
                    Time is a wrapper around time.Time which supports correct marshaling to YAML
                    and JSON.  Wrappers are provided for many of the factory methods that the time
                    package offers.
                  format: date-time
                  type: string
                description: When each of the operator's timers was last started, by the timer's name.
                type: object
              vSwitch:
                description: The vSwitch.
                nullable: true
                properties:
                  failedServers:
                    description: The cluster's servers that Robot has not let join.
                    items:
                      description: A server that has failed to join a vSwitch.
                      properties:
                        message:
                          description: What Robot says.
                          type: string
                        serverID:
                          description: Its number.
                          format: int64
                          type: integer
                      required:
                      - message
                      - serverID
                      type: object
                    type: array
                  id:
                    default: 0
                    description: Its ID in Robot.
                    format: int64
                    type: integer
                  networkCidrBlock:
                    description: The range of the Hetzner Cloud network, once the vSwitch is coupled to it.
                    nullable: true
                    type: string
                  readyServers:
                    description: The numbers of the cluster's servers that are on the vSwitch.
                    items:
                      format: int64
                      type: integer
                    type: array
                  vlan:
                    description: Its VLAN ID.
                    format: int32
                    nullable: true
                    type: integer
                type: object
            type: object
        required:
        - spec
        title: HetznerCluster
        type: object
    served: true
    storage: true
    subresources:
      status: {}
