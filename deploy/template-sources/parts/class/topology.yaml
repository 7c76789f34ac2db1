#include cluster.yaml
  topology:
    classRef:
      name: @owner@
    version: "${KUBERNETES_VERSION}"
    controlPlane:
      replicas: ${CONTROL_PLANE_MACHINE_COUNT}
      # A health check here replaces the class's as a whole, so it is repeated for one timeout.
      healthCheck:
        #include health-check.yaml startup=${NODE_STARTUP_TIMEOUT_SECONDS:=600} conditions=ready-conditions.yaml
