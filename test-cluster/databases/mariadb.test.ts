import { serverSuite } from "./server-suite.ts";
import { startMariaDb } from "./servers.ts";

serverSuite(startMariaDb);
