export { guardClient, withGrant, type GuardClientOptions, type HopGrant } from "./client.js";
export { guardServer, type Guard, type GuardServerOptions } from "./server.js";
