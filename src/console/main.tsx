import { render } from "preact";
import { App } from "./app.js";

const container = document.querySelector("#console") as HTMLElement;
container.replaceChildren();
render(<App />, container);
