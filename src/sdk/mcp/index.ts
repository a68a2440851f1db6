export { guardTransport, type GuardTransportOptions, type McpTransport } from "./transport.js";
export type { ToolMap } from "./tool-map.js";
