# A guard at https://guard:8700. docs/guard.md has the steps, and the two Secrets that it needs.
apiVersion: v1
kind: ConfigMap
metadata: {name: guard}
data:
  range.yaml: |
    version: 1
    stage: bounded
    tools:
      crm: {url: "https://mcp.example.com/mcp"}
    allow:
      - {tool: crm.get_*, access: read}
    guard:
      clients:
        agent: {from_env: AGENT_TOKEN}
---
apiVersion: v1
kind: Service
metadata: {name: guard}
spec:
  selector: {app: guard}
  ports: [{name: https, port: 8700}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: guard}
spec:
  # Trusted values, caps and approvals live in one process.
  replicas: 1
  serviceName: guard
  selector: {matchLabels: {app: guard}}
  template:
    metadata: {labels: {app: guard}}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      hostUsers: false
      terminationGracePeriodSeconds: 60
      securityContext: {runAsNonRoot: true, runAsUser: 10001, runAsGroup: 10001, fsGroup: 10001, fsGroupChangePolicy: OnRootMismatch}
      containers:
        - name: guard
          image: REGISTRY/proofrange
          args: [guard, /etc/guard/range.yaml, --listen, "0.0.0.0:8700", --tls-cert, /etc/tls/tls.crt, --tls-key, /etc/tls/tls.key]
          env: [{name: PROOFRANGE_HOME, value: /state/proofrange}, {name: HOME, value: /state}]
          envFrom: [{secretRef: {name: guard}}]
          ports: [{name: https, containerPort: 8700}]
          readinessProbe: {httpGet: {path: /health, port: https, scheme: HTTPS}, periodSeconds: 2}
          resources: {requests: {cpu: 250m, memory: 512Mi}, limits: {memory: 1Gi}}
          volumeMounts:
            - {name: state, mountPath: /state}
            - {name: tmp, mountPath: /tmp}
            - {name: contract, mountPath: /etc/guard, readOnly: true}
            - {name: tls, mountPath: /etc/tls, readOnly: true}
          # The usual profiles forbid a user namespace, and a masked /proc cannot be mounted again in one.
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            readOnlyRootFilesystem: true
            procMount: Unmasked
            seccompProfile: {type: Unconfined}
            appArmorProfile: {type: Unconfined}
      volumes:
        - {name: tmp, emptyDir: {}}
        - {name: contract, configMap: {name: guard}}
        - {name: tls, secret: {secretName: guard-tls}}
  volumeClaimTemplates:
    - metadata: {name: state}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 20Gi}}}
