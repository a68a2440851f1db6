import { once } from "node:events";
import { createServer as createHttpServer } from "node:http";
import { createServer } from "node:net";
import { text } from "node:stream/consumers";
import { describe, expect, test } from "@jest/globals";
import { asHost, isPrivateAddress, isThisMachine } from "../../dist/sidecar/egress/addresses.js";
import { openHost, serve } from "../kit/agents.js";
import { CA, certificate, server } from "../kit/endpoints.js";
import { serviceForAll } from "../kit/lifecycle.js";
import { eventually, freePort, run, sleep } from "../kit/machine.js";
import { deploy, LOOPBACK } from "./deploy.js";

const service = serviceForAll({ zones: { here: ["127.0.0.0/8", "::1"] } });
const ONE_CALL = { constraints: [{ key: "max_calls", max_lifetime: 1 }] };

/** It answers with what it was sent. */
async function openWeb() {
  const seen = [];
  const port = await serve(
    createHttpServer(async (request, response) => {
      seen.push({ url: request.url, headers: request.headers, body: await text(request) });
      response
        .writeHead(request.url === "/moved" ? 302 : 200, { location: "/", "set-cookie": ["a=1", "b=2"] })
        .end("served");
    }),
  );
  return { seen, port, url: `http://127.0.0.1:${port}` };
}

const openEcho = async () => `127.0.0.1:${await serve(createServer((socket) => socket.pipe(socket)))}`;
const echoes = async ({ socket }) =>
  socket.write("ping") && `${(await Promise.race([once(socket, "data"), once(socket, "close")]))[0]}` === "ping";

describe("the rule on addresses, which connects nowhere", () => {
  test.each(
    `0.0.0.0 0.1.2.3 10.0.0.1 100.64.0.1 100.100.100.200 127.0.0.1 127.255.0.9 168.63.129.16 169.254.169.254 172.16.0.1 172.31.255.255
     192.0.0.192 192.168.1.1 198.18.0.1 224.0.0.1 240.0.0.1 255.255.255.255 :: ::1 ::10.0.0.1 ::ffff:10.0.0.1 ::ffff:a9fe:a9fe
     64:ff9b::a00:1 64:ff9b:1::1 2001::1 2002:a00:1:: fc00::1 fd00:ec2::254 fe80::1 fe80::1%eth0 fec0::1 ff02::1`.split(
      /\s+/,
    ),
  )("%s is private", (address) => {
    expect(isPrivateAddress(address)).toBe(true);
  });

  test.each("1.1.1.1 9.255.255.255 11.0.0.0 172.32.0.1 ::ffff:8.8.8.8 2606:4700::1111".split(" "))(
    "%s is not",
    (address) => {
      expect(isPrivateAddress(address)).toBe(false);
    },
  );

  test("an address has a grant's spelling, and this machine has many", () => {
    expect(["::ffff:7f00:1", "FD00:0:0::1", "fe80::1%eth0"].map(asHost)).toEqual([
      "127.0.0.1",
      "[fd00::1]",
      "[fe80::1]",
    ]);
    const addresses = ["127.9.9.9", "0.0.0.0", "::", "::ffff:10.0.0.5", "10.0.0.6"];
    expect(addresses.map((address) => isThisMachine(address, ["10.0.0.5"]))).toEqual([true, true, true, true, false]);
  });
});

describe("requests", () => {
  test("one passes whole, to the host that was judged, with nothing of the proxy's", async () => {
    const [web, { sidecar, begin }] = [await openWeb(), await deploy(service)];
    const task = await begin([LOOPBACK]);
    const headers = {
      baggage: `a=1, ${task.headers.baggage};p`,
      host: "other.example",
      "proxy-authorization": "x",
      "transfer-encoding": "chunked",
    };
    const answer = await sidecar.proxied(`${web.url}/moved`, {
      method: "DELETE",
      body: "GET /smuggled HTTP/1.1\r\n\r\n",
      headers,
    });
    expect([answer.status, answer.headers["set-cookie"], answer.text]).toEqual([302, ["a=1", "b=2"], "served"]);
    expect(web.seen).toEqual([
      {
        url: "/moved",
        body: "GET /smuggled HTTP/1.1\r\n\r\n",
        headers: {
          baggage: "a=1",
          host: `127.0.0.1:${web.port}`,
          connection: "keep-alive",
          "transfer-encoding": "chunked",
        },
      },
    ]);
  });

  test("a private address needs its own grant or a zone's, however it is spelt or named", async () => {
    const [web, { sidecar, begin }] = [await openWeb(), await deploy(service)];
    const statusesUnder = async (scopes, hosts) => {
      const { headers } = await begin(scopes);
      return Promise.all(
        hosts.map(async (host) => (await sidecar.proxied(`http://${host}:${web.port}/`, { headers })).status),
      );
    };
    const spellings = ["127.0.0.1", "2130706433", "0x7f.1", "localhost", "app.localhost"];
    expect(await statusesUnder(["net:egress:*"], [...spellings, "[::ffff:127.0.0.1]", "0.0.0.0"])).toEqual(
      Array(7).fill(403),
    );
    expect(web.seen).toEqual([]);
    expect(await statusesUnder(["net:egress:*", "net:egress:here"], spellings)).toEqual(Array(5).fill(200));
    // The connection that the last task left open is not this one's to use.
    expect(await statusesUnder(["net:egress:localhost"], ["localhost"])).toEqual([403]);
  });

  test("the service, the agent and the sidecar are never reached, and a browser reaches nothing", async () => {
    const { agent, sidecar, begin } = await deploy(service);
    await begin(["net:egress:here", "net:egress:localhost"]);
    for (const url of [service.url, agent.url, sidecar.url, sidecar.outbound])
      for (const host of ["127.0.0.1", "127.0.0.2", "localhost"].map((name) => `${name}:${new URL(url).port}`))
        expect([(await sidecar.proxied(`http://${host}/healthz`)).status, (await sidecar.tunnel(host)).status]).toEqual(
          [403, 403],
        );
    for (const headers of [{ host: "rebound.example" }, { origin: "https://page.example" }])
      expect((await sidecar.proxied("/mcp/files", { headers })).status).toBe(403);
  });

  test("with no handle each task pays, once, also where a name leads to a private address", async () => {
    const [web, { sidecar, begin }] = [await openWeb(), await deploy(service)];
    const scopes = ["net:egress:localhost", "net:egress:here"];
    const tasks = [await begin(scopes, ONE_CALL), await begin(scopes, ONE_CALL)];
    const url = `http://localhost:${web.port}/`;
    expect((await sidecar.proxied(url)).status).toBe(200);
    for (const { headers } of tasks)
      expect(JSON.parse((await sidecar.proxied(url, { headers })).text).reasons[0].code).toBe("ceiling_exceeded");
  });

  test("what is ambiguous or unreadable is refused, and a host that is down is 502", async () => {
    const [web, { sidecar, begin }] = [await openWeb(), await deploy(service)];
    const [one, other] = [await begin([LOOPBACK]), await begin([LOOPBACK])];
    for (const baggage of [[one.headers.baggage, other.headers.baggage], "hopgate-task=", "hopgate-task"])
      expect((await sidecar.proxied(web.url, { headers: { baggage } })).status).toBe(403);
    expect((await sidecar.proxied(`http://user@127.0.0.1:${web.port}/`)).status).toBe(403);
    expect((await sidecar.proxied(`ftp://127.0.0.1:${web.port}/`)).status).toBe(400);
    for (const target of ["127.0.0.1", "127.0.0.1:99999"]) expect((await sidecar.tunnel(target)).status).toBe(400);
    const closed = `127.0.0.1:${await freePort()}`;
    expect([
      (await sidecar.proxied(`http://${closed}/`)).status,
      (await sidecar.tunnel(closed)).status,
      web.seen,
    ]).toEqual([502, 502, []]);
  });
});

describe("tunnels", () => {
  test("curl gets a large answer over TLS", async () => {
    const ca = certificate(CA);
    const [web, { sidecar, begin }] = [await openHost(certificate(server("DNS:localhost"), ca)), await deploy(service)];
    web.app.get("/", (_, response) => response.end("x".repeat(5 << 20)));
    await begin(["net:egress:localhost", LOOPBACK]);
    const { stdout } = await run("curl", [
      "-sS",
      "--noproxy",
      "",
      "--proxy",
      sidecar.outbound,
      "--cacert",
      ca.certFile,
      web.url,
    ]);
    expect(stdout).toHaveLength(5 << 20);
  });

  test("one with no handle is judged under each task that starts, and lasts until the last has ended", async () => {
    const [echo, { sidecar, begin }] = [await openEcho(), await deploy(service)];
    const first = await begin([LOOPBACK]);
    const [kept, cut, own] = [
      await sidecar.tunnel(echo),
      await sidecar.tunnel(echo),
      await sidecar.tunnel(echo, first.headers),
    ];
    const second = await begin([LOOPBACK]);
    expect(await echoes(kept)).toBe(true);
    const narrow = await begin(["crm.read"]);
    expect([await echoes(cut), await echoes(own)]).toEqual([false, true]);
    await Promise.all([narrow.finish(), first.finish()]);
    expect(await echoes(kept)).toBe(true);
    await second.finish();
    await eventually(() => expect([kept.socket.destroyed, own.socket.destroyed]).toEqual([true, true]));
  });

  test("one that is in use is cut soon after its chain is revoked", async () => {
    const [echo, { sidecar, begin }] = [await openEcho(), await deploy(service)];
    await begin([LOOPBACK]);
    const tunnel = await sidecar.tunnel(echo);
    await service.revoke({ grantee: sidecar.id });
    await sleep(5100);
    expect(await echoes(tunnel)).toBe(false);
  });
});
