import { describe } from "vitest";
import { serverSuite } from "./server-suite.ts";
import { startMariaDb, startMySql } from "./servers.ts";

describe("MariaDB", () => serverSuite(startMariaDb));
if (process.env.FULL) describe("MySQL", () => serverSuite(startMySql));
