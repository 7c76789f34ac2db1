#include cluster.yaml
  topology:
    classRef:
      name: hetzner-baremetal
    version: "${KUBERNETES_VERSION}"
    controlPlane:
      replicas: ${CONTROL_PLANE_MACHINE_COUNT}
      # A health check here replaces the class's as a whole, so it is repeated for one timeout.
      healthCheck:
        #include health-check.yaml owner=hetzner-baremetal startup=${NODE_STARTUP_TIMEOUT_SECONDS:=600} conditions=ready-conditions.yaml
    workers:
      machineDeployments:
        - class: baremetal-worker
          name: md-1
          replicas: ${WORKER_MACHINE_COUNT}
          healthCheck:
            #include health-check.yaml owner=hetzner-baremetal startup=${NODE_STARTUP_TIMEOUT_SECONDS:=600} conditions=ready-conditions.yaml
              #include worker-threshold.yaml
              #include max-in-flight.yaml
    variables:
      - name: clusterEndpointHost
        value: "${CONTROL_PLANE_ENDPOINT_HOST}"
      - name: clusterEndpointPort
        value: ${CONTROL_PLANE_ENDPOINT_PORT:=6443}
      - name: bareMetalControlPlaneHostSelector
        value:
          #include pool.yaml
      - name: bareMetalWorkerHostSelector
        value:
          #include pool.yaml
