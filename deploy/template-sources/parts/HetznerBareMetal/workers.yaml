#include workers.yaml server=HetznerBareMetal name=${CLUSTER_NAME}-md-1
---
#include HetznerBareMetal/machines-in-pool.yaml name=${CLUSTER_NAME}-md-1
---
#include remediation-template.yaml server=HetznerBareMetal owner=${CLUSTER_NAME}
        #include HetznerBareMetal/@exhaustion@
