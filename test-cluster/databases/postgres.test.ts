import { serverSuite } from "./server-suite.ts";
import { startPostgres } from "./servers.ts";

serverSuite(startPostgres);
