#include class/topology.yaml owner=baremetal-only server=HetznerBareMetal
    workers:
      machineDeployments:
        #include class/topology-pool.yaml owner=baremetal-only server=HetznerBareMetal class=baremetal-worker name=md-1
    variables:
      - name: clusterEndpointHost
        value: "${CONTROL_PLANE_ENDPOINT_HOST}"
      - name: clusterEndpointPort
        value: ${CONTROL_PLANE_ENDPOINT_PORT:=6443}
      - name: bareMetalControlPlaneHostSelector
        value:
          #include HetznerBareMetal/pool.yaml
      - name: bareMetalWorkerHostSelector
        value:
          #include HetznerBareMetal/pool.yaml
