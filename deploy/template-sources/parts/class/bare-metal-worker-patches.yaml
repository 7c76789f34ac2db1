- name: worker-hosts
  definitions:
    #include class/patch-pool.yaml server=HetznerBareMetal class=baremetal-worker
        #include class/set.yaml field=hostSelector to=bareMetalWorkerHostSelector
- name: worker-raid
  enabledIf: "{{ if .bareMetalWorkerRaidEnabled }}true{{ end }}"
  definitions:
    #include class/patch-pool.yaml server=HetznerBareMetal class=baremetal-worker
        - op: add
          path: /spec/template/spec/installImage/swraid
          value: 1
        #include class/set.yaml field=installImage/swraidLevel to=bareMetalWorkerRaidLevel
