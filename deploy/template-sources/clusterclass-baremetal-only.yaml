#include class/class.yaml owner=baremetal-only server=HetznerBareMetal name=baremetal-only-control-plane
  workers:
    machineDeployments:
      #include class/pool.yaml owner=baremetal-only server=HetznerBareMetal class=baremetal-worker
  variables:
    #include class/endpoint-variables.yaml required=true port=6443
    #include class/host-selector-variable.yaml variable=bareMetalControlPlaneHostSelector required=true
    #include class/bare-metal-worker-variables.yaml
  patches:
    #include class/endpoint-patches.yaml
    - name: control-plane-hosts
      definitions:
        #include class/patch-control-plane.yaml server=HetznerBareMetal
            #include class/set.yaml field=hostSelector to=bareMetalControlPlaneHostSelector
    #include class/bare-metal-worker-patches.yaml
    #include class/prepare-node-patch.yaml classes=baremetal-worker
---
#include class/cluster-template.yaml owner=baremetal-only annotations=hrobot-ids.yaml
      controlPlaneEndpoint:
        port: 6443
      #include HetznerBareMetal/cluster-spec.yaml
---
#include class/control-plane-template.yaml server=HetznerBareMetal name=baremetal-only-control-plane cloud=
---
#include HetznerBareMetal/machine-template.yaml name=baremetal-only-control-plane
---
#include class/bare-metal-worker-templates.yaml owner=baremetal-only cloud=
