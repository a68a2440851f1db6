// The parts of the protocol that do nothing on a server's behalf, and so need no scope.

export const HOUSEKEEPING = new Set(["initialize", "server/discover", "ping", "logging/setLevel"]);

export const CLIENT_NOTIFICATIONS = new Set(
  ["initialized", "cancelled", "progress", "roots/list_changed", "tasks/status"].map((name) => `notifications/${name}`),
);

/** Each names a task that an earlier call started. */
export const ABOUT_ONE_TASK = new Set(["tasks/get", "tasks/result", "tasks/update", "tasks/cancel"]);

const JUDGED_BY_GUARD = new Set(["tools/list", "tools/call", "tasks/list", "subscriptions/listen"]);

/** A map cannot give it a scope. */
export const isProtocols = (method: string): boolean =>
  [HOUSEKEEPING, ABOUT_ONE_TASK, JUDGED_BY_GUARD].some((methods) => methods.has(method)) ||
  method.startsWith("notifications/");

/** It is meant to stay open. */
export const waitsIndefinitely = (method: string): boolean =>
  method === "subscriptions/listen" || method === "tasks/result";
