# Replaces the CA of ../ca-rotation.yaml.
apiVersion: v1
kind: ConfigMap
metadata:
  name: root-ca
  namespace: demo-pki
  labels: {trust: internal}
data:
  # Demo Root 2. Its private key was never kept.
  ca.crt: |
    -----BEGIN CERTIFICATE-----
    MIIBczCCARigAwIBAgIUH+qdrBeXiqGlUb8+xwTIxqc7Vb8wCgYIKoZIzj0EAwIw
    FjEUMBIGA1UEAwwLRGVtbyBSb290IDIwIBcNMjYxMjI5MDQxNzM3WhgPMjEyNjEy
    MDUwNDE3MzdaMBYxFDASBgNVBAMMC0RlbW8gUm9vdCAyMFkwEwYHKoZIzj0CAQYI
    KoZIzj0DAQcDQgAEHqD1nLIJjm1xlM+S1qmxG+YDhb+eJIpAAfl8zUjieMCiitMB
    vl1qVtWKx3U1dL9xO5wpfwQ0LFxv2fNVJrZrhaNCMEAwDwYDVR0TAQH/BAUwAwEB
    /zAOBgNVHQ8BAf8EBAMCAgQwHQYDVR0OBBYEFNsiQ70QVRw2ADDeU74efaFuAeMX
    MAoGCCqGSM49BAMCA0kAMEYCIQDg7we46U6xnUzKaFaDO8XXM3oZzt3AX5w338vJ
    MynDAQIhAPWWQ0l1w/gITEiNCWTRLL2iw2kasUMr5Ysb/5iA4I8M
    -----END CERTIFICATE-----
