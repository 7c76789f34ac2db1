- class: @class@
  name: @name@
  replicas: ${WORKER_MACHINE_COUNT}
  healthCheck:
    #include health-check.yaml startup=${NODE_STARTUP_TIMEOUT_SECONDS:=600} conditions=ready-conditions.yaml
      #include worker-threshold.yaml
      #include max-in-flight.yaml
