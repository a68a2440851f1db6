// The container's health check. The port speaks either HTTP or HTTPS, and its certificate is not for this address.
import http from "node:http";
import https from "node:https";

const options = {
  host: "127.0.0.1",
  port: process.env.HOPGATE_LISTEN.split(":").at(-1),
  path: "/readyz",
  rejectUnauthorized: false,
};
const isReady = (protocol) =>
  new Promise((resolve) =>
    protocol.get(options, ({ statusCode }) => resolve(statusCode === 200)).on("error", () => resolve(false)),
  );

process.exit((await isReady(http)) || (await isReady(https)) ? 0 : 1);
