import { createRoot } from "react-dom/client";
import { App } from "./shell/app.tsx";
import "./styles/theme.css";
import "./styles/parts.css";
import "./styles/shell.css";
import "./styles/pages.css";

createRoot(document.getElementById("root") as HTMLElement).render(<App />);
