controlPlaneLoadBalancer:
  enabled: false
hetznerSecretRef:
  name: hcloud
  key:
    hetznerRobotUser: robot-user
    hetznerRobotPassword: robot-password
sshKeys:
  robotRescueSecretRef:
    #include ssh-key.yaml
