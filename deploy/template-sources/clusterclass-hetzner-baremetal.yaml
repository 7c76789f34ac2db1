apiVersion: cluster.x-k8s.io/v1beta2
kind: ClusterClass
metadata:
  name: hetzner-baremetal
spec:
  infrastructure:
    templateRef:
      apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
      kind: HetznerClusterTemplate
      name: hetzner-baremetal
  controlPlane:
    templateRef:
      apiVersion: controlplane.cluster.x-k8s.io/v1beta2
      kind: KubeadmControlPlaneTemplate
      name: hetzner-baremetal-control-plane
    machineInfrastructure:
      templateRef:
        apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
        kind: HetznerBareMetalMachineTemplate
        name: hetzner-baremetal-control-plane
    #include drain.yaml
    healthCheck:
      #include health-check.yaml owner=hetzner-baremetal startup=600 conditions=ready-conditions.yaml
  workers:
    machineDeployments:
      - class: baremetal-worker
        bootstrap:
          templateRef:
            apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
            kind: KubeadmConfigTemplate
            name: hetzner-baremetal-worker
        infrastructure:
          templateRef:
            apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
            kind: HetznerBareMetalMachineTemplate
            name: hetzner-baremetal-worker
        #include drain.yaml
        healthCheck:
          #include health-check.yaml owner=hetzner-baremetal startup=600 conditions=ready-conditions.yaml
            #include worker-threshold.yaml
            #include max-in-flight.yaml
  variables:
    - name: clusterEndpointHost
      required: true
      schema:
        openAPIV3Schema:
          description: The host name or IP address that leads to the control plane's servers.
          type: string
          minLength: 1
          maxLength: 512
    - name: clusterEndpointPort
      required: true
      schema:
        openAPIV3Schema:
          description: The endpoint's port. The servers themselves listen on 6443.
          type: integer
          minimum: 1
          maximum: 65535
          default: 6443
    #include host-selector-variable.yaml variable=bareMetalControlPlaneHostSelector
    #include host-selector-variable.yaml variable=bareMetalWorkerHostSelector
  patches:
    - name: endpoint
      definitions:
        - selector:
            apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
            kind: HetznerClusterTemplate
            matchResources:
              infrastructureCluster: true
          jsonPatches:
            - op: add
              path: /spec/template/spec/controlPlaneEndpoint
              valueFrom:
                template: '{"host": "{{ .clusterEndpointHost }}", "port": {{ .clusterEndpointPort }}}'
    - name: hosts
      definitions:
        - selector:
            apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
            kind: HetznerBareMetalMachineTemplate
            matchResources:
              controlPlane: true
          jsonPatches:
            - op: add
              path: /spec/template/spec/hostSelector
              valueFrom:
                variable: bareMetalControlPlaneHostSelector
        - selector:
            apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
            kind: HetznerBareMetalMachineTemplate
            matchResources:
              machineDeploymentClass:
                names: [baremetal-worker]
          jsonPatches:
            - op: add
              path: /spec/template/spec/hostSelector
              valueFrom:
                variable: bareMetalWorkerHostSelector
    - name: prepare-node
      definitions:
        - selector:
            apiVersion: controlplane.cluster.x-k8s.io/v1beta2
            kind: KubeadmControlPlaneTemplate
            matchResources:
              controlPlane: true
          jsonPatches:
            - op: add
              path: /spec/template/spec/kubeadmConfigSpec/preKubeadmCommands
              valueFrom:
                template: |
                  #include prepare-node-command.yaml cluster={{.builtin.cluster.name}} version={{.builtin.controlPlane.version}}
        - selector:
            apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
            kind: KubeadmConfigTemplate
            matchResources:
              machineDeploymentClass:
                names: [baremetal-worker]
          jsonPatches:
            - op: add
              path: /spec/template/spec/preKubeadmCommands
              valueFrom:
                template: |
                  #include prepare-node-command.yaml cluster={{.builtin.cluster.name}} version={{.builtin.machineDeployment.version}}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: HetznerClusterTemplate
metadata:
  name: hetzner-baremetal
spec:
  template:
    metadata:
      #include hrobot-ids.yaml
    spec:
      #include hetzner-cluster-spec.yaml
---
apiVersion: controlplane.cluster.x-k8s.io/v1beta2
kind: KubeadmControlPlaneTemplate
metadata:
  name: hetzner-baremetal-control-plane
spec:
  template:
    spec:
      kubeadmConfigSpec:
        #include kubeadm-control-plane.yaml
---
#include machine-template.yaml name=hetzner-baremetal-control-plane
---
#include kubeadm-config-template.yaml name=hetzner-baremetal-worker
---
#include machine-template.yaml name=hetzner-baremetal-worker
---
#include remediation-template.yaml owner=hetzner-baremetal exhaustion=reuse.yaml
