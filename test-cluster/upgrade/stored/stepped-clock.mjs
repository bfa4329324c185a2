// A wall clock that stands at the milliseconds in the file CLOCK_FILE.
import { readFileSync } from "node:fs";

Date.now = () => Number(readFileSync(process.env.CLOCK_FILE ?? "", "utf8"));
