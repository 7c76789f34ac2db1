deletion:
  nodeDrainTimeoutSeconds: 900
