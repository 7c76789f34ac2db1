- name: @name@-servers
  definitions:
    #include @target@ server=HCloud
        #include class/set.yaml field=type to=hcloud@role@MachineType
        #include class/set.yaml field=imageName to=hcloud@role@MachineImageName
- name: @name@-placement
  enabledIf: "{{ if .@group@ }}true{{ end }}"
  definitions:
    #include @target@ server=HCloud
        #include class/set.yaml field=placementGroupName to=@group@
