#include class/class.yaml owner=quick-start server=HCloud name=quick-start-hcloud-control-plane
  workers:
    machineDeployments:
      #include class/pool.yaml owner=quick-start server=HCloud class=hcloud-worker
      #include class/pool.yaml owner=quick-start server=HetznerBareMetal class=baremetal-worker
  variables:
    - name: region
      required: true
      schema:
        openAPIV3Schema:
          description: The location of the control plane and its load balancer.
          type: string
          pattern: ^[a-z0-9]+$
          default: fsn1
    - name: hcloudSSHKeyName
      required: true
      schema:
        openAPIV3Schema:
          description: SSH keys of the Hetzner Cloud project, for every cloud server.
          type: array
          items:
            type: object
            required: [name]
            properties:
              name: {type: string}
    #include class/endpoint-variables.yaml required=false port=443
    - name: clusterLoadBalancerType
      required: false
      schema:
        openAPIV3Schema:
          type: string
          default: lb11
    - name: clusterLoadBalancerExtraServices
      required: false
      schema:
        openAPIV3Schema:
          description: More ports that the load balancer forwards to the control plane.
          type: array
          default: []
          items:
            type: object
            properties:
              protocol: {type: string}
              listenPort: {type: integer}
              destinationPort: {type: integer}
    - name: hcloudNetwork
      required: false
      schema:
        openAPIV3Schema:
          description: A private network for the cloud servers. It cannot be changed later.
          type: object
          default: {enabled: false}
          properties:
            enabled: {type: boolean}
            cidrBlock: {type: string}
            subnetCidrBlock: {type: string}
            networkZone: {type: string}
    - name: hcloudPlacementGroups
      required: false
      schema:
        openAPIV3Schema:
          type: array
          default: []
          items:
            type: object
            required: [name]
            properties:
              name: {type: string}
              type: {type: string}
    #include class/cloud-machine-variables.yaml role=ControlPlane type=cx33 group=hcloudControlPlanePlacementGroupName
    #include class/cloud-machine-variables.yaml role=Worker type=cx23 group=hcloudWorkerMachinePlacementGroupName
    #include class/bare-metal-worker-variables.yaml
  patches:
    - name: cluster
      definitions:
        #include class/patch-cluster.yaml
            - op: add
              path: /spec/template/spec/controlPlaneRegions
              valueFrom:
                template: '["{{.region}}"]'
            #include class/set.yaml field=controlPlaneLoadBalancer/region to=region
            #include class/set.yaml field=controlPlaneLoadBalancer/type to=clusterLoadBalancerType
            #include class/set.yaml field=controlPlaneLoadBalancer/extraServices to=clusterLoadBalancerExtraServices
            #include class/set.yaml field=hcloudNetwork to=hcloudNetwork
            #include class/set.yaml field=hcloudPlacementGroups to=hcloudPlacementGroups
            #include class/set.yaml field=sshKeys/hcloud to=hcloudSSHKeyName
    #include class/endpoint-patches.yaml
    #include class/cloud-machine-patches.yaml name=control-plane target=class/patch-control-plane.yaml role=ControlPlane group=hcloudControlPlanePlacementGroupName
    #include class/cloud-machine-patches.yaml name=worker target=class/patch-pool.yaml class=hcloud-worker role=Worker group=hcloudWorkerMachinePlacementGroupName
    #include class/bare-metal-worker-patches.yaml
    #include class/prepare-node-patch.yaml classes=hcloud-worker,baremetal-worker
---
#include class/cluster-template.yaml owner=quick-start annotations=HCloud/annotations.yaml delay=135s
      #include HCloud/cluster-spec.yaml region=fsn1 network=false
      sshKeys:
        #include HetznerBareMetal/rescue-key.yaml
---
#include class/control-plane-template.yaml server=HCloud name=quick-start-hcloud-control-plane cloud=external
---
#include HCloud/machine-template.yaml name=quick-start-hcloud-control-plane type=cx33
---
#include kubeadm-config-template.yaml server=HCloud name=quick-start-hcloud-worker cloud=external
---
#include HCloud/machine-template.yaml name=quick-start-hcloud-worker type=cx23
---
#include remediation-template.yaml server=HCloud owner=quick-start
---
#include class/bare-metal-worker-templates.yaml owner=quick-start cloud=external
