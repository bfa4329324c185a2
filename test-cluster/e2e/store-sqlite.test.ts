import { afterAll } from "vitest";
import { startSqlite } from "../databases/backend.ts";
import { clusterSuite } from "../databases/cluster-suite.ts";
import { configSuite } from "../databases/config-suite.ts";
import { storeSuite } from "../databases/store-suite.ts";

const sqlite = await startSqlite();
afterAll(sqlite.stop);

for (const suite of [storeSuite, configSuite, clusterSuite]) suite(sqlite.createDatabase);
