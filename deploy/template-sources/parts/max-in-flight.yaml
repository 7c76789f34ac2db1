maxInFlight: 2
