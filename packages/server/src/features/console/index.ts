import type { Feature } from "../../feature.ts";
import type { HttpCall } from "../../ports/http/call.ts";
import { route } from "../../ports/http/route.ts";
import { sendAsset } from "./assets.ts";
import { sendPage } from "./page.ts";

/** Beside the bundle, in dist/. */
const FOLDER = new URL("./console/", import.meta.url);

const file = (path: string, handle: (call: HttpCall) => unknown) =>
  route({ method: "GET", path, need: "nothing", whileNotServing: true, handle });

/** Serves the console's built files. Each is read when it is asked for, so an idle node holds none. */
export function consoleFeature(): Feature {
  const toConsole = ({ reply }: HttpCall) => reply.redirect("/");
  return {
    routes: [
      file("/", (call) => sendPage(new URL("index.html", FOLDER), call)),
      file("/assets/:name", sendAsset(new URL("assets", FOLDER))),
      // Where Nacos has its console.
      file("/nacos", toConsole),
      file("/nacos/index.html", toConsole),
    ],
  };
}
