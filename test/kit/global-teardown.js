export default function tearDown() {
  return globalThis.postgres.remove();
}
