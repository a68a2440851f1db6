/** `base` with the members of `own` over it. Its methods and getters still run on `base`, which may have private fields. */
export function overlay<Base extends object>(base: Base, own: object): Base {
  const ownerOf = (name: PropertyKey): object => (Object.hasOwn(own, name) ? own : base);
  // A proxy must give a frozen target's own values, so the target is a child that has none.
  return new Proxy(Object.create(base) as Base, {
    get(_, name) {
      const member: unknown = Reflect.get(ownerOf(name), name);
      const isMethod = typeof member === "function" && name !== "constructor" && !Object.hasOwn(ownerOf(name), name);
      return isMethod ? (member as () => unknown).bind(base) : member;
    },
    set: (_, name, value) => Reflect.set(ownerOf(name), name, value),
    getPrototypeOf: () => Reflect.getPrototypeOf(base),
    ownKeys: () => [...new Set([...Reflect.ownKeys(base), ...Reflect.ownKeys(own)])],
    getOwnPropertyDescriptor(_, name) {
      const descriptor = Reflect.getOwnPropertyDescriptor(ownerOf(name), name);
      return descriptor && { ...descriptor, configurable: true };
    },
  });
}
