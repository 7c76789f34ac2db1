#include bare-metal-flavor.yaml conditions=hardware-conditions.yaml exhaustion=retire.yaml
