# What the operator may do. The sandbox tests run it under exactly these rules.
apiVersion: v1
kind: Namespace
metadata:
  name: ironherd-system
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: ironherd
  namespace: ironherd-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: ironherd
rules:
  - apiGroups: [infrastructure.cluster.x-k8s.io]
    resources:
      - hetznerclusters
      - hetznerbaremetalhosts
      - hetznerbaremetalmachines
      - hetznerbaremetalremediations
      - hcloudmachines
      - hcloudmachinetemplates
      - hcloudremediations
    verbs: [get, list, watch, patch]
  - apiGroups: [infrastructure.cluster.x-k8s.io]
    resources:
      - hetznerclusters/status
      - hetznerbaremetalhosts/status
      - hetznerbaremetalmachines/status
      - hetznerbaremetalmachinetemplates/status
      - hetznerbaremetalremediations/status
      - hcloudmachines/status
      - hcloudmachinetemplates/status
      - hcloudremediations/status
    verbs: [patch]
  # A remediation whose cause has cleared is deleted, so that the MachineHealthCheck checks again.
  - apiGroups: [infrastructure.cluster.x-k8s.io]
    resources: [hetznerbaremetalremediations, hcloudremediations]
    verbs: [delete]
  # To report a template's capacity, and to find the SSH key Secret of one that has no machines.
  - apiGroups: [infrastructure.cluster.x-k8s.io]
    resources: [hetznerbaremetalmachinetemplates]
    verbs: [get, list, watch]
  # A MachineDeployment's replicas say whether it still needs a host that is reserved for it.
  - apiGroups: [cluster.x-k8s.io]
    resources: [clusters, machinedeployments]
    verbs: [list, watch]
  # Machines are annotated to request a replacement, or to skip remediation while they wait for a
  # host.
  - apiGroups: [cluster.x-k8s.io]
    resources: [machines]
    verbs: [list, watch, patch]
  # A remediation that gives up sets OwnerRemediated, and a stale HealthCheckSucceeded is corrected.
  - apiGroups: [cluster.x-k8s.io]
    resources: [machines/status]
    verbs: [patch]
  # A host gets its private address from a pool through a claim.
  - apiGroups: [ipam.cluster.x-k8s.io]
    resources: [ipaddressclaims]
    verbs: [get, create, delete]
  - apiGroups: [ipam.cluster.x-k8s.io]
    resources: [ipaddresses]
    verbs: [get]
  # The HetznerCluster owns such a claim with blockOwnerDeletion, which some API servers check.
  - apiGroups: [infrastructure.cluster.x-k8s.io]
    resources: [hetznerclusters/finalizers]
    verbs: [update]
  # Users' Secrets are read, labelled for clusterctl move and given a finalizer. The operator writes
  # data only to its own Secrets.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list, watch, create, update, patch, delete]
  # For the annotation capi.syself.com/skip-namespace.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [list, watch]
  # To stay inactive while CAPH holds its Lease in its own namespace.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [hetzner.cluster.x-k8s.io]
    verbs: [get]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: ironherd
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: ironherd
subjects:
  - kind: ServiceAccount
    name: ironherd
    namespace: ironherd-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: ironherd-leader-election
  namespace: ironherd-system
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: ironherd-leader-election
  namespace: ironherd-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: ironherd-leader-election
subjects:
  - kind: ServiceAccount
    name: ironherd
    namespace: ironherd-system
