# The local cluster runs no pods, so app.js stands in for these.
apiVersion: apps/v1
kind: Deployment
metadata: {name: search, namespace: demo-search-staging}
spec:
  selector:
    matchLabels: {app: demo-search}
  template:
    metadata:
      labels: {app: demo-search}
    spec:
      containers:
        - name: search
          image: registry.example.com/search
          envFrom:
            - configMapRef: {name: search}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: search, namespace: demo-search-live}
spec:
  selector:
    matchLabels: {app: demo-search}
  template:
    metadata:
      labels: {app: demo-search}
    spec:
      containers:
        - name: search
          image: registry.example.com/search
          envFrom:
            - configMapRef: {name: search}
