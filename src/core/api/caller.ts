/** A caller is known by its key if it gave a proof, and otherwise as the user that the agent authenticated. */
export function callerName(key: string | undefined, user: string | undefined): string | undefined {
  if (key !== undefined) return `key:${key}`;
  return user === undefined ? undefined : `user:${user}`;
}
