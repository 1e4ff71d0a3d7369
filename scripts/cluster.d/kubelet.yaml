apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
# So that a pod sees a change to its Secret within seconds.
syncFrequency: 3s
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
tlsCertFile: /run/cluster/server.crt
tlsPrivateKeyFile: /run/cluster/server.key
authentication:
  x509: {clientCAFile: /run/cluster/ca.crt}
cgroupDriver: cgroupfs
failSwapOn: false

# Leave the machine as it is.
protectKernelDefaults: true
makeIPTablesUtilChains: false
oomScoreAdj: 0
resolvConf: ""
volumePluginDir: /var/lib/kubelet/volume-plugins

# The images cannot be pulled again, and a test's pod should not be evicted.
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: "0%"}
localStorageCapacityIsolation: false
