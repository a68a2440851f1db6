// A real PostgreSQL server on loopback, and a proxy that can stall the connections to it.
import { execFileSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { chownSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import pg from "pg";
import { freePort, listening, run } from "./machine.js";

/** PostgreSQL refuses to run as root. */
const owner = () =>
  process.getuid() === 0
    ? Object.fromEntries(["u", "g"].map((kind) => [`${kind}id`, Number(execFileSync("id", [`-${kind}`, "nobody"]))]))
    : {};

/** With a `certificate`, it offers TLS. */
export async function startPostgres(certificate) {
  const [directory, port, user] = [mkdtempSync(join(tmpdir(), "hopgate-pg-")), await freePort(), owner()];
  if (user.uid) chownSync(directory, user.uid, user.gid);
  const tool = async (name, ...args) => {
    const { status, stdout, stderr } = await run(name, ["-D", join(directory, "data"), ...args], {
      ...user,
      cwd: directory,
    });
    if (status !== 0) throw new Error(`${name} failed (${status}): ${stdout}${stderr}`);
  };
  const server = {
    url: `postgres://hopgate@127.0.0.1:${port}/postgres`,
    start: () =>
      tool(
        "pg_ctl",
        "start",
        "--wait",
        "-l",
        join(directory, "log"),
        "-o",
        `-p ${port} -c listen_addresses=127.0.0.1 -c unix_socket_directories='' -c ssl=${certificate ? "on" : "off"}`,
      ),
    /** As a crash would: no checkpoint, and recovery on the next start. */
    crash: () => tool("pg_ctl", "stop", "--wait", "--mode", "immediate"),
    async remove() {
      await server.crash().catch(() => undefined);
      rmSync(directory, { recursive: true, force: true });
    },
  };
  await tool("initdb", "--username", "hopgate", "--auth", "trust", "--encoding", "UTF8", "--locale", "C", "--no-sync");
  for (const [name, pem] of certificate
    ? [
        ["server.crt", certificate.cert],
        ["server.key", certificate.key],
      ]
    : []) {
    writeFileSync(join(directory, "data", name), pem, { mode: 0o600 });
    if (user.uid) chownSync(join(directory, "data", name), user.uid, user.gid);
  }
  await server.start();
  return server;
}

export async function query(url, text, values) {
  const client = new pg.Client(url);
  await client.connect();
  return (await client.query(text, values).finally(() => client.end())).rows;
}

export async function newDatabase(server = process.env.HOPGATE_TEST_POSTGRES) {
  const name = `t${randomUUID().replaceAll("-", "")}`;
  await query(server, `CREATE DATABASE ${name}`);
  return server.replace(/postgres$/, name);
}

/** While stalled, connections stay open and carry nothing, as behind a dead switch. */
export async function startProxy(url) {
  const sockets = new Set();
  let stalled = false;
  const server = createServer({ noDelay: true }, (near) => {
    const far = connect({ port: Number(new URL(url).port), host: "127.0.0.1", noDelay: true });
    for (const [from, to] of [
      [near, far],
      [far, near],
    ]) {
      sockets.add(from);
      from
        .on("data", (chunk) => to.write(chunk))
        .on("error", () => undefined)
        .on("close", () => sockets.delete(from) && to.destroy());
      if (stalled) from.pause();
    }
  });
  const port = await listening(server);
  return {
    url: url.replace(/:\d+\//, `:${port}/`),
    stall(state) {
      stalled = state;
      for (const socket of sockets) socket[state ? "pause" : "resume"]();
    },
    close() {
      server.close();
      for (const socket of sockets) socket.destroy();
    },
  };
}
