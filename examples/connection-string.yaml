# A URL for each namespace, built from a login and an address. docs/recipes/connection-string.md walks through it.
apiVersion: v1
kind: Namespace
metadata: {name: demo-database}
---
apiVersion: v1
kind: Namespace
metadata: {name: demo-orders}
---
apiVersion: v1
kind: Namespace
metadata: {name: demo-invoices}
---
apiVersion: v1
kind: Secret
metadata: {name: db-login, namespace: demo-database}
stringData:
  user: app
  password: not/a@real:password
---
apiVersion: v1
kind: ConfigMap
metadata: {name: db-address, namespace: demo-database}
data:
  host: postgres.demo-database
  port: "5432"
---
apiVersion: platform.platform.dev/v1alpha1
kind: SharedResource
metadata: {name: database, namespace: demo-database}
spec:
  sources:
    - {as: login, kind: Secret, name: db-login}
    - {as: db, kind: ConfigMap, name: db-address}
  output:
    kind: Secret
    name: database
    data:
      - key: url
        template: postgres://${login.user|urlencode}:${login.password|urlencode}@${db.host}:${db.port}/${namespace.name}
  targets:
    - namespace: demo-orders
    - namespace: demo-invoices
