nameReference:
  - kind: ConfigMap
    fieldSpecs:
      - {kind: SharedResource, path: spec/source/name}
