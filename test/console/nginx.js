import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { eventually, freePort, onPath, scratch } from "../kit/machine.js";

/** A reverse proxy on loopback that takes turns among `services`, at its root and under /tools/hopgate. */
export async function startNginx(services) {
  const port = await freePort();
  const directory = scratch({
    "nginx.conf": `
      daemon off;
      master_process off;
      pid nginx.pid;
      events {}
      http {
        access_log off;
        ${["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map((kind) => `${kind}_temp_path ${kind};`).join(" ")}
        upstream hopgate { ${services.map(({ url }) => `server ${new URL(url).host} max_fails=0;`).join(" ")} }
        server {
          listen 127.0.0.1:${port};
          location / { proxy_pass http://hopgate; }
          location /tools/hopgate/ { proxy_pass http://hopgate/; }
        }
      }`,
  });
  const args = ["-p", directory, "-c", join(directory, "nginx.conf"), "-e", join(directory, "error.log")];
  const child = spawn(onPath("nginx"), args, { stdio: "ignore" });
  const closed = once(child, "close");
  const url = `http://127.0.0.1:${port}`;
  const stop = async () => {
    child.kill();
    await closed;
  };
  await eventually(() => fetch(`${url}/healthz`)).catch(async (error) => {
    await stop();
    throw error;
  });
  return { url, stop };
}
