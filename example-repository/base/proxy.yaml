- op: add
  path: /spec/template/spec/proxy
  value:
    http: http://proxy.example.com:3128
    https: http://proxy.example.com:3128
    noProxy: [.example.com, ec2.us-west-2.amazonaws.com]
