onExhaustion: RetireIfUnhealthyCondition
retireConditions: [DisksFailure, CperHardwareErrorFatal]
