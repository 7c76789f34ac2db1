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
            names: [@classes@]
      jsonPatches:
        - op: add
          path: /spec/template/spec/preKubeadmCommands
          valueFrom:
            template: |
              #include prepare-node-command.yaml cluster={{.builtin.cluster.name}} version={{.builtin.machineDeployment.version}}
