// One client, or one stranger, who uses the service as badly as they can until they are stopped. Loopback only.
import { once } from "node:events";
import { connect } from "node:net";

const [{ port, connections, request, isRepeated, reads = true }] = await once(process, "message");
process.on("disconnect", () => process.exit());

function abuse() {
  const socket = connect(port, "127.0.0.1").on("error", () => undefined);
  socket.on("close", () => setTimeout(abuse, 100)).write(request);
  if (reads) socket.on("data", () => isRepeated && socket.write(request));
}
for (let n = 0; n < connections; n++) abuse();
