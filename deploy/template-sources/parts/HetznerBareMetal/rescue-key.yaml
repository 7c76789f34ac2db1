robotRescueSecretRef:
  #include HetznerBareMetal/ssh-key.yaml
