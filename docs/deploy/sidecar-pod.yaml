# An agent that can reach nothing but its sidecar. docs/sidecar.md says what else must hold, and how to apply it.
apiVersion: v1
kind: Pod
metadata: { name: researcher, labels: { app: researcher } }
spec:
  automountServiceAccountToken: false
  terminationGracePeriodSeconds: 40
  initContainers:
    - name: confine
      image: hopgate:0.2.0
      command: [nft, -f, /etc/hopgate/confine-agent.nft]
      securityContext: { runAsUser: 0, capabilities: { drop: [ALL], add: [NET_ADMIN] } }
      volumeMounts: [{ name: config, mountPath: /etc/hopgate }]
  containers:
    - name: sidecar
      image: hopgate:0.2.0
      args: [sidecar, --config, /etc/hopgate/sidecar.yaml]
      ports: [{ name: a2a, containerPort: 4100 }]
      livenessProbe: { httpGet: { path: /healthz, port: a2a } }
      readinessProbe: { httpGet: { path: /readyz, port: a2a }, timeoutSeconds: 5 }
      securityContext:
        { runAsUser: 1000, allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: { drop: [ALL] } }
      volumeMounts:
        - { name: config, mountPath: /etc/hopgate }
        - { name: secrets, mountPath: /etc/secrets }
        - { name: state, mountPath: /var/lib/hopgate }
    - name: agent
      image: researcher
      env:
        - { name: http_proxy, value: "http://127.0.0.1:4101" }
        - { name: https_proxy, value: "http://127.0.0.1:4101" }
        - { name: no_proxy, value: 127.0.0.1 }
      # It goes on working while the sidecar lets its tasks finish.
      lifecycle: { preStop: { sleep: { seconds: 20 } } }
      securityContext: { runAsUser: 2000, allowPrivilegeEscalation: false, capabilities: { drop: [ALL] } }
  volumes:
    - { name: config, configMap: { name: researcher-sidecar } }
    - { name: secrets, secret: { secretName: researcher-sidecar } }
    # An agent whose tasks outlast the pod needs a persistent volume here.
    - { name: state, emptyDir: {} }
---
apiVersion: v1
kind: Service
metadata: { name: researcher }
spec:
  selector: { app: researcher }
  ports: [{ port: 4100, targetPort: a2a }]
