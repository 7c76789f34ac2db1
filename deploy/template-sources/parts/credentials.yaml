hetznerSecretRef:
  name: hcloud
  key:
    hetznerRobotUser: robot-user
    hetznerRobotPassword: robot-password
