import { render } from "preact";
import { App } from "./app";
import "./styles/theme.css";
import "./styles/controls.css";
import "./styles/shell.css";
import "./styles/content.css";
import "./styles/cluster.css";
import "./styles/agent.css";

render(<App />, document.getElementById("app")!);
