apiVersion: v1
kind: Namespace
metadata:
  name: proofrange
  labels:
    # The pods are not privileged, but `baseline` forbids their unconfined seccomp profile and unmasked /proc.
    # This level also admits pods that are, so give the Role only to those whom you trust with the nodes.
    pod-security.kubernetes.io/enforce: privileged
---
# For whoever runs the batch. The pods get no token.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: batch
  namespace: proofrange
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: batch
  namespace: proofrange
rules:
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [create, list, delete, deletecollection]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, deletecollection]
  # A Job can still mount any Secret of this namespace, so keep no others here. With `patch`, the batch
  # gives running pods new addresses in the store when its keys change.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: batch
  namespace: proofrange
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: batch
subjects:
  - kind: ServiceAccount
    name: batch
    namespace: proofrange
