cluster: example
version: v1.33.0
instanceType: c7i.xlarge
replicas: 2
kubeletConfig: {}
