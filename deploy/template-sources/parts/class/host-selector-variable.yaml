- name: @variable@
  required: @required@
  schema:
    openAPIV3Schema:
      description: Which hosts may be claimed, as in a HetznerBareMetalMachine's hostSelector.
      type: object
      properties:
        matchLabels:
          type: object
          additionalProperties: {type: string}
        matchExpressions:
          type: array
          items:
            type: object
            required: [key, operator]
            properties:
              key: {type: string}
              operator: {type: string}
              values:
                type: array
                items: {type: string}
