// Loaded into a service with --import, to show that a test fails when the gates in GATES_OFF pass everything.
import { ed25519 } from "../../dist/core/keys/ed25519.js";
import { Engine } from "../../dist/core/policy/engine.js";

const gates = process.env.GATES_OFF.split(",");
if (gates.includes("verification")) ed25519.verify = () => true;

const { evaluate } = Engine.prototype;
Engine.prototype.evaluate = function (entry, input) {
  const result = evaluate.call(this, entry, input);
  for (const gate of gates) if (result?.[gate] !== undefined) result[gate] = "pass";
  return result;
};
