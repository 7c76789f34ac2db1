#include HetznerBareMetal/flavor.yaml conditions=HetznerBareMetal/hardware-conditions.yaml exhaustion=retire.yaml
