resources: [share.yaml]
configurations: [name-reference.yaml]
configMapGenerator:
  - name: site
    namespace: demo-site
    literals: [banner=Welcome]
