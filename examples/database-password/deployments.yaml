apiVersion: apps/v1
kind: Deployment
metadata: {name: ledger, namespace: demo-ledger-staging}
spec:
  selector: {matchLabels: {app: ledger}}
  template:
    metadata: {labels: {app: ledger}}
    spec:
      containers:
        - name: ledger
          image: registry.example.com/ledger
          envFrom: [{secretRef: {name: db}}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: ledger, namespace: demo-ledger-live}
spec:
  selector: {matchLabels: {app: ledger}}
  template:
    metadata: {labels: {app: ledger}}
    spec:
      containers:
        - name: ledger
          image: registry.example.com/ledger
          envFrom: [{secretRef: {name: db}}]
