matchLabels:
  baremetal-pool: "${BAREMETAL_POOL}"
