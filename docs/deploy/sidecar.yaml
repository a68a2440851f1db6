# The sidecar of both docs/deploy/sidecar-pod.yaml and docs/deploy/sidecar-compose.yaml.
service: { url: "http://hopgate:8181", token_file: /etc/secrets/token }
agent: { id: "spiffe://acme.example/researcher", key_file: /etc/secrets/key.json, url: "http://127.0.0.1:9000" }
listen: 0.0.0.0:4100
public_url: http://researcher:4100
state_dir: /var/lib/hopgate
