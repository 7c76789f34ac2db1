#include kubeadm-config-template.yaml server=HetznerBareMetal name=@owner@-baremetal-worker
---
#include HetznerBareMetal/machine-template.yaml name=@owner@-baremetal-worker
---
#include remediation-template.yaml server=HetznerBareMetal
        #include HetznerBareMetal/reuse.yaml
