#include HCloud/cluster.yaml network=false
    #include HetznerBareMetal/rescue-key.yaml
---
#include HCloud/control-plane.yaml
---
#include HCloud/workers.yaml
---
#include HetznerBareMetal/workers.yaml cloud=external conditions=ready-conditions.yaml exhaustion=reuse.yaml
