- name: endpoint-port
  definitions:
    #include class/patch-cluster.yaml
        #include class/set.yaml field=controlPlaneEndpoint/port to=clusterEndpointPort
- name: endpoint-host
  enabledIf: "{{ if .clusterEndpointHost }}true{{ end }}"
  definitions:
    #include class/patch-cluster.yaml
        #include class/set.yaml field=controlPlaneEndpoint/host to=clusterEndpointHost
