onExhaustion: Reuse
