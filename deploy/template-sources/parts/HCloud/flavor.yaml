#include HCloud/cluster.yaml
---
#include HCloud/control-plane.yaml
---
#include HCloud/workers.yaml
