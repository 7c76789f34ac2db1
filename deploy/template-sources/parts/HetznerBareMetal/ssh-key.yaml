name: robot-ssh
key:
  name: sshkey-name
  publicKey: ssh-publickey
  privateKey: ssh-privatekey
