#include HCloud/cluster.yaml network=false
    #include HetznerBareMetal/rescue-key.yaml
---
#include HetznerBareMetal/control-plane.yaml cloud=external
---
#include HCloud/workers.yaml
---
#include HetznerBareMetal/workers.yaml cloud=external
